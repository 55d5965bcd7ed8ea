//! The training mix, and how its kinds of record are labelled.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use tests::{
    command::{Scratch, parse_lines},
    repository,
};

fn short(number: usize) -> Value {
    let text = format!("Bridge {number} is red. It opened in {}. Few people cross it.", 1500 + number);
    json!({"question": format!("When did bridge {number} open?"), "answers": [1500 + number], "ctxs": [text]})
}

#[test]
fn the_mix_shows_a_question_with_and_without_its_answer_and_keeps_the_everyday_cases_out() {
    let scratch = Scratch::default();
    let everyday = std::fs::read_to_string(repository().join("trainer/sample/everyday.jsonl")).unwrap();
    let everyday = parse_lines(&everyday);
    scratch.write_lines("short.jsonl", &(0..200).map(short).chain(everyday.clone()).collect::<Vec<_>>());
    let command = "mix tiny.toml --short short.jsonl --records 800";
    let mix = parse_lines(&scratch.era(command));
    assert!(mix == parse_lines(&scratch.era(command)), "the same command rebuilds it");
    assert!(mix.iter().all(|record| everyday.iter().all(|case| case["answers"] != record["answers"])));
    assert!(mix.iter().any(|record| record["question"].as_str().unwrap().starts_with("when did bridge")));

    scratch.write_lines("mix.jsonl", &mix);
    let mut kinds: HashMap<String, HashSet<String>> = HashMap::new();
    for record in parse_lines(&scratch.era("label tiny.toml --data mix.jsonl --set data.passages=8")) {
        let kind = record["kind"].as_str().unwrap();
        let gold = record["quadrant"].as_str().unwrap().ends_with('G');
        match kind {
            "short" | "swapped" | "agrees" | "lies" => assert!(gold, "{record}"),
            "near miss" | "silent" | "junk" | "no passage" => assert!(!gold, "{record}"),
            _ => assert!(record["ctxs"].as_array().unwrap().len() >= 2, "{record}"),
        }
        if kind == "swapped" {
            assert!(
                record["gold_answer"] == record["context_answer"]
                    && record["gold_answer"] != record["answers"][0]
            );
        }
        kinds.entry(kind.to_owned()).or_default().insert(record["question"].to_string());
    }
    assert!(
        ["swapped", "crowded", "agrees", "silent", "junk", "no passage"]
            .iter()
            .all(|&kind| kinds.contains_key(kind))
    );
    assert!(kinds["near miss"].intersection(&kinds["short"]).count() > 30);
    scratch.assert_refused("mix tiny.toml --short short.jsonl --out short.jsonl", &["would overwrite"]);
}
