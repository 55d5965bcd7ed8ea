//! A report describes the adapter that it scored, on questions that it has not seen, and loses nothing.

use serde_json::{Value, json};
use tests::{
    command::{Scratch, files_under, parse_lines, question},
    fixture,
};

fn finished() -> Scratch {
    let scratch = Scratch::default();
    scratch.era("run tiny.toml --out run");
    scratch.write_lines("other.jsonl", &(100..120).map(question).collect::<Vec<_>>());
    scratch
}

fn ids(scratch: &Scratch, file: &str) -> Vec<Value> {
    scratch.lines(file).iter().map(|line| line["id"].clone()).collect()
}

#[test]
fn training_questions_are_left_out_of_the_scores_and_counted() {
    let scratch = Scratch::default();
    scratch.write_lines("test.jsonl", &(35..45).map(question).collect::<Vec<_>>());
    assert!(scratch.era("run tiny.toml --test test.jsonl --out run").contains("5 of them are left out"));
    assert_eq!(ids(&scratch, "run/predictions.jsonl"), ["q40", "q41", "q42", "q43", "q44"]);
    assert_eq!(scratch.json("run/report.json")["left_out"]["also_in_training"], 5);
    scratch.assert_refused("run tiny.toml --test questions.jsonl --out same", &["every test question"]);

    let scratch = finished();
    scratch.era("eval --adapter run --test questions.jsonl --out again");
    let trained = ids(&scratch, "run/labelled.jsonl");
    assert!(ids(&scratch, "again/predictions.jsonl").iter().all(|id| !trained.contains(id)));
}

#[test]
fn a_later_run_that_has_not_trained_changes_no_report() {
    for later in ["label --out run --set data.split_seed=1", "pairs --out run --set pairs.idk_ratio=0.6"] {
        let scratch = finished();
        let report = scratch.read("run/report.json");
        scratch.era(later);
        scratch.era("eval --out run");
        assert_eq!(scratch.read("run/report.json"), report, "{later}");
    }
}

#[test]
fn weights_that_overflow_replace_no_adapter() {
    let scratch = finished();
    let (adapter, report) = (scratch.contents("run/adapter"), scratch.read("run/report.json"));
    let wild =
        "--set train.learning_rate=1 --set train.weight_decay=10 --set train.epochs=2 --set lora.storage=f16";
    let output = scratch.command(&format!("train --out run {wild} --set lora.alpha=0.001")).output().unwrap();
    tests::command::assert_failure(&output, 2, &["not finite", "train.learning_rate"]);
    scratch.era("eval --out run");
    assert!(scratch.contents("run/adapter") == adapter && scratch.read("run/report.json") == report);
}

#[test]
fn with_no_training_file_the_backbone_is_tuned_on_unscored_test_questions() {
    let scratch = finished();
    tests::command::copy_files(&scratch.path("run/adapter"), &scratch.path("stray"));
    scratch.era("eval --adapter stray --test other.jsonl --out eval");
    let report = scratch.json("eval/report.json");
    assert_eq!(report["backbone_tuning"]["tuned_on"], "other.jsonl");
    assert_eq!(
        [&report["backbone_tuning"]["held_out_questions"], &report["methods"][1]["counts"]["questions"]],
        [4, 16]
    );
    assert!(report["recipe"]["train"].is_null(), "how it was trained is not known");
}

#[test]
fn one_positive_is_too_few_and_other_wordings_abstain() {
    let scratch = finished();
    scratch.write_lines("few.jsonl", &[100, 101, 103, 105, 107, 109, 111].map(question));
    assert!(
        scratch
            .era("eval --adapter run --test few.jsonl --out few")
            .contains("Noisy\n  Too few to tell: 1 against 6")
    );
    let signal = &scratch.json("few/report.json")["signals"][0];
    assert!(signal["value"].is_null() && signal["interval"].is_null());

    let said = |quadrant, answer| json!({"quadrant": quadrant, "answers": ["Oslo"], "answer": answer});
    scratch.write_lines(
        "said.jsonl",
        &[said("UG", "Oslo"), said("UN", "I do not know."), said("UN", "Unanswerable")],
    );
    assert_eq!(parse_lines(&scratch.era("score said.jsonl --json"))[0]["overall_f1"], 1.0);
    assert!(scratch.notes("score said.jsonl").contains("1 × \"i do not know\", 1 × \"unanswerable\""));
}

#[test]
fn a_dta_adapter_has_its_own_name_and_no_conflict() {
    let scratch = Scratch::default();
    scratch.era("run tiny.toml --out run --set loss.heads=softmax --set loss.param_head=false --set train.refit_pairs=20");
    assert_eq!(scratch.json("run/report.json")["methods"][1]["name"], "DTA");
    assert!(!scratch.era("ask --adapter run Why?").contains("conflict"));
    let assessment = &parse_lines(&scratch.era("ask --adapter run Why? --json"))[0];
    assert_eq!([&assessment["kappa"], &assessment["weight"]], [0.0, 1.0]);
}

#[test]
fn an_adapters_options_are_honoured_or_refused() {
    let scratch = finished();
    let config = scratch.json("run/adapter/adapter_config.json");
    let with = |changes: Value| {
        let mut changed = config.clone();
        changed.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        scratch.write("run/adapter/adapter_config.json", changed.to_string());
    };
    let alpha = |changes: Value| {
        with(changes);
        let said = parse_lines(&scratch.era("ask --adapter run Why? --json --compute f32"));
        serde_json::from_value::<Vec<f32>>(said[0]["rag"]["alpha"].clone()).unwrap()
    };
    let stabilised = alpha(json!({"use_rslora": true}));
    tests::assert_within(1e-4, &stabilised, &alpha(json!({"lora_alpha": 16.0 * 8f64.sqrt()})), "α");
    assert_ne!(stabilised, alpha(json!({})));
    with(json!({"use_dora": true}));
    scratch.assert_refused("ask --adapter run Why?", &["use_dora"]);
}

#[test]
fn no_input_is_overwritten() {
    let scratch = Scratch::default();
    let recipe = scratch.read("tiny.toml").replace("questions.jsonl", "../questions.jsonl");
    scratch.write("u/recipe.toml", &recipe);
    scratch.write_lines("u/predictions.jsonl", &(100..104).map(question).collect::<Vec<_>>());
    let given = scratch.contents("u");
    scratch.assert_refused("run u/recipe.toml --out u --set seed=2", &["its own input", "seed"]);
    scratch.assert_refused("run tiny.toml --test u/predictions.jsonl --out u", &["its own input"]);
    assert!(scratch.contents("u") == given);

    scratch.era("run tiny.toml --out u --set seed=2");
    let kept = scratch.contents("u");
    assert!(given.values().all(|bytes| kept.values().any(|copy| copy == bytes)));
}

#[test]
fn a_second_evaluation_keeps_the_first() {
    let scratch = finished();
    let own = scratch.contents("run");
    scratch.era("eval --out run --test other.jsonl");
    assert_eq!(scratch.lines("run/evaluations/other/predictions.jsonl").len(), 20);
    assert!(own.iter().all(|(name, bytes)| scratch.contents("run")[name] == *bytes));
    scratch.era("eval --out run --set data.test_questions=3");
    assert!(scratch.contents("run/evaluations/earlier-1").iter().all(|(name, bytes)| own[name] == *bytes));
}

#[test]
fn an_estimate_writes_nothing_and_knows_its_folders_settings() {
    let scratch = Scratch::default();
    scratch.era("study tiny.toml --out study --rows backbone --estimate");
    assert!(!scratch.path("study").exists());
    scratch.era("study tiny.toml --out study --rows backbone");
    let done = scratch.contents("study");
    assert!(scratch.notes("study --out study --estimate").contains("All 1 rows are done"));
    assert!(scratch.contents("study") == done);
    assert!(!scratch.read("study/report.html").contains("When did bridge"));
    std::fs::remove_file(scratch.path("study/recipe.toml")).unwrap();
    scratch.assert_refused("study --out study --estimate", &["does not record its settings"]);
}

#[test]
fn a_bundle_follows_its_run_and_what_is_shared_has_no_path() {
    let scratch = finished();
    scratch.era("export --out run");
    scratch.era("run tiny.toml --out run --set seed=2");
    let weights =
        |folder: &str| std::fs::read(scratch.path(folder).join("adapter_model.safetensors")).unwrap();
    assert!(weights("run/bundle") == weights("run/adapter"));

    scratch.era("study tiny.toml --out study --rows backbone");
    let reports =
        ["run/report.json", "study/report.json", "study/report.html"].map(|name| scratch.path(name));
    for path in files_under(&scratch.path("run/bundle")).into_iter().chain(reports) {
        let text = String::from_utf8_lossy(&std::fs::read(&path).unwrap()).replace("&#x2f;", "/");
        for folder in [scratch.path(""), fixture("")] {
            assert!(
                !text.contains(folder.to_str().unwrap()),
                "{} names {}",
                path.display(),
                folder.display()
            );
        }
    }
}

#[test]
fn control_characters_stay_text() {
    let scratch = Scratch::default();
    let hostile = |number| {
        let mut record = question(number);
        record["question"] = json!(format!("\x1b[2J\u{9b}2J {number}?"));
        record
    };
    scratch.write_lines("questions.jsonl", &(0..40).map(hostile).collect::<Vec<_>>());
    let ask = "ask --adapter run --data questions.jsonl";
    for command in [
        "run tiny.toml --out run",
        ask,
        &format!("{ask} --json"),
        "inspect questions.jsonl --json",
        "inspect \x1b[2J",
    ] {
        let output = scratch.command(command).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(!printed.contains(['\x1b', '\u{9b}']), "{command}: {printed:?}");
    }
    assert_eq!(
        parse_lines(&scratch.era("inspect questions.jsonl --json"))[0]["question"],
        hostile(0)["question"]
    );
}
