//! The check of another model's response, alone and over a log.

use serde_json::{Value, json};
use tests::command::{Scratch, assert_failure, parse_lines};

const PASSAGE: &str = "Harrowmere was founded by Edda Quillon in 1742. Its church was finished in 1760.";
const FOUNDED: &str = "When was Harrowmere founded?";

#[test]
fn a_response_is_judged_by_the_passages_alone() {
    let cases = [
        (FOUNDED, PASSAGE, "1742", "supported"),
        (FOUNDED, PASSAGE, "Harrowmere was founded in 1742 [1].", "supported"),
        (FOUNDED, PASSAGE, "It was founded in 1743.", "contradicted"),
        (FOUNDED, PASSAGE, "1760", "contradicted"),
        (FOUNDED, PASSAGE, "It was not founded in 1742.", "unsupported"),
        (FOUNDED, PASSAGE, "I do not know.", "contradicted"),
        ("Who founded Harrowmere?", PASSAGE, "Edda Marrow", "contradicted"),
        ("What is the capital of France?", "The lake freezes in winter.", "Paris", "unsupported"),
        ("What is the capital of France?", "The lake freezes in winter.", "I don't know", "supported"),
    ];
    let scratch = Scratch::default();
    scratch.write_lines("cases.jsonl", &cases.map(|(question, context, response, _)| json!({"question": question, "context": context, "response": response})));
    let checked = parse_lines(&scratch.era("ask --data cases.jsonl --json"));
    for (case, assessment) in cases.iter().zip(&checked) {
        assert_eq!(assessment["check"]["verdict"], case.3, "{case:?}: {assessment}");
    }
    let mut plain = parse_lines(&scratch.era(&format!("ask|--json|{FOUNDED}|--context|{PASSAGE}"))).remove(0);
    assert!(plain.get("check").is_none());
    plain["check"] = checked[0]["check"].clone();
    assert_eq!(plain, checked[0], "a response changes nothing else");
    assert!(
        scratch
            .era(&format!("ask|{FOUNDED}|--context|{PASSAGE}|--response|1743"))
            .contains("contradicted by the passages, which say “1742”")
    );
}

#[test]
fn an_audit_sorts_a_log_by_cause_and_can_fail_a_build() {
    let scratch = Scratch::default();
    let rows = [
        (FOUNDED, "1742"),
        ("Who is the mayor of Arden?", "=HYPERLINK(1)<script>"),
        (FOUNDED, "1743"),
        (FOUNDED, ""),
    ];
    let log = |[question, passages, response]: [&str; 3]| -> Vec<Value> {
        rows.iter().map(|row| json!({question: row.0, passages: [PASSAGE], response: row.1, "ground_truth": "unused"})).collect()
    };
    scratch.write_lines("ragas.jsonl", &log(["user_input", "retrieved_contexts", "response"]));
    scratch.write_lines("older.jsonl", &log(["question", "contexts", "answer"]));
    let sheet: String =
        rows.iter().map(|(question, response)| format!("{question};{response};{PASSAGE}\r\n")).collect();
    scratch.write("deepeval.csv", format!("Our log\r\n\r\nInput;Actual Output;Retrieval Context\r\n{sheet}"));

    assert!(scratch.era("audit ragas.jsonl --fail-above 50%").contains("50.0% of 4 responses"));
    let table = scratch.read("runs/audit/audit.csv");
    let causes: Vec<&str> = table.lines().skip(1).map(|line| line.split(',').nth(1).unwrap()).collect();
    assert_eq!(causes, ["strayed_from_passages", "passages_lack_answer", "abstained_needlessly", "none"]);
    assert!(table.contains(",'=HYPERLINK(1)") && !scratch.read("runs/audit/audit.html").contains("<script>"));
    for other in ["older.jsonl", "deepeval.csv"] {
        assert_failure(
            &scratch.command(&format!("audit {other} --out other --fail-above 0.4")).output().unwrap(),
            1,
            &["--fail-above"],
        );
        assert_eq!(scratch.read("other/audit.csv"), table, "{other}");
    }
    scratch.assert_refused("audit questions.jsonl", &["\"response\" is missing", "--map response="]);
}
