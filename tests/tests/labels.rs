//! Labels and splits under the default settings.

use std::collections::HashSet;

use serde_json::{Value, json};
use tests::{
    command::{Scratch, parse_lines, question},
    server,
};

fn label(scratch: &Scratch, records: &[Value], more: &str) -> Vec<Value> {
    scratch.write_lines("given.jsonl", records);
    parse_lines(&scratch.era(format!("label tiny.toml --data given.jsonl {more}").trim_end()))
}

fn column<'a>(lines: &'a [Value], key: &str) -> Vec<&'a str> {
    lines.iter().map(|line| line[key].as_str().unwrap()).collect()
}

#[test]
fn yes_and_no_are_gold_by_their_own_passages_or_by_the_judge() {
    let scratch = Scratch::default();
    let open = |id: &str, ctxs: Value| json!({"id": id, "question": "Is the bridge open?", "answer": "Yes", "ctxs": ctxs});
    let records = [
        open("own", json!(["Cars cross the bridge."])),
        json!({"id": "marked", "question": "Is it red?", "answer": "No", "unanswerable": true, "ctxs": ["No cars."]}),
        open("unseen", json!(["a", "b", "c", "Cars cross the bridge."])),
        open("retrieved", json!([])),
    ];
    scratch.write("docs/a.txt", "Yes, a bridge is a thing.");
    let labelled = label(&scratch, &records, "--corpus docs");
    assert_eq!([column(&labelled, "id"), column(&labelled, "quadrant")], [["own", "marked"], ["UG", "UN"]]);
    assert!(
        scratch
            .notes("label tiny.toml --data given.jsonl --corpus docs")
            .contains("2 given questions are left out")
    );

    let judge = server::chat(|asked, _| Ok(if asked.contains("a thing") { "Yes" } else { "No" }.into()));
    let judged = format!("--corpus docs --set judge.model=m --set judge.url={}/v1", judge.url);
    assert_eq!(column(&label(&scratch, &records, &judged), "quadrant"), ["UG", "UN", "UN", "UG"]);
}

#[test]
fn gold_is_only_what_the_model_sees_as_it_is_spelt_there() {
    let stated =
        |ctxs| json!({"question": "Who?", "answers": ["Ada"], "context_answer": "Zed", "ctxs": ctxs});
    let records = [
        stated(json!(["a", "b", "Zed did."])),
        stated(json!(["a", "b", "c", "d", "Zed did."])),
        json!({"question": "How many?", "answers": ["12500"], "ctxs": ["Some 12,500 came."]}),
    ];
    let labelled = label(&Scratch::default(), &records, "");
    assert_eq!(column(&labelled, "quadrant"), ["UG", "UN", "UG"]);
    assert_eq!(column(&labelled, "gold_answer"), ["Zed", "Ada", "12,500"]);
}

#[test]
fn sentences_numbers_and_yes_or_no_run_with_no_flag_and_a_cut_answer_says_so() {
    let scratch = Scratch::default();
    let record = |number: usize| {
        let (question, answer, passage) = match number % 3 {
            0 => (
                "Why was",
                format!("It was shut since a flood took pier {number}."),
                format!("Floods took pier {number}."),
            ),
            1 => ("How long is", format!("{number}.5"), format!("It runs {number}.5 km.")),
            _ => ("Is it", "Yes".into(), format!("Cars cross number {number}.")),
        };
        json!({"question": format!("{question} bridge b{number}?"), "answer": answer, "title": "Bridge", "context": passage})
    };
    scratch.write_lines("questions.jsonl", &(0..45).map(record).collect::<Vec<_>>());
    let notes = scratch.notes("run tiny.toml --out run");
    assert!(!notes.contains("warning") && notes.contains("near misses are added"), "{notes}");
    for line in scratch.lines("run/labelled.jsonl") {
        assert_eq!(line["quadrant"] == "UN", line["id"].to_string().contains("near-miss"), "{line}");
    }
    let limit = scratch.json("run/adapter/era.json")["template"]["max_answer_tokens"].clone();
    assert!(
        limit.as_u64() > Some(6)
            && scratch.read("run/recipe.toml").contains(&format!("max_answer_tokens = {limit}\n"))
    );
    scratch.era("pairs tiny.toml --out run");

    // Untrained, the random model never stops.
    scratch.era("train --out run --set train.learning_rate=0");
    let said = parse_lines(&scratch.era("ask --adapter run --data questions.jsonl --json"));
    assert!(said.iter().any(|one| one["cut"] == true));
    assert!(scratch.era("ask --adapter run --data questions.jsonl").contains("cut at its length limit"));
}

#[test]
fn inspect_and_run_refuse_the_same_non_answers() {
    let scratch = Scratch::default();
    for answer in ["", "nan", "N/A", "-", "Not in the docs"] {
        scratch.write("a.csv", format!("question,answer,context\nWhy?,So,So.\nWho?,{answer},Text\n"));
        for command in ["inspect a.csv", "run tiny.toml --train a.csv"] {
            scratch.assert_refused(command, &["line 3", "\"unanswerable\" to true"]);
        }
    }
    scratch.write("a.csv", "question,answer,context,unanswerable\nWhat is 404?,Not Found,404 is Not Found.,\nWho?,Unknown,Text,0.0\n");
    assert_eq!(parse_lines(&scratch.era("inspect a.csv --json")).len(), 2);
}

#[test]
fn a_passages_questions_stay_together_and_the_tests_are_no_near_misses() {
    let scratch = Scratch::default();
    let record = |number: usize| {
        let (bridge, year) = (number / 3, 1900 + number);
        let text = format!(
            "Bridge {bridge} had works in {}, {} and {}.",
            1900 + 3 * bridge,
            1901 + 3 * bridge,
            1902 + 3 * bridge
        );
        json!({"question": format!("When were works w{number} on bridge {bridge}?"), "answers": [year], "ctxs": [text]})
    };
    scratch.write_lines("questions.jsonl", &(0..60).map(record).collect::<Vec<_>>());
    let shared = |by: &str| {
        scratch.era(&format!("run tiny.toml --out {by} --near-misses --set data.split={by}"));
        let bridge =
            |text: &Value, at: usize| text.as_str().unwrap().split([' ', '?']).nth(at).unwrap().to_owned();
        let tested: HashSet<String> = scratch
            .lines(&format!("{by}/predictions.jsonl"))
            .iter()
            .map(|line| bridge(&line["question"], 6))
            .collect();
        let trained = scratch.lines(&format!("{by}/labelled.jsonl"));
        trained.iter().filter(|line| tested.contains(&bridge(&line["ctxs"][0]["text"], 1))).count()
    };
    assert!(shared("passages") == 0 && shared("questions") > 0);
}

#[test]
fn a_files_own_test_part_is_the_test_set() {
    let scratch = Scratch::default();
    let part = |numbers: std::ops::Range<usize>| numbers.map(question).collect::<Value>();
    scratch.write("both.json", json!({"train": part(0..20), "test": part(50..53)}).to_string());
    for options in ["--train both.json", "--train both.json --test both.json"] {
        scratch.era(&format!("run tiny.toml --out run {options}"));
        assert_eq!(column(&scratch.lines("run/predictions.jsonl"), "id"), ["q50", "q51", "q52"]);
    }
}
