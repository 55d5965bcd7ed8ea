//! Bad input: each case names its cause and remedy, and leaves a finished run as it was.

use std::fs;

use serde_json::json;
use tests::{
    command::{Scratch, assert_failure, copy_files, question, stdout},
    fixture,
    server::Server,
};
use tiny_http::Response;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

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
        (br#"{"question": "q", "answers": ["a"], "contexts": ["a"]}"#, ["\"ctxs\" is missing", "contexts"]),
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
    refused("--model other", &["\"gpt2\" is not supported", "Qwen3"]);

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

#[test]
fn a_file_as_windows_saves_it_reads_as_a_clean_one() {
    let scratch = Scratch::default();
    let clean = scratch.era("label tiny.toml --data questions.jsonl");
    let text = format!("\u{feff}{}", scratch.read("questions.jsonl").replace('\n', "\r\n\r\n"));
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        fs::write(scratch.path("saved.jsonl"), bytes).unwrap();
        assert_eq!(scratch.era("label tiny.toml --data saved.jsonl"), clean);
    }
}

/// Has the tiny Llama as `open/model`, which is sharded, and as `gated/model` for the right token.
fn hub() -> Server {
    Server::start(|request| {
        let header = |name: &'static str| {
            request
                .headers()
                .iter()
                .find(|header| header.field.equiv(name))
                .map(|header| header.value.as_str())
        };
        let parts: Vec<&str> = request.url().split('/').skip(1).collect();
        match parts[..] {
            ["api", "models", "open" | "gated", "model", "revision", "main"] => {
                Response::from_string(json!({"sha": COMMIT}).to_string()).boxed()
            }
            ["api", "models", "broken", ..] => Response::empty(500).boxed(),
            ["gated", ..] if header("Authorization") != Some("Bearer secret") => Response::empty(401).boxed(),
            [_, "model", "resolve", COMMIT, name] if fixture("llama").join(name).is_file() => {
                let start =
                    header("Range").map(|range| range["bytes=".len()..range.len() - 1].parse().unwrap());
                let bytes = fs::read(fixture("llama").join(name)).unwrap().split_off(start.unwrap_or(0));
                Response::from_data(bytes).with_status_code(if start.is_some() { 206 } else { 200 }).boxed()
            }
            _ => Response::empty(404).boxed(),
        }
    })
}

#[test]
fn the_hub_serves_resumes_caches_and_explains_itself() {
    let (scratch, hub) = (Scratch::default(), hub());
    let label = |endpoint: &str, model: &str, token: &str| {
        let mut command = scratch.command(&format!("label tiny.toml --data questions.jsonl --model {model}"));
        command
            .env("HF_HOME", scratch.path("hf"))
            .env_remove("HF_HUB_CACHE")
            .env("HF_ENDPOINT", endpoint)
            .env("HF_TOKEN", token);
        command.output().unwrap()
    };
    assert_failure(
        &label(&hub.url, "absent/model", ""),
        2,
        &["no model absent/model", "Check the model's name"],
    );
    assert_failure(&label(&hub.url, "gated/model", ""), 2, &["gated", "HF_TOKEN"]);
    assert_failure(&label(&hub.url, "broken/model", ""), 1, &["500", "run again"]);

    let from_folder = scratch.era("label tiny.toml --data questions.jsonl");
    assert_eq!(stdout(label(&hub.url, "gated/model", "secret")), from_folder);
    let snapshots = scratch.path("hf/hub/models--open--model/snapshots");
    fs::create_dir_all(&snapshots).unwrap();
    fs::write(
        snapshots.join(format!("{COMMIT}-tokenizer.json.partial")),
        &fs::read(fixture("llama/tokenizer.json")).unwrap()[..900],
    )
    .unwrap();
    assert_eq!(stdout(label(&hub.url, "open/model", "")), from_folder);
    let down = Server::start(|_| Response::empty(503).boxed());
    assert_eq!(stdout(label(&down.url, "open/model", "")), from_folder);
}
