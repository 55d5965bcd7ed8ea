//! A student of a tiny teacher, with the same tokenizer and with another.

use std::fs;

use serde_json::{Value, json};
use tests::{
    command::{Scratch, question},
    fixture,
};

const LONGER: &str = "--set train.epochs=25 --set lora.dropout=0";

fn with_teacher() -> Scratch {
    let scratch = Scratch::default();
    scratch.era(&format!("run tiny.toml --out teacher {LONGER}"));
    scratch
}

fn overall_f1(scratch: &Scratch, run: &str) -> Value {
    scratch.json(&format!("{run}/report.json"))["methods"][1]["overall_f1"].clone()
}

#[test]
fn a_student_takes_opinions_and_tokens_and_trains_again_without_its_teacher() {
    let scratch = with_teacher();
    scratch.era(&format!("distill tiny.toml --teacher teacher --out student {LONGER}"));
    for pair in scratch.lines("student/pairs.jsonl") {
        let is_gold = pair["quadrant"] == "UG";
        assert_eq!(pair["teacher_opinion"][0].as_f64() > pair["teacher_opinion"][1].as_f64(), is_gold);
        assert_eq!(pair["teacher_tokens"].is_array(), is_gold);
    }
    let log = scratch.lines("student/train-log.jsonl");
    for term in ["teacher_opinion", "teacher_tokens"] {
        let mean = |lines: &[Value]| lines.iter().map(|line| line[term].as_f64().unwrap()).sum::<f64>();
        assert!(mean(&log[log.len() - 8..]) < mean(&log[..8]) / 2.0, "{term}");
    }
    assert_eq!(overall_f1(&scratch, "student"), 1.0);
    assert_eq!(
        scratch.json("student/adapter/era.json")["teacher"],
        scratch.json("teacher/adapter/era.json")["base"]
    );
    assert!(!scratch.read("student/teacher.jsonl").contains("bridge"), "it has no record's text");

    fs::remove_dir_all(scratch.path("student/work")).unwrap();
    let notes = scratch.notes(&format!("distill tiny.toml --teacher teacher --out student {LONGER}"));
    assert!(notes.contains("already trained") && !notes.contains("Asking the teacher"), "{notes}");
    scratch.assert_refused("distill tiny.toml --teacher teacher --out teacher", &["replace its teacher"]);

    fs::remove_dir_all(scratch.path("teacher")).unwrap();
    scratch.era(&format!("distill tiny.toml --teacher student/teacher.jsonl --out again {LONGER}"));
    assert!(scratch.contents("again") == scratch.contents("student"));
    scratch.write("questions.jsonl", scratch.read("questions.jsonl").replace("Nobody", "No one"));
    scratch.assert_refused(
        "distill tiny.toml --teacher student/teacher.jsonl --out other",
        &["questions.jsonl, line", "did not read"],
    );
}

#[test]
fn refitted_heads_owe_nothing_to_the_teachers_opinions() {
    let scratch = with_teacher();
    // Without the heads' loss the LoRA is the same in both, so only the refit could tell them apart.
    let heads = |weight: u32| {
        scratch.era(&format!(
            "distill tiny.toml --teacher teacher --out student-{weight} --set train.refit_pairs=40 \
             --set loss.edl_weight=0 --set loss.gamma=0 --set loss.teacher_opinion_weight={weight}"
        ));
        fs::read(scratch.path(&format!("student-{weight}/adapter/heads.safetensors"))).unwrap()
    };
    assert!(heads(0) == heads(5));
}

#[test]
fn junk_is_taught_no_evidence_whatever_the_teacher_makes_of_it() {
    let scratch = with_teacher();
    let mut questions: Vec<Value> = (0..40).map(question).collect();
    questions.iter_mut().step_by(3).for_each(|record| record["junk"] = json!("passages"));
    scratch.write_lines("spoilt.jsonl", &questions);
    scratch.era("distill tiny.toml --teacher teacher --train spoilt.jsonl --out student");
    let pairs = scratch.lines("student/pairs.jsonl");
    assert!(pairs.iter().any(|pair| pair["junk"].is_string()));
    for pair in pairs {
        assert_eq!(pair["teacher_opinion"] == json!([2.0, 2.0]), pair["junk"].is_string(), "{pair}");
    }
}

#[test]
fn against_gives_the_paired_differences_of_two_reports() {
    let scratch = with_teacher();
    scratch.write_lines("test.jsonl", &(40..60).map(question).collect::<Vec<_>>());
    let mut flipped: Vec<_> = (0..40).map(question).collect();
    flipped.iter_mut().for_each(|record| record["answers"] = json!(["Nobody"]));
    scratch.write_lines("flipped.jsonl", &flipped);
    scratch.era("run tiny.toml --out weak --train flipped.jsonl --test test.jsonl");
    let printed = scratch.era("eval --adapter teacher --test test.jsonl --against weak --out compared");
    let [strong, weak, compared] =
        ["compared", "weak", "compared"].map(|run| scratch.json(&format!("{run}/report.json")));
    for (own, difference) in
        [("/methods/1/overall_f1", "/against/overall_f1"), ("/signals/0/value", "/against/signals/0/value")]
    {
        let [strong, weak] = [&strong, &weak].map(|report| report.pointer(own).unwrap().as_f64().unwrap());
        assert!(strong > weak, "{own}: {strong}, {weak}");
        assert_eq!(compared.pointer(difference).unwrap(), strong - weak);
    }
    assert!(printed.contains("minus the other adapter: +"), "{printed}");

    // Only if both are resampled alike is every resampled difference 0.
    scratch.era("eval --adapter weak --against weak --out compared");
    let same = &scratch.json("compared/report.json")["against"];
    assert_eq!([&same["interval"], &same["signals"][0]["interval"]], [&json!([0.0, 0.0]); 2]);
    scratch.assert_refused("eval --adapter teacher --against weak --test built-in:junk", &["same --test"]);
}

#[test]
fn questions_without_answers_get_the_teachers() {
    let scratch = with_teacher();
    let bare = |number| json!({"question": question(number)["question"], "ctxs": question(number)["ctxs"]});
    scratch.write_lines("bare.jsonl", &(0..40).map(bare).collect::<Vec<_>>());
    let printed = scratch
        .era(&format!("distill tiny.toml --teacher teacher --train bare.jsonl --out student {LONGER}"));
    assert!(printed.contains("agreement with the teacher"));
    assert_eq!(scratch.json("student/report.json")["scored_against_teacher"], true);
    for pair in scratch.lines("student/pairs.jsonl") {
        assert_eq!(
            pair["chosen"],
            if pair["ctxs"].to_string().contains("1931") { "1931" } else { "I don't know" }
        );
    }
    scratch.era("eval --adapter student --train questions.jsonl --out judged");
    assert_eq!(overall_f1(&scratch, "judged"), 1.0);
}

#[test]
fn the_8b_recipe_distils_across_tokenizers_as_text() {
    let scratch = Scratch::default();
    let [qwen3, llama] = ["qwen3", "llama"].map(|name| fixture(name).display().to_string());
    assert_ne!(
        fs::read(fixture("qwen3/tokenizer.json")).unwrap(),
        fs::read(fixture("llama/tokenizer.json")).unwrap()
    );
    scratch.era(&format!("run tiny.toml --out teacher {LONGER} --model {qwen3}").replace(' ', "|"));
    scratch.era(&format!(
        "distill|qwen3-8b-student|--teacher|teacher|--student|{llama}|--train|questions.jsonl|--out|student"
    ));
    let pairs = scratch.lines("student/pairs.jsonl");
    assert!(pairs.iter().all(|pair| pair["teacher_opinion"].is_array() && pair["teacher_tokens"].is_null()));
    let log = scratch.lines("student/train-log.jsonl");
    assert!(
        log.iter().all(|line| line["teacher_opinion"].as_f64() > Some(0.0) && line["teacher_tokens"] == 0.0)
    );

    // With no recipe and no questions, they are the teacher's.
    scratch.era(&format!("distill|--teacher|teacher|--student|{llama}"));
    assert_eq!(
        scratch.lines("runs/student/labelled.jsonl").len(),
        scratch.lines("teacher/labelled.jsonl").len()
    );
}
