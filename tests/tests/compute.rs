//! `--compute`: the tuned paths beside f32.

use serde_json::Value;
use tests::{
    assert_within,
    command::{Scratch, parse_lines},
};

const NF4: &str = "--set quantisation.blocks=nf4 --set quantisation.embedding=nf4";

#[test]
fn a_run_records_its_arithmetic_and_reuses_nothing_of_the_other() {
    let scratch = Scratch::default();
    let paths = |compute: &str| {
        let notes = scratch.notes(&format!("run tiny.toml --out run {NF4} --compute {compute}"));
        assert!(notes.contains("Probing memory") && !notes.contains("already trained"), "{notes}");
        let report = scratch.json("run/report.json");
        assert_eq!(report["recipe"]["compute"], compute);
        ["trained_in", "answered_in"].map(|key| report[key].as_str().unwrap().to_owned())
    };
    assert!(paths("f32").iter().all(|path| path.starts_with("f32")));
    let [trained_in, answered_in] = paths("auto");
    assert!(answered_in.starts_with("int8"), "{answered_in}");
    let doctor = scratch.command("doctor").env("HF_HUB_OFFLINE", "1").output().unwrap().stdout;
    assert!([trained_in, answered_in].iter().all(|path| String::from_utf8_lossy(&doctor).contains(path)));
}

#[test]
fn the_shipped_model_answers_alike_in_int8_whatever_the_threads() {
    let scratch = Scratch::default();
    let ask = |compute: &str, threads: &str| {
        let output = scratch
            .command(&format!("ask --data built-in:everyday --json --compute {compute}"))
            .env("RAYON_NUM_THREADS", threads)
            .output();
        parse_lines(&tests::command::stdout(output.unwrap()))
    };
    let (exact, fast) = (ask("f32", "2"), ask("auto", "2"));
    assert!(ask("auto", "3") == fast && fast != exact);
    let supported = |said: &[Value]| -> Vec<f32> {
        said.iter()
            .map(|one| [0, 2].map(|class| one["rag"]["belief"][class].as_f64().unwrap() as f32).iter().sum())
            .collect()
    };
    assert_within(0.03, &supported(&fast), &supported(&exact), "Supported");
    assert!(fast.iter().zip(&exact).filter(|(fast, exact)| fast["answer"] != exact["answer"]).count() <= 1);
}
