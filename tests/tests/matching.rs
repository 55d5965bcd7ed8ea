//! Answers that are sentences, and the judge.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering::SeqCst},
};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tests::{
    command::{Scratch, assert_failure, files_under, parse_lines, question, stdout},
    fixture,
    server::{self, with_header},
};
use tiny_http::Response;

const KEY: &str = "sk-not-a-real-key";

fn quadrants(labelled: &str) -> Vec<Value> {
    parse_lines(labelled).iter().map(|line| line["quadrant"].clone()).collect()
}

#[test]
fn a_chosen_matcher_labels_and_scores() {
    let scratch = Scratch::default();
    let wordy = |number| {
        let mut record = question(number);
        record["answers"] = json!(format!("Bridge {number} did open in 1931"));
        record
    };
    scratch.write_lines("wordy.jsonl", &(40..80).map(wordy).collect::<Vec<_>>());
    assert_eq!(
        quadrants(&scratch.era("label tiny.toml --data wordy.jsonl --matcher contains"))[..2],
        ["UG", "UN"]
    );

    // This adapter learns to say "1931".
    scratch.era("run tiny.toml --out run --set train.epochs=25 --set lora.dropout=0");
    let f1 = |matcher: &str| {
        scratch.era(&format!("eval --adapter run --test wordy.jsonl --out {matcher} --matcher {matcher} --set matching.passages=overlap"));
        let scored: Value =
            serde_json::from_str(&scratch.era(&format!("score {matcher}/predictions.jsonl --json"))).unwrap();
        assert_eq!(
            scored["overall_f1"],
            scratch.json(&format!("{matcher}/report.json"))["methods"][1]["overall_f1"]
        );
        scored["overall_f1"].as_f64().unwrap()
    };
    assert_eq!([f1("exact"), f1("contains")], [0.0, 1.0]);
    assert!(
        scratch.era("score exact/predictions.jsonl --json --matcher contains").contains("\"overall_f1\":1.0")
    );
}

#[test]
fn the_judge_decides_gold_and_a_failed_call_is_never_a_label() {
    let (scratch, calls, times) =
        (Scratch::default(), Arc::new(AtomicUsize::new(0)), Arc::new(Mutex::new(Vec::new())));
    let (counted, timed) = (Arc::clone(&calls), Arc::clone(&times));
    let judge = server::chat(move |asked, key| {
        if key != Some(&format!("Bearer {KEY}")) {
            return Err(Response::from_string(format!("bad key {key:?}")).with_status_code(401).boxed());
        }
        timed.lock().unwrap().push(Instant::now());
        match counted.fetch_add(1, SeqCst) {
            0 => Err(with_header(Response::empty(429).boxed(), "Retry-After", "2")),
            11..14 => Err(Response::empty(500).boxed()),
            20 => Ok(format!("Perhaps, {KEY}")),
            // The opposite of containment.
            _ => Ok(if asked.contains("Nobody") { "Yes." } else { "<think>Hm</think> no" }.into()),
        }
    });
    let mut said = Vec::new();
    let mut label = |key: &str| {
        let judged = format!(
            "--set matching.passages=judge --set judge.model=m --set judge.parallel=1 --set judge.url={}/v1",
            judge.url
        );
        let output = scratch
            .command(&format!("label tiny.toml --out run {judged}"))
            .env("ERA_JUDGE_KEY", key)
            .output()
            .unwrap();
        said.extend([output.stdout.clone(), output.stderr.clone()]);
        output
    };
    assert_failure(&label("wrong"), 2, &["401", "ERA_JUDGE_KEY"]);
    assert_failure(&label(KEY), 1, &["500", "resume"]);
    assert_failure(&label(KEY), 1, &["Perhaps", "resume"]);
    assert!(!scratch.path("run/labelled.jsonl").exists());
    (0..2).for_each(|_| drop(stdout(label(KEY))));

    let labelled = scratch.lines("run/labelled.jsonl");
    assert!(
        labelled.iter().all(|line| (line["quadrant"] == "UG") == line["ctxs"].to_string().contains("Nobody"))
    );
    assert_eq!(calls.load(SeqCst), labelled.len() + 5, "no verdict is asked for twice");
    let times = times.lock().unwrap();
    assert!(times[1] - times[0] >= Duration::from_secs(2));
    said.extend(files_under(&scratch.path("")).iter().map(|path| std::fs::read(path).unwrap()));
    assert!(said.iter().all(|bytes| !String::from_utf8_lossy(bytes).contains(KEY)));
    scratch.assert_refused(
        &format!("label tiny.toml --set judge.url=http://me:{KEY}@localhost/v1"),
        &["ERA_JUDGE_KEY"],
    );
}

#[test]
fn the_judge_marks_only_answers_that_are_not_plainly_right_or_abstentions() {
    let scratch = Scratch::default();
    let judge =
        server::chat(
            |asked, _| Ok(if asked.contains("reply \"the capital\"") { "Yes" } else { "No" }.into()),
        );
    let prediction =
        |answer| json!({"question": "Where?", "quadrant": "UG", "answers": ["Oslo"], "answer": answer});
    scratch.write_lines("said.jsonl", &["oslo", "the capital", "Bergen", "I don't know"].map(prediction));
    let scored = scratch.era(&format!(
        "score said.jsonl --json --matcher judge --set judge.model=m --set judge.url={}/v1",
        judge.url
    ));
    assert_eq!(parse_lines(&scored)[0]["answer_recall"], 0.5);
    scratch.assert_refused("score said.jsonl --matcher judge", &["judge.model"]);
}

#[test]
fn a_judge_may_refuse_a_temperature_and_its_reasons_are_shown() {
    let scratch = Scratch::default();
    let failure = |status: u16, reason: &str| {
        Response::from_string(json!({"error": {"message": reason}}).to_string())
            .with_status_code(status)
            .boxed()
    };
    let judge = server::Server::start(move |request| {
        let body: Value = serde_json::from_reader(request.as_reader()).unwrap();
        match (body["model"].as_str(), body.get("temperature")) {
            (Some("poor"), _) => with_header(failure(429, "Your quota is spent."), "Retry-After", "86400"),
            (_, Some(_)) => failure(400, "Unsupported value: 'temperature' does not support 0."),
            _ => Response::from_string(json!({"choices": [{"message": {"content": "Yes"}}]}).to_string())
                .boxed(),
        }
    });
    scratch.write_lines(
        "said.jsonl",
        &[json!({"quadrant": "UG", "answers": ["Oslo"], "answer": "the capital"})],
    );
    let score = |model| {
        format!(
            "score said.jsonl --json --matcher judge --set judge.model={model} --set judge.url={}/v1",
            judge.url
        )
    };
    assert_eq!(parse_lines(&scratch.era(&score("reasoning")))[0]["answer_recall"], 1.0);
    assert_failure(&scratch.command(&score("poor")).output().unwrap(), 1, &["429", "Your quota is spent"]);
}

#[test]
fn a_local_judge_overrules_containment() {
    let scratch = Scratch::default();
    let judged = format!(
        "label|tiny.toml|--data|questions.jsonl|--set|matching.passages=judge|--set|judge.model={}",
        fixture("qwen3").display()
    );
    assert!(scratch.notes(&judged).contains("Judging passages: 40/40"));
    assert_ne!(
        quadrants(&scratch.era(&judged)),
        quadrants(&scratch.era("label tiny.toml --data questions.jsonl"))
    );
    assert!(!scratch.notes(&judged).contains("Judging"));
}
