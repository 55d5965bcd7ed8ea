//! Kills, a full disk and a second process: the rerun ends as an unbroken run does.
#![cfg(unix)]

use std::{
    fs,
    process::{Child, Command, Stdio},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use tests::command::{Scratch, assert_failure, files_under, question};

const RUN: &str = "run tiny.toml --set pairs.count=120 --set train.epochs=2 --set train.refit_pairs=40 --out";

/// With an unbroken run in `unbroken`.
fn finished() -> Scratch {
    let scratch = Scratch::default();
    scratch.write_lines("questions.jsonl", &(0..400).map(question).collect::<Vec<_>>());
    scratch.era(&format!("{RUN} unbroken"));
    scratch
}

fn start(scratch: &Scratch, folder: &str) -> Child {
    scratch.command(&format!("{RUN} {folder}")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

fn wait_for(scratch: &Scratch, child: &mut Child, file: &str, lines: usize) {
    while fs::read_to_string(scratch.path(file)).map_or(0, |text| text.lines().count()) < lines {
        assert!(child.try_wait().unwrap().is_none(), "the run ended before {file} had {lines} lines");
        thread::sleep(Duration::from_millis(1));
    }
}

fn signal(child: &Child, name: &str) {
    assert!(
        Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status().unwrap().success()
    );
}

#[track_caller]
fn assert_rerun_is_whole(scratch: &Scratch, folder: &str) {
    scratch.era(&format!("{RUN} {folder}"));
    assert!(scratch.contents(folder) == scratch.contents("unbroken"), "{folder}");
}

/// Each kill has a run of its own, and a moment in its own part of the run's length.
fn assert_survives_kills(kills: u32) {
    let (scratch, mut rng) = (finished(), ChaCha8Rng::seed_from_u64(8));
    let started = Instant::now();
    scratch.era(&format!("{RUN} timed"));
    let mut length = started.elapsed();
    for kill in 0..kills {
        let (share, folder) =
            ((f64::from(kill) + rng.random::<f64>()) / f64::from(kills), format!("killed-{kill}"));
        loop {
            let mut child = start(&scratch, &folder);
            thread::sleep(length.mul_f64(share));
            child.kill().unwrap();
            if !child.wait().unwrap().success() {
                break;
            }
            // The machine has become faster, and the run ended first.
            length = length.mul_f64(0.9);
            fs::remove_dir_all(scratch.path(&folder)).unwrap();
        }
        let stages = ["work/assessments.jsonl", "work/states.jsonl", "train-log.jsonl", "work/samples.jsonl"];
        println!(
            "at {share:.2}, after {:?}",
            stages.iter().find(|name| scratch.path(&folder).join(name).exists())
        );
        assert_rerun_is_whole(&scratch, &folder);
    }
}

#[test]
fn three_kills() {
    assert_survives_kills(3);
}

#[test]
#[ignore = "run by `cargo xtask soak`"]
fn soak_twenty_kills() {
    assert_survives_kills(20);
}

#[test]
fn one_run_killed_in_every_stage_and_stopped_by_ctrl_c() {
    // A background job starts with SIGINT ignored, and children inherit that. They do not inherit a handler.
    signal_hook::flag::register_conditional_default(signal_hook::consts::SIGINT, Arc::new(true.into()))
        .unwrap();
    let scratch = finished();
    // Labelling, the first epoch, the second, and evaluation.
    for (file, lines, name) in [
        ("work/samples.jsonl", 64, "KILL"),
        ("train-log.jsonl", 10, "INT"),
        ("train-log.jsonl", 40, "KILL"),
        ("adapter/era.json", 1, "KILL"),
    ] {
        let mut child = start(&scratch, "killed");
        wait_for(&scratch, &mut child, &format!("killed/{file}"), lines);
        signal(&child, name);
        assert!(!child.wait().unwrap().success());
        assert!(file != "train-log.jsonl" || checkpoint(&scratch, "killed").is_some());
    }
    assert_rerun_is_whole(&scratch, "killed");
}

fn checkpoint(scratch: &Scratch, folder: &str) -> Option<std::path::PathBuf> {
    files_under(&scratch.path(folder).join("work"))
        .into_iter()
        .find(|path| path.extension().is_some_and(|end| end == "safetensors"))
}

/// A limit on each file's size fails a write half done, as a full disk does.
#[test]
fn a_full_disk() {
    let scratch = finished();
    for blocks in [4, 60, 150] {
        let output = scratch.after(&format!("trap '' XFSZ; ulimit -f {blocks};"), &format!("{RUN} full"));
        assert_failure(&output, 1, &["cannot write full/", "free space"]);
    }
    assert_rerun_is_whole(&scratch, "full");
}

#[test]
fn a_second_run_is_refused_and_a_damaged_checkpoint_is_named() {
    let scratch = finished();
    let mut child = start(&scratch, "run");
    wait_for(&scratch, &mut child, "run/train-log.jsonl", 5);
    signal(&child, "STOP");
    let second = scratch.command(&format!("{RUN} run")).output().unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_failure(&second, 2, &["another run is using run"]);

    let path = checkpoint(&scratch, "run").unwrap();
    let whole = fs::read(&path).unwrap();
    let (first, rest) = whole.split_at(whole.len() / 2);
    for damaged in [first.to_vec(), [first, &[!rest[0]], &rest[1..]].concat()] {
        fs::write(&path, damaged).unwrap();
        scratch.assert_refused(&format!("{RUN} run"), &["checkpoint", "damaged", "Delete it"]);
    }
    fs::remove_file(path).unwrap();
    assert_rerun_is_whole(&scratch, "run");
}

#[test]
fn changed_questions_reuse_nothing_stale() {
    let scratch = Scratch::default();
    scratch.era("run tiny.toml --out run");
    scratch
        .write("questions.jsonl", scratch.read("questions.jsonl").replace("Nobody goes there", "It is shut"));
    ["run", "fresh"].iter().for_each(|folder| drop(scratch.era(&format!("run tiny.toml --out {folder}"))));
    let mut again = scratch.contents("run");
    again.retain(|path, _| !path.starts_with("previous"));
    assert!(again == scratch.contents("fresh") && scratch.path("run/previous/1/adapter").exists());
}
