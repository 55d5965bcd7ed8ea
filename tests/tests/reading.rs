//! The reading stage, and runs that go on from an adapter.

use std::ops::Range;

use serde_json::{Value, json};
use tests::{
    command::{Scratch, parse_lines},
    fixture,
};

/// Three questions on each passage, of which the last is unanswerable.
fn towns(numbers: Range<usize>) -> Vec<Value> {
    let town = |number: usize| {
        let context = format!(
            "Town t{number} lies on a wide river, far from the sea. Ada built it in {}.",
            1700 + number
        );
        let qas = json!([
            {"question": format!("Who built t{number}?"), "answer": "Ada"},
            {"question": format!("When was t{number} built?"), "answer": (1700 + number).to_string()},
            {"question": format!("Who sold t{number}?"), "unanswerable": true},
        ]);
        json!({"context": context, "qas": qas})
    };
    numbers.map(town).collect()
}

fn with_towns() -> Scratch {
    let scratch = Scratch::default();
    scratch.write_lines("towns.jsonl", &towns(0..20));
    scratch
}

fn column(scratch: &Scratch, run: &str, key: &str) -> Vec<f64> {
    scratch.lines(&format!("{run}/train-log.jsonl")).iter().map(|step| step[key].as_f64().unwrap()).collect()
}

fn hashes(scratch: &Scratch, run: &str, part: &str) -> Vec<Value> {
    scratch.json(&format!("{run}/adapter/trained-passages.json"))[part].as_array().unwrap().clone()
}

#[test]
fn questions_on_a_passage_share_one_pass_which_changes_no_result() {
    let scratch = with_towns();
    let read = |out: &str, tokens: usize| {
        scratch.era(&format!("read tiny.toml --read towns.jsonl --compute f32 --out {out} --set reading.questions_per_step=5 --set train.micro_batch_tokens={tokens}"));
        ["pairs", "tokens", "loss"].map(|key| column(&scratch, &format!("{out}/reading"), key))
    };
    let ([questions, shared, loss], [_, apart, loss_apart]) = (read("shared", 512), read("apart", 1));
    assert_eq!(questions, [6.0; 10]);
    assert!(shared.iter().sum::<f64>() < 0.7 * apart.iter().sum::<f64>(), "{shared:?} {apart:?}");
    assert!(loss.iter().zip(&loss_apart).all(|(a, b)| (a - b).abs() < 1e-3), "{loss:?} {loss_apart:?}");
    // The loss is the answer's and the `rag` head's, and nothing else.
    let [sft, head] = ["sft", "edl_rag"].map(|key| column(&scratch, "shared/reading", key));
    assert!((0..10).all(|step| (loss[step] - sft[step] - head[step]).abs() < 1e-9));
}

#[test]
fn reading_teaches_the_head_which_questions_the_passage_answers() {
    let scratch = Scratch::default();
    scratch.write_lines("towns.jsonl", &towns(0..300));
    scratch.write_lines("others.jsonl", &towns(300..305));
    scratch.era("read tiny.toml --read towns.jsonl --out run --set reading.questions_per_step=3 --set reading.learning_rate=3e-3");
    let said = parse_lines(&scratch.era("ask --adapter run/reading --data others.jsonl --json"));
    let supported: Vec<bool> =
        said.iter().map(|one| one["rag"]["belief"][2].as_f64() > one["rag"]["belief"][3].as_f64()).collect();
    assert_eq!(supported, [true, true, false].repeat(5));
}

#[test]
fn a_run_reads_once_and_then_trains_from_what_it_has_read() {
    let scratch = with_towns();
    scratch.era("read tiny.toml --read towns.jsonl --out run");
    let notes = scratch
        .notes("run tiny.toml --read towns.jsonl --out run --set train.learning_rate=0 --set loss.gamma=2");
    assert!(notes.contains("reading/adapter is already trained"), "{notes}");
    let lora =
        |run: &str| std::fs::read(scratch.path(run).join("adapter/adapter_model.safetensors")).unwrap();
    assert!(lora("run") == lora("run/reading"));
    assert_eq!(hashes(&scratch, "run", "read").len(), 20);

    scratch.era("train --out run --set reading.learning_rate=1e-3");
    assert!(lora("run") == lora("run/reading") && lora("run") != lora("run/previous/1"));
}

#[test]
fn a_later_run_takes_the_adapters_shape_and_goes_on_to_new_passages() {
    let scratch = with_towns();
    scratch.era("read tiny.toml --read towns.jsonl --out a --set reading.questions=36 --set lora.rank=2 --set quantisation.blocks=nf4");
    let notes = scratch.notes("read tiny.toml --read towns.jsonl --from a/reading --out b");
    assert!(
        notes.contains("36 reading questions are left out") && notes.contains("To read: 24 questions"),
        "{notes}"
    );
    assert_eq!(scratch.json("b/reading/adapter/adapter_config.json")["r"], 2);
    assert_eq!(scratch.json("b/reading/adapter/era.json")["quantisation"]["blocks"], "nf4");
    assert_eq!(hashes(&scratch, "b/reading", "inherited"), hashes(&scratch, "a/reading", "read"));

    let again = "read tiny.toml --read towns.jsonl --from b/reading --out c";
    scratch.assert_refused(again, &["all the passages", "data.repeat_passages"]);
    assert!(!scratch.path("c").exists());
    assert!(
        scratch.notes(&format!("{again} --set data.repeat_passages=true")).contains("To read: 60 questions")
    );
}

#[test]
fn nothing_is_tested_on_a_passage_that_was_read() {
    let scratch = with_towns();
    scratch.write_lines("test.jsonl", &towns(15..25));
    let notes = scratch.notes("run tiny.toml --read towns.jsonl --test test.jsonl --out same");
    assert!(notes.contains("15 reading questions are left out"), "{notes}");
    assert_eq!(scratch.lines("same/predictions.jsonl").len(), 30);

    scratch.era("read tiny.toml --read towns.jsonl --out first");
    scratch.era("run tiny.toml --from first/reading --test test.jsonl --out later");
    scratch.era("eval --adapter first/reading --test test.jsonl --out eval");
    // The adapter itself knows, wherever the first has gone.
    std::fs::remove_dir_all(scratch.path("first")).unwrap();
    scratch.era("eval --adapter later --out again");
    for run in ["later", "eval", "again"] {
        assert_eq!(scratch.lines(&format!("{run}/predictions.jsonl")).len(), 15, "{run}");
        assert_eq!(scratch.json(&format!("{run}/report.json"))["left_out"]["on_trained_passages"], 15);
    }
    scratch.assert_refused("eval --adapter later --test towns.jsonl", &["every test question"]);
}

#[test]
fn a_file_of_only_answerable_questions_borrows_near_misses() {
    let scratch = Scratch::default();
    let record = |at: usize| json!({"question": format!("When did mill m{at} open?"), "answer": (1800 + at).to_string(), "context": format!("Mill m{at} opened in {}.", 1800 + at)});
    scratch.write_lines("mills.jsonl", &(0..10).map(record).collect::<Vec<_>>());
    let read = "read tiny.toml --read mills.jsonl --out run --set reading.borrowed";
    scratch.assert_refused(&format!("{read}=0"), &["never to abstain", "reading.borrowed"]);
    let notes = scratch.notes(&format!("{read}=1"));
    assert!(notes.contains("20 questions on 10 passages, of which 10 are unanswerable"), "{notes}");
}

#[test]
fn an_adapter_that_cannot_be_gone_on_from_is_refused_and_kept() {
    let scratch = with_towns();
    scratch.era("run tiny.toml --out run");
    let before = scratch.contents("run");
    let from = "run tiny.toml --from run --set data.repeat_passages=true";
    scratch.assert_refused(&format!("{from} --out run"), &["would replace", "--out"]);
    scratch.assert_refused(&format!("{from} --out other --set lora.rank=3"), &["lora.rank=8"]);
    scratch.assert_refused(
        &format!("{from} --out other --model {}", fixture("qwen3").display()),
        &["another model"],
    );
    scratch.assert_refused("run tiny.toml --from run --out other", &["data.repeat_passages"]);
    scratch.assert_refused("run tiny.toml --from nowhere --out other", &["--from", "nowhere"]);
    scratch.assert_refused("read tiny.toml --out other", &["--read"]);
    scratch.assert_refused("study tiny.toml --from run --out other", &["from the backbone"]);
    assert!(scratch.contents("run") == before && !scratch.path("other").exists());

    // Reading moves the states that the `param` head read, so it is not passed on.
    scratch.era("read tiny.toml --from run --read towns.jsonl --out other");
    assert_eq!(
        parse_lines(&scratch.era("ask --adapter other/reading Why? --json"))[0]["param"]["uncertainty"],
        1.0
    );
}

#[test]
fn a_new_adapter_sees_line_breaks_and_one_of_version_1_does_not() {
    let scratch = Scratch::default();
    scratch.era("run tiny.toml --out new");
    let (old, llama) = (fixture("stored/1/run"), fixture("llama"));
    let evidence = |adapter: &str, text: &str| {
        let command =
            format!("ask|Why?|--json|--adapter|{adapter}|--model|{}|--context|{text}", llama.display());
        parse_lines(&scratch.era(&command))[0]["rag"].clone()
    };
    for (adapter, sees_them) in [("new", true), (old.to_str().unwrap(), false)] {
        assert_eq!(evidence(adapter, "a 1\nb 2") != evidence(adapter, "a 1 b 2"), sees_them, "{adapter}");
    }
}

#[test]
fn a_guided_adapter_answers_just_when_its_head_does_and_only_quotes() {
    let scratch = Scratch::default();
    scratch.write_lines("towns.jsonl", &towns(0..300));
    scratch.write_lines("others.jsonl", &towns(300..305));
    let read = "read tiny.toml --read towns.jsonl --set reading.questions_per_step=3 --set reading.learning_rate=3e-3";
    scratch.era(&format!("{read} --out run --set prompt.decoding=guided"));
    let said = parse_lines(&scratch.era("ask --adapter run/reading --data others.jsonl --json"));
    assert!(
        said.iter().any(|one| one["answer"].is_null()) && said.iter().any(|one| one["answer"].is_string())
    );
    for one in said {
        let assessment: shared::Assessment = serde_json::from_value(one).unwrap();
        assert_eq!(assessment.answer.is_some(), shared::decision::is_supported(&assessment.rag));
        assert!(assessment.cut || assessment.answer == assessment.context_answer, "{assessment:?}");
    }
}

#[test]
fn a_mix_keeps_up_reading_with_passages_that_are_new_to_the_adapter() {
    let scratch = with_towns();
    scratch.era("read tiny.toml --read towns.jsonl --out run --set reading.questions=36");
    let mix = parse_lines(
        &scratch
            .era("mix tiny.toml --short built-in:train --read towns.jsonl --from run/reading --records 100"),
    );
    let read: Vec<&Value> = mix.iter().filter(|record| record["kind"] == "reading").collect();
    assert_eq!([read.len(), read.iter().filter(|record| record["unanswerable"] == true).count()], [16, 8]);
}
