//! The real binary on a tiny model: every stage, and resuming.

use std::process::Stdio;

use serde_json::{Value, json};
use tests::{
    command::{Scratch, parse_lines, question},
    expected_ids, fixture,
};

#[test]
fn a_run_learns_and_reports() {
    let scratch = Scratch::default();
    let printed = scratch.era("run tiny.toml --out run --set train.epochs=25 --set lora.dropout=0");
    assert!(
        ["Overall F1", "8 in all", "paired 95% interval", "When did bridge"]
            .iter()
            .all(|part| printed.contains(part)),
        "{printed}"
    );

    let report: Value = serde_json::from_str(&scratch.read("run/report.json")).unwrap();
    for (method, file) in [(0, "predictions-backbone"), (1, "predictions")] {
        let scored: Value =
            serde_json::from_str(&scratch.era(&format!("score run/{file}.jsonl --json"))).unwrap();
        assert!(
            scored.as_object().unwrap().iter().all(|(key, value)| report["methods"][method][key] == *value)
        );
    }
    assert_eq!(report["methods"][1]["overall_f1"], 1.0, "the task is easy enough to learn whole: {printed}");
    for prediction in scratch.lines("run/predictions.jsonl") {
        let belief = |class: usize| prediction["assessment"]["rag"]["belief"][class].as_f64().unwrap();
        assert_eq!(
            belief(2) > belief(3),
            prediction["quadrant"] == "UG",
            "the saved head should read the passage"
        );
    }

    let log = scratch.lines("run/train-log.jsonl");
    let (first, last) = (&log[0], log.last().unwrap());
    assert!(first["lambda"] == 0.0 && last["lambda"] == 0.1);
    assert!(
        ["loss", "dpo", "sft", "edl_rag", "u_rag", "u_param"]
            .iter()
            .all(|key| last[key].as_f64() < first[key].as_f64()),
        "{last}"
    );
    assert!(
        last["edl_param"].is_f64() && last["kappa"].as_f64() > Some(0.0) && last["w_ds"].as_f64() > Some(1.0)
    );
}

#[test]
#[cfg(feature = "wgpu")]
fn a_run_on_wgpu_agrees_with_the_cpus() {
    let scratch = Scratch::default();
    let evidence = |device: &str| -> Vec<f32> {
        let few = "--set data.train_questions=10 --set data.test_questions=3 --set eval.demonstration_sets=0";
        scratch.era(&format!("run tiny.toml --out {device} --device {device} --compute f32 {few}"));
        let alpha =
            |line: Value| serde_json::from_value::<Vec<f32>>(line["assessment"]["rag"]["alpha"].clone());
        scratch
            .lines(&format!("{device}/predictions.jsonl"))
            .into_iter()
            .flat_map(|line| alpha(line).unwrap())
            .collect()
    };
    tests::assert_within(1e-3, &evidence("wgpu"), &evidence("cpu"), "α after a run");
    assert_eq!(scratch.read("wgpu/pairs.jsonl"), scratch.read("cpu/pairs.jsonl"));
}

#[test]
fn the_stages_one_by_one_equal_a_run() {
    let scratch = Scratch::default();
    scratch.era("run tiny.toml --out whole");
    for stage in ["label tiny.toml", "pairs", "train", "eval"] {
        scratch.era(&format!("{stage} --out staged"));
    }
    assert!(scratch.contents("whole") == scratch.contents("staged"));
}

#[test]
fn changed_settings_train_again_and_keep_the_earlier_run_whole() {
    let scratch = Scratch::default();
    scratch.era("run tiny.toml --out run");
    let (earlier, adapter) = (scratch.contents("run"), scratch.contents("run/adapter"));
    scratch.era("run tiny.toml --out run");
    assert!(scratch.contents("run") == earlier);
    scratch.era("run tiny.toml --out run --set pairs.idk_ratio=0.6");
    assert!(scratch.contents("run/previous/1") == earlier && scratch.contents("run/adapter") != adapter);
}

#[test]
fn a_run_outlives_the_reader_of_its_progress() {
    let scratch = Scratch::default();
    let mut child = scratch
        .command("run tiny.toml --out run")
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stderr.take());
    assert!(child.wait().unwrap().success() && scratch.path("run/report.json").exists());
}

#[test]
fn known_is_what_the_backbone_really_says() {
    let scratch = Scratch::default();
    let label = "label tiny.toml --data questions.jsonl --out labelled.jsonl --set label.temperature=0";
    scratch.era(label);
    let first = scratch.lines("labelled.jsonl");
    assert!(
        first
            .iter()
            .enumerate()
            .all(|(at, line)| line["quadrant"] == ["UG", "UN"][at % 2] && line["id"] == format!("q{at}"))
    );

    // Accepting its own answers makes the random model know them.
    let said = |line: &Value| line["closed_book_answer"].as_str().unwrap().to_owned();
    let accepting = |line: &Value| json!({"question": line["question"], "ctxs": line["ctxs"], "answers": ["1931", said(line)], "mine": 1});
    let records: Vec<Value> = first.iter().filter(|line| said(line).len() > 6).map(accepting).collect();
    scratch.write_lines("questions.jsonl", &records);
    scratch.era(label);
    let second = scratch.lines("labelled.jsonl");
    for line in &second {
        assert_eq!(
            line["quadrant"],
            if line["ctxs"][0]["text"] == "It opened in 1931." { "KG" } else { "KN" }
        );
        assert_eq!(line["mine"], 1);
    }
    assert!(second.len() > 10 && !scratch.path("labelled.jsonl.partial").exists());
}

#[test]
fn given_pairs_get_one_pass_and_ask_keeps_the_order() {
    let scratch = Scratch::default();
    scratch.era("label tiny.toml --data questions.jsonl --out labelled.jsonl");
    scratch.era("pairs --data labelled.jsonl --out pairs.jsonl --set pairs.count=10");
    scratch.era(&format!("train|--model|{}|--pairs|pairs.jsonl|--out|run", fixture("qwen3").display()));
    assert_eq!(
        scratch.lines("run/train-log.jsonl").iter().map(|line| line["pairs"].as_u64().unwrap()).sum::<u64>(),
        10
    );

    let all = parse_lines(&scratch.era("ask --adapter run --data questions.jsonl --json"));
    assert!(all.len() == 40 && all.iter().enumerate().all(|(at, one)| one["id"] == format!("q{at}")));
    let ask = |passage: &str| {
        parse_lines(&scratch.era(&format!(
            "ask|--adapter|run/adapter|--json|--question|When did bridge 2 open?|--context|{passage}"
        )))
        .remove(0)
    };
    let (same, other) = (ask("Bridge 2: It opened in 1931."), ask("Something else."));
    assert!(same["rag"] == all[2]["rag"] && same["answer"] == all[2]["answer"]);
    assert!(other["param"] == same["param"] && other["rag"] != same["rag"], "only rag reads the passages");
}

#[test]
fn eval_accepts_a_test_set_of_one_quadrant() {
    let scratch = Scratch::default();
    scratch.era("run tiny.toml --out run");
    for first in [100, 101] {
        scratch.write_lines("test.jsonl", &[question(first), question(first + 2)]);
        assert!(scratch.era("eval --adapter run --data test.jsonl --out other").contains("not defined"));
    }
}

#[test]
fn a_models_own_chat_template_gives_transformers_prompt() {
    let scratch = Scratch::default();
    let pair =
        json!({"question": "Why?", "ctxs": [], "quadrant": "UN", "chosen": "I don't know", "rejected": "So"});
    scratch.write_lines("pairs.jsonl", &[pair]);
    for (name, folder) in [("qwen3", fixture("qwen3")), ("smollm2", tests::smollm2())] {
        scratch.era(&format!(
            "train|--model|{}|--pairs|pairs.jsonl|--out|{name}|--set|prompt.template=chat",
            folder.display()
        ));
        let card =
            model::AdapterCard::parse(scratch.read(&format!("{name}/adapter/era.json")).as_bytes()).unwrap();
        let prompter = tests::Loaded::new(&folder, engine::Device::CPU).prompter(card.template);
        assert_eq!(
            prompter.prompt(&[], &tests::oracle_question()).unwrap(),
            expected_ids(&format!("{name}-expected"), "chat_prompt")
        );
    }
}
