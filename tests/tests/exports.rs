//! Each base model through training and export. `trainer/peers/exports.py` runs the exports in transformers and llama.cpp.

use std::fs;

use engine::Device;
use model::{Quantisation, Template, WeightFormat};
use safetensors::SafeTensors;
use tests::{
    LIMITS, Loaded, TINY_MODELS, assert_within,
    command::{Scratch, copy_files},
    expected_ids, fixture, oracle_question,
};

#[test]
fn a_merged_model_gives_the_logits_of_its_adapter_on_the_weights_that_it_was_trained_on() {
    let scratch = Scratch::default();
    for name in TINY_MODELS {
        // In bf16, rounding would hide a wrong merge.
        copy_files(&fixture(name), &scratch.path(name));
        scratch.write(
            &format!("{name}/config.json"),
            scratch.read(&format!("{name}/config.json")).replace("bfloat16", "float32"),
        );
        scratch.era(&format!("run tiny.toml --model {name} --out {name}-run --set quantisation.blocks=nf4"));
        assert!(
            scratch.notes(&format!("export --format merged --out {name}-run")).contains("heads stay behind")
        );
        let base = Loaded::quantised(
            &fixture(name),
            &[Device::CPU],
            Quantisation { blocks: WeightFormat::Nf4, ..Default::default() },
        );
        let (adapter, prompt) = (
            base.adapter(&scratch.path(&format!("{name}-run/adapter"))),
            [expected_ids(&format!("{name}-expected"), "prompt")],
        );
        let merged = Loaded::new(&scratch.path(&format!("{name}-run/merged")), Device::CPU);
        assert_within(
            1e-3,
            &merged.engine.logits(None, &prompt).unwrap(),
            &base.engine.logits(Some(&adapter), &prompt).unwrap(),
            name,
        );

        scratch.era(&format!("export --format GGUF --out {name}-run"));
        assert!(fs::read(scratch.path(&format!("{name}-run/gguf/model.gguf"))).unwrap().starts_with(b"GGUF"));
    }
    scratch.assert_refused("export --format merged --out llama-run", &["is there already"]);
}

#[test]
fn a_stored_output_layer_counts_whatever_the_config_says() {
    let scratch = Scratch::default();
    copy_files(&fixture("llama"), &scratch.path("tied"));
    let mut config = scratch.json("tied/config.json");
    config["tie_word_embeddings"] = true.into();
    scratch.write("tied/config.json", config.to_string());
    scratch.era("run tiny.toml --out plain");
    scratch.era("run tiny.toml --model tied --out other");
    assert_eq!(scratch.read("other/train-log.jsonl"), scratch.read("plain/train-log.jsonl"));
    scratch.era("export --format merged --out other");
    let merged = fs::read(scratch.path("other/merged/model.safetensors")).unwrap();
    assert!(SafeTensors::deserialize(&merged).unwrap().tensor("lm_head.weight").is_ok());
}

#[test]
fn an_answer_goes_on_from_its_prompt_with_no_space_of_sentencepieces() {
    let loaded = Loaded::new(&fixture("mistral"), Device::CPU);
    let prompter = loaded.prompter(Template::plain(LIMITS));
    let prompt = prompter.prompt(&[], &oracle_question()).unwrap();
    assert_eq!(
        [prompt, prompter.answer("1931").unwrap()].concat(),
        expected_ids("mistral-expected", "answered_prompt")
    );

    let chat = Template::chat(
        "<|start|>user\n",
        "<|end|>\n<|start|>assistant\n<think></think>\n",
        "<|end|>\n<|start|>user\n",
        LIMITS,
    );
    assert_eq!(
        loaded.prompter(chat).prompt(&[], &oracle_question()).unwrap(),
        expected_ids("mistral-expected", "chat_prompt")
    );
}

#[test]
fn chatqa_has_one_bos_whether_or_not_its_tokenizer_adds_it() {
    for name in ["llama", "qwen3"] {
        let prompter =
            Loaded::new(&fixture(name), Device::CPU).prompter(Template::chatqa("<|start|>", LIMITS));
        let prompt = prompter.prompt(&[], &oracle_question()).unwrap();
        assert!(prompt[0] == 0 && !prompt[1..].contains(&0), "{name}");
    }
}
