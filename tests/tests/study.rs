//! `era study` on a tiny model.

use std::{fs, process::Stdio, thread, time::Duration};

use serde_json::{Value, json};
use tests::command::{Scratch, copy_files, question};

fn method<'a>(set: &'a Value, name: &str) -> &'a Value {
    set["methods"].as_array().unwrap().iter().find(|method| method["name"] == name).unwrap()
}

#[test]
fn a_study_has_every_row_on_every_set_and_escapes_what_users_wrote() {
    let scratch = Scratch::default();
    let hostile = |number| {
        let mut record = question(number);
        record["question"] = json!(format!("<script>alert({number})</script>"));
        record
    };
    scratch.write_lines("news_&.jsonl", &(100..106).map(hostile).collect::<Vec<_>>());
    let study = "study tiny.toml --out study --set study.shifted_test=news_&.jsonl --set train.epochs=3 --set study.list_errors=true";
    assert!(
        scratch
            .notes(&format!("{study} --estimate"))
            .contains("18 of 18 rows are left, which will take about")
    );
    scratch.era(&format!("{study} --rows backbone"));
    let perfect = |record: &Value| json!({"question": record["question"], "answer": record["ctxs"].to_string().contains("1931").then_some("1931")});
    scratch.write_lines(
        "mine.jsonl",
        &scratch.lines("study/test-questions.jsonl").iter().rev().map(perfect).collect::<Vec<_>>(),
    );
    scratch.era(&format!("{study} --seeds 2 --set study.repeated=era,dta --add <b>100%_\\x=mine.jsonl"));

    let report = scratch.json("study/report.json");
    for (set, questions) in [(&report, 8), (&report["other_sets"][0], 6), (&report["other_sets"][1], 14)] {
        let (era, mine) = (method(set, "ERA"), method(set, "<b>100%_\\x"));
        assert_eq!(
            (set["methods"].as_array().unwrap().len(), &mine["counts"]["questions"]),
            (19, &json!(questions))
        );
        assert_eq!(mine["overall_f1"], 1.0);
        assert_eq!(mine["auroc"], json!({}), "it states no confidence");
        assert_eq!(mine["difference"]["overall_f1"], 1.0 - era["overall_f1"].as_f64().unwrap());
        let minus_era = |name: &str, key: &str| method(set, name)["other_differences"][key]["value"].as_f64();
        assert_eq!(minus_era("<b>100%_\\x", "answer_f1"), Some(1.0 - era["answer_f1"].as_f64().unwrap()));
        let top = |method: &Value| method["heads"]["mean_top_probability"].as_f64().unwrap();
        let gap = top(method(set, "DTA")) - top(era);
        assert!((minus_era("DTA", "mean_top_probability").unwrap() - gap).abs() < 1e-12);
        assert_eq!(minus_era("DTA", "divergence_rise"), None, "it has one head");
        assert!(era["seed_overall_f1"][1].is_f64() && method(set, "SFT")["seed_overall_f1"][1].is_null());
        assert!(
            era["heads"]["divergence"][0].is_f64() && method(set, "DTA")["heads"]["divergence"][0].is_null()
        );
    }
    let mut curves: Vec<String> =
        report["loss"].as_array().unwrap().iter().map(|loss| loss["by_step"].to_string()).collect();
    curves.sort();
    curves.dedup();
    assert_eq!(curves.len(), 8, "each trained row has a loss of its own");

    let [page, latex, markdown] =
        ["html", "tex", "md"].map(|kind| scratch.read(&format!("study/report.{kind}")));
    assert!(
        page.contains("&lt;script&gt;alert(")
            && !["<script", "<b>", "src=", "href="].iter().any(|tag| page.contains(tag))
    );
    assert!(
        latex.contains(r"$<$b$>$100\%\_\textbackslash{}x") && latex.contains(r"news\_\&") && latex.is_ascii()
    );
    assert!(markdown.contains(r"\<b\>100%\_\\x"));
    scratch.era(&format!("{study} --set study.list_errors=false"));
    let one_seed = scratch.json("study/report.json");
    for set in ["", "/other_sets/0", "/other_sets/1"] {
        let rise = |name: &str| {
            let divergence = &method(one_seed.pointer(set).unwrap(), name)["heads"]["divergence"];
            divergence[1].as_f64().unwrap() - divergence[0].as_f64().unwrap()
        };
        let differences = &method(report.pointer(set).unwrap(), "CE only")["other_differences"];
        let gap = differences["divergence_rise"]["value"].as_f64().unwrap();
        assert!((gap - rise("CE only") + rise("ERA")).abs() < 1e-12, "an ablation meets only its own seed");
    }
    assert!(
        ["html", "json"].iter().all(|kind| !scratch.read(&format!("study/report.{kind}")).contains("alert("))
    );
}

#[test]
fn a_studys_era_is_the_adapter_and_the_score_of_a_run() {
    let scratch = Scratch::default();
    scratch.era("run tiny.toml --out run --set train.epochs=6");
    scratch.era("study tiny.toml --out study --set train.epochs=6 --rows era,tuned");
    let [run, study] = ["run", "study"].map(|folder| scratch.json(&format!("{folder}/report.json")));
    for (theirs, ours) in [("ERA", "ERA"), ("backbone", "Backbone, tuned")] {
        for key in ["counts", "answer_f1", "overall_f1", "interval"] {
            assert_eq!(method(&run, theirs)[key], method(&study, ours)[key], "{ours}: {key}");
        }
    }
    scratch.assert_refused("study tiny.toml --out run", &["holds a run"]);
    scratch.assert_refused("study tiny.toml --rows era,dat", &["\"dat\"", "dta"]);
    scratch.assert_refused("study tiny.toml --sweep pairs.idk_ratio=0.5,7", &["pairs.idk_ratio is 7"]);
    scratch.write_lines(
        "few.jsonl",
        &[json!({"id": scratch.lines("study/test-questions.jsonl")[0]["id"], "answer": null})],
    );
    scratch.assert_refused("study tiny.toml --add Few=few.jsonl", &["has no answer to"]);
}

#[test]
fn sweeps_and_tuning_resume_after_a_kill_and_their_rows_move() {
    let scratch = Scratch::default();
    let study = "study tiny.toml --rows era,dta,icl --set study.tuning=train.learning_rate=0,1e-2 --set train.epochs=12 \
                 --set data.held_out=0.25 --sweep pairs.idk_ratio=0.4,1 --sweep data.train_questions=16 --out";
    scratch.era(&format!("{study} unbroken"));
    let report = scratch.json("unbroken/report.json");
    let chosen: Vec<&Value> =
        report["tuning"].as_array().unwrap().iter().map(|trial| &trial["chosen"]).collect();
    assert_eq!(chosen, [false, true, false, true], "a rate of 0 learns nothing");
    let points = &report["sweeps"][0]["points"];
    assert_eq!(points[0]["sets"][0]["overall_f1"], method(&report, "ERA")["overall_f1"]);
    assert!(points[1]["sets"][0]["abstain_recall"] == 1.0 && points[1]["sets"][0]["answer_recall"] == 0.0);
    assert_eq!(
        scratch.contents("unbroken/rows").len(),
        4 + 1 + 2 + 2,
        "tuning, ICL, new points, and two sets of labels"
    );

    let mut child = scratch.command(&format!("{study} killed")).stderr(Stdio::null()).spawn().unwrap();
    while fs::read_dir(scratch.path("killed/runs")).map_or(0, Iterator::count) < 3 {
        assert!(child.try_wait().unwrap().is_none());
        thread::sleep(Duration::from_millis(5));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(!scratch.notes(&format!("{study} killed")).contains("Row: ERA, train.learning_rate=0"));
    assert!(scratch.contents("killed/rows") == scratch.contents("unbroken/rows"));

    copy_files(&scratch.path("unbroken/rows"), &scratch.path("moved/rows"));
    fs::rename(scratch.path("questions.jsonl"), scratch.path("renamed.jsonl")).unwrap();
    assert!(!scratch.notes(&format!("{study} moved --train renamed.jsonl")).contains("Row:"));
    assert_eq!(scratch.json("moved/report.json")["methods"], report["methods"]);
}
