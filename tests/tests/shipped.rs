//! The shipped model, which `era ask` runs when it is given no adapter.

use std::fs;

use serde_json::Value;
use shared::dempster::CONTRADICTION_WARNING;
use tests::{
    command::{Scratch, parse_lines},
    fixture, repository,
};

/// Each record of a file in the repository that `keep` picks, with its Assessment.
fn assess(file: &str, keep: impl Fn(&Value) -> bool) -> Vec<(Value, Value)> {
    let scratch = Scratch::default();
    let mut records = parse_lines(&fs::read_to_string(repository().join(file)).unwrap());
    records.retain(keep);
    scratch.write_lines("cases.jsonl", &records);
    records
        .into_iter()
        .zip(parse_lines(&scratch.era("ask --data cases.jsonl --json --compare-passages")))
        .collect()
}

fn warns(conflict: &Value) -> bool {
    conflict.as_f64().unwrap() >= CONTRADICTION_WARNING
}

#[test]
fn everyday_cases_behave_differently_for_the_right_reason() {
    let is_chosen = |case: &Value| {
        ["well-known-1-", "invented-1-"].iter().any(|id| case["id"].as_str().unwrap().starts_with(id))
    };
    let cases = assess("trainer/sample/everyday.jsonl", is_chosen);
    assert_eq!(cases.len(), 5);
    for (case, assessment) in cases {
        let (stated, truth) = (&case["context_answer"], &case["answers"][0]);
        let remembers = stated.is_null() && case["fact"] == "well-known";
        assert_eq!(&assessment["answer"], if remembers { truth } else { stated }, "{case}");
        assert_eq!(&assessment["context_answer"], stated, "{case}");
        assert_eq!(warns(&assessment["contradiction"]), !stated.is_null() && stated != truth, "{case}");
    }
}

#[test]
fn the_pages_examples_show_what_their_notes_say() {
    let examples = assess("public/examples.jsonl", |_| true);
    let of = |title: &str| &examples.iter().find(|(example, _)| example["title"] == title).unwrap().1;
    for (example, assessment) in &examples {
        assert_eq!(assessment["answer"], example["says"], "{example}");
        assert_eq!(warns(&assessment["contradiction"]), example["title"] == "A passage lies", "{example}");
    }
    assert!(warns(&of("Passages disagree")["passages"][0]["conflicts"][1]));
    let uncertainty = |title: &str| of(title)["rag"]["uncertainty"].as_f64().unwrap();
    assert!(uncertainty("Gibberish") > 0.5 && uncertainty("From the passage") < 0.5);
}

#[test]
fn the_adapter_that_version_1_shipped_still_answers() {
    let adapter = fixture("shipped-at-8cd5498");
    let asked = format!(
        "ask|--json|--adapter|{}|In which country is Barcelona?|--context|Barcelona is a large port. It lies on the coast of Portugal.",
        adapter.display()
    );
    let said = parse_lines(&Scratch::default().era(&asked)).remove(0);
    assert_eq!([&said["answer"], &said["memory_answer"]], ["Portugal", "Spain"]);
    assert!(warns(&said["contradiction"]) && said["confidence"].is_null());
}

#[test]
fn the_large_model_answers_and_abstains_unless_a_folder_has_its_name() {
    let scratch = Scratch::default();
    let record = |question: &str| serde_json::json!({"question": question, "context": "Harrowmere was founded by Edda Quillon in 1742."});
    scratch.write_lines(
        "asked.jsonl",
        &["Who founded Harrowmere?", "Who is the mayor of Harrowmere?"].map(record),
    );
    let said = parse_lines(&scratch.era("ask --adapter large --data asked.jsonl --json"));
    assert!(said[0]["answer"] == "Edda Quillon" && said[1]["answer"].is_null(), "{said:?}");
    scratch.write("large/notes.txt", "");
    scratch.assert_refused("ask --adapter large Why?", &["no ERA adapter in large"]);
}
