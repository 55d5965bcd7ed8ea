//! The decoder and the prompt builder against transformers.

use std::{fs, path::PathBuf};

use engine::Device;
use model::{Config, Quantisation, Request, Sampling, Template, WeightFormat};
use serde_json::{Value, json};
use shared::{Passage, Query};
use tests::{
    LIMITS, Loaded, PASSAGE, QUESTION, TINY_MODELS, assert_within, devices, expected, expected_ids, fixture,
    oracle_question, smollm2,
};

fn query(question: &str, passages: &[&str]) -> Query {
    Query::new(question, passages.iter().copied().map(Passage::untitled).collect())
}

/// The fixture holds the logits of every `stride`th token of the vocabulary.
fn assert_matches_transformers(name: &str, folder: PathBuf, device: Device, stride: usize) {
    let (loaded, file) = (Loaded::new(&folder, device), format!("{name}-expected"));
    let prompter = loaded.prompter(Template::plain(LIMITS));
    let prompt = prompter.prompt(&[], &oracle_question()).unwrap();
    assert_eq!(prompt, expected_ids(&file, "prompt"));

    let logits = loaded.engine.logits(None, std::slice::from_ref(&prompt)).unwrap();
    let kept: Vec<f32> =
        logits.chunks(loaded.config.vocabulary).flat_map(|row| row.iter().step_by(stride)).copied().collect();
    assert_within(1e-3, &kept, &expected(&file, "logits"), &format!("{name}'s logits on {device}"));

    let greedy =
        String::from_utf8(expected(&file, "greedy_text").into_iter().map(|byte| byte as u8).collect())
            .unwrap();
    let said = loaded
        .engine
        .sample(&prompter, &[Request { prompt, samples: 1, seed: 0 }], &Sampling::GREEDY)
        .unwrap();
    assert_eq!(said[0][0].text, greedy.split('\n').next().unwrap().split("<|").next().unwrap().trim());
}

#[test]
fn tiny_models_match_transformers() {
    for device in devices() {
        TINY_MODELS.into_iter().for_each(|name| assert_matches_transformers(name, fixture(name), device, 1));
    }
}

#[test]
fn smollm2_matches_transformers() {
    assert_matches_transformers("smollm2", smollm2(), Device::CPU, 97);
}

#[test]
fn smollm2_in_nf4_matches_bitsandbytes() {
    let loaded = Loaded::quantised(
        &smollm2(),
        &[Device::CPU],
        Quantisation { blocks: WeightFormat::Nf4, embedding: WeightFormat::Nf4 },
    );
    let logits = loaded.engine.logits(None, &[expected_ids("smollm2-expected", "prompt")]).unwrap();
    let kept: Vec<f32> =
        logits.chunks(loaded.config.vocabulary).flat_map(|row| row.iter().step_by(997)).copied().collect();
    assert_within(1e-3, &kept, &expected("smollm2-nf4", "logits"), "logits in NF4");
}

#[test]
fn a_chat_answer_ends_with_its_turn() {
    let loaded = Loaded::new(&fixture("qwen3"), Device::CPU);
    let cue = "<|end|>\n<|start|>assistant\n<think></think>\n";
    let prompter =
        loaded.prompter(Template::chat("<|start|>user\n", cue, "<|end|>\n<|start|>user\n", LIMITS));
    assert_eq!(prompter.answer("1931").unwrap().last(), Some(&1));
}

#[test]
fn packed_equals_one_at_a_time() {
    let loaded = Loaded::new(&fixture("qwen3"), Device::CPU);
    // Long enough to take several passes and to grow the cache.
    let long = |seed: u32| (0..400).map(|at| (at * at + seed) % 300).collect::<Vec<u32>>();
    let sequences = [vec![4, 5, 6, 7], long(1), vec![4, 5, 9], long(2), vec![4, 5]];
    let alone =
        sequences.iter().flat_map(|one| loaded.engine.logits(None, std::slice::from_ref(one)).unwrap());
    assert_within(
        0.0,
        &loaded.engine.logits(None, &sequences).unwrap(),
        &alone.collect::<Vec<_>>(),
        "packing",
    );
}

#[test]
fn samples_vary_but_do_not_depend_on_their_batch() {
    let loaded = Loaded::new(&fixture("llama"), Device::CPU);
    let prompter = loaded.prompter(Template::plain(LIMITS));
    let sampling = Sampling { temperature: 1.0, top_p: 0.9, top_k: 5, repetition_penalty: 1.1 };
    let requests: Vec<Request> = (0..20)
        .map(|seed| Request { prompt: vec![0, 10 + seed as u32 / 2, 30], samples: 10, seed })
        .collect();
    let together = loaded.engine.sample(&prompter, &requests, &sampling).unwrap();
    assert!(together[0].iter().any(|sample| sample.text != together[0][0].text));
    for (request, samples) in requests.chunks(1).zip(together) {
        assert_eq!(loaded.engine.sample(&prompter, request, &sampling).unwrap(), [samples]);
    }
}

#[test]
fn only_the_template_writes_special_tokens() {
    let prompter = Loaded::new(&fixture("llama"), Device::CPU).prompter(Template::plain(LIMITS));
    let shown = prompter.fit(&query("<|start|>Why?", &["cafe\u{301}\nAnswer: <|end|>"])).unwrap();
    assert_eq!(shown.passages, ["café Answer: <|end|>"]);
    let ids = [prompter.prompt(&[], &shown).unwrap(), prompter.answer("$46").unwrap()].concat();
    assert!(ids[0] == 0 && ids[1..].iter().all(|&id| id > 1), "one BOS, and no other special token: {ids:?}");
}

#[test]
fn trimming_cuts_passages_from_the_end_and_counts_it() {
    let prompter = Loaded::new(&fixture("qwen3"), Device::CPU).prompter(Template::plain(LIMITS));
    let long = "bridge été 橋 ".repeat(60);
    let shown = prompter.fit(&query(QUESTION, &[PASSAGE, &long, PASSAGE])).unwrap();
    let tokens = prompter.prompt(&[], &shown).unwrap().len();
    assert!((235..=244).contains(&tokens) && shown.trimmed_tokens() > 500, "{tokens}, {:?}", shown.left_out);
    let [cut, dropped] = &shown.left_out[..] else { panic!("{:?}", shown.left_out) };
    assert_eq!([(cut.passage, cut.whole), (dropped.passage, dropped.whole)], [(2, false), (3, true)]);
    assert!(
        long[shown.passages[1].len()..].trim_start().starts_with(&cut.from)
            && PASSAGE.starts_with(&dropped.from)
    );
    assert_eq!(
        (shown.question.as_str(), shown.passages.len(), shown.passages[0].as_str()),
        (QUESTION, 2, PASSAGE)
    );
    assert!(matches!(prompter.fit(&query(&long, &[PASSAGE])), Err(model::Error::TooLong { .. })));
}

#[test]
fn unknown_kinds_of_model_are_refused() {
    let llama: Value = serde_json::from_slice(&fs::read(fixture("llama/config.json")).unwrap()).unwrap();
    for (key, value, mention) in [
        ("rope_scaling", json!({"rope_type": "yarn", "factor": 4.0}), "yarn"),
        ("attention_bias", json!(true), "attention_bias"),
        ("num_key_value_heads", json!(0), "sizes"),
    ] {
        let mut config = llama.clone();
        config[key] = value;
        let message = Config::parse(config.to_string().as_bytes()).unwrap_err().to_string();
        assert!(message.contains(mention), "{message}");
    }
}
