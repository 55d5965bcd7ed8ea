//! Bad input: each case names its cause and remedy, and leaves a finished run as it was.

use std::fs;

use serde_json::json;
use tests::{
    command::{Scratch, copy_files, question},
    fixture,
};

#[test]
fn bad_input_is_named_and_a_finished_run_survives_it() {
    let scratch = Scratch::default();
    scratch.era("run tiny.toml --out run");
    let finished = scratch.contents("run");
    let refused = |options: &str, mentions: &[&str]| {
        scratch.assert_refused(&format!("run tiny.toml --out run {options}"), mentions)
    };

    let good = question(0);
    for (line, mentions) in [
        (&br#"{"question": "cut"#[..], ["line 3", "not valid JSON"]),
        (br#"{"answers": ["a"], "ctxs": []}"#, ["line 3", "\"question\" is missing"]),
        (br#"{"question": "q", "answers": [], "ctxs": []}"#, ["line 3", "at least one"]),
        (br#"{"question": "q", "answers": ["a"], "ctxs": [{"url": "a"}]}"#, ["line 3", "\"ctxs\" is"]),
        (b"{\"question\": \"caf\xe9\"}", ["line 3", "Save the file as UTF-8"]),
    ] {
        fs::write(scratch.path("bad.jsonl"), [format!("{good}\n\n").as_bytes(), line].concat()).unwrap();
        refused("--train bad.jsonl", &mentions);
    }
    refused("--train absent.jsonl", &["absent.jsonl", "Check the path"]);

    scratch.write_lines("gold.jsonl", &(0..20).map(|number| question(2 * number)).collect::<Vec<_>>());
    refused("--train gold.jsonl", &["no question to abstain on", "Add questions"]);
    scratch.write_lines("noisy.jsonl", &(0..20).map(|number| question(2 * number + 1)).collect::<Vec<_>>());
    refused("--train noisy.jsonl", &["no question to answer", "Add questions"]);

    refused("--model ./absent", &["not a folder", "--model"]);
    copy_files(&fixture("qwen3"), &scratch.path("other"));
    fs::write(
        scratch.path("other/model.safetensors"),
        &fs::read(fixture("qwen3/model.safetensors")).unwrap()[..5000],
    )
    .unwrap();
    refused("--model other", &["model.safetensors is damaged", "again"]);
    fs::write(scratch.path("other/config.json"), json!({"model_type": "gpt2"}).to_string()).unwrap();
    refused("--model other", &["\"gpt2\" is not supported", "Mistral"]);

    refused("--set train.epoch=2", &["Did you mean \"train.epochs\""]);
    // No machine has this card.
    refused("--device cuda:999", &["cannot use that device", "--device cpu"]);
    scratch.assert_refused(
        &format!("ask|--adapter|run|--question|Why?|--model|{}", fixture("qwen3").display()),
        &["trained on"],
    );
    refused("--train run/labelled.jsonl", &["its own input"]);
    scratch.assert_refused("train --out run --set pairs.idk_ratio=0.9", &["pairs.idk_ratio", "era pairs"]);
    scratch.assert_refused("eval --out run --set loss.gamma=3", &["loss.gamma", "earlier stage"]);
    let essay =
        json!({"question": "q", "ctxs": [], "quadrant": "UN", "chosen": null, "rejected": "so ".repeat(600)});
    scratch.write_lines("essay.jsonl", &[essay]);
    scratch.assert_refused("train --pairs essay.jsonl --out run", &["essay.jsonl, line 1", "Shorten"]);
    scratch.assert_refused("pairs --out empty", &["era label"]);
    assert!(scratch.contents("run") == finished && !scratch.path("empty").exists());
}
