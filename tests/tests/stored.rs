//! Work that an earlier release stored. `fixtures/stored/N` was written at format version N, and never changes.

use std::fs;

use model::bundle::{Entry, Manifest};
use serde_json::Value;
use tests::{
    assert_within,
    command::{Scratch, copy_files, parse_lines},
    fixture,
};

const VERSIONS: [u32; 2] = [1, 2];

fn stored(version: u32) -> Scratch {
    let scratch = Scratch::default();
    copy_files(&fixture(&format!("stored/{version}")), &scratch.path(""));
    copy_files(&fixture("llama"), &scratch.path("llama"));
    scratch
}

fn evidence(assessments: impl IntoIterator<Item = Value>) -> Vec<f32> {
    let both = |one: Value| {
        ["rag", "param"]
            .map(|head| serde_json::from_value::<Vec<f32>>(one[head]["alpha"].clone()).unwrap())
            .concat()
    };
    assessments.into_iter().flat_map(both).collect()
}

#[test]
fn a_run_folder_opens_with_nothing_to_train_and_the_same_results() {
    for version in VERSIONS {
        let scratch = stored(version);
        let predicted =
            || evidence(scratch.lines("run/predictions.jsonl").iter().map(|line| line["assessment"].clone()));
        let (then, adapter) = (predicted(), scratch.contents("run/adapter"));
        scratch.era("eval --out run");
        assert_within(1e-3, &predicted(), &then, "α");
        assert!(scratch.contents("run/adapter") == adapter);
        assert!(scratch.notes("train --out run").contains("already trained"));
    }
}

#[test]
fn a_run_of_version_1_keeps_the_defaults_that_it_was_made_with() {
    let scratch = stored(1);
    let made = ["run/labelled.jsonl", "run/pairs.jsonl"].map(|name| scratch.lines(name));
    assert!(scratch.notes("run tiny.toml --out run").contains("already trained"));
    assert_eq!(["run/labelled.jsonl", "run/pairs.jsonl"].map(|name| scratch.lines(name)), made);
    let recipe = &scratch.json("run/report.json")["recipe"];
    assert_eq!(
        [&recipe["compute"], &recipe["data"]["split"], &recipe["matching"]["answers"]],
        ["f32", "questions", "exact"]
    );
}

#[test]
fn an_adapter_and_a_bundle_give_the_answers_that_they_gave() {
    for version in VERSIONS {
        let scratch = stored(version);
        let manifest = Manifest::parse(scratch.read("bundle/manifest.json").as_bytes()).unwrap();
        for entry in manifest.entries() {
            assert_eq!(
                Entry::of(&entry.name, &fs::read(scratch.path("bundle").join(&entry.name)).unwrap()),
                *entry
            );
        }
        for adapter in ["run/adapter", "bundle"] {
            let said = parse_lines(
                &scratch.era(&format!("ask --adapter {adapter} --data questions.jsonl --json --compute f32")),
            );
            assert_within(1e-3, &evidence(said), &evidence(scratch.lines("assessments.jsonl")), adapter);
        }
    }
}

#[test]
fn a_newer_version_is_refused_and_left_as_it_is() {
    for (file, command) in [
        ("run/run.json", "run tiny.toml --out run"),
        ("run/run.json", "pairs --out run"),
        ("run/adapter/era.json", "ask --adapter run --question Why?"),
        ("run/adapter/era.json", "train --out run"),
        ("bundle/manifest.json", "export --adapter run --out bundle"),
    ] {
        let scratch = stored(1);
        scratch.write(file, r#"{"format_version": 999}"#);
        let before = ["run", "bundle"].map(|folder| scratch.contents(folder));
        scratch.assert_refused(command, &["version 999", "Update ERA"]);
        assert!(["run", "bundle"].map(|folder| scratch.contents(folder)) == before, "{command}");
    }
}

#[test]
fn a_cut_or_corrupt_adapter_is_named() {
    for name in ["adapter_model.safetensors", "heads.safetensors", "era.json"] {
        let (scratch, file) = (stored(1), format!("run/adapter/{name}"));
        let whole = fs::read(scratch.path(&file)).unwrap();
        let (first, rest) = whole.split_at(whole.len() - 4);
        for damaged in [first.to_vec(), [first, &[!rest[0]], &rest[1..]].concat()] {
            scratch.write(&file, damaged);
            scratch.assert_refused("ask --adapter run --question Why?", &[name, "damaged"]);
        }
    }
}

#[test]
fn a_study_of_version_1_keeps_its_adapters_its_scores_and_its_report() {
    let scratch = stored(1);
    copy_files(&fixture("study-at-8cd5498"), &scratch.path(""));
    let (then, runs) = (scratch.json("study/report.json"), scratch.contents("study/runs"));
    scratch.era("study tiny.toml --out study --rows backbone,era,dta");
    assert!(scratch.contents("study/runs") == runs, "nothing is trained again");
    let now = scratch.json("study/report.json");
    for (method, key) in (0..3).flat_map(|method| ["name", "counts", "overall_f1"].map(|key| (method, key))) {
        assert_eq!(now["methods"][method][key], then["methods"][method][key]);
    }
    assert_eq!(scratch.json("study/previous/1-report.json"), then);
}
