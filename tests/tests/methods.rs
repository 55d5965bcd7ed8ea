//! A researcher's own method: as a variant, as a weight in the pairs, or as a model that another tool trained.

use std::{collections::BTreeMap, fs};

use parquet::file::reader::SerializedFileReader;
use safetensors::SafeTensors;
use serde_json::{Value, json};
use shared::metrics::{Metrics, Outcome};
use tests::command::{Scratch, copy_files, question};

fn method<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["methods"].as_array().unwrap().iter().find(|method| method["name"] == name).unwrap()
}

/// The adapter of `run`, as PEFT would have saved it, with only the matrices that `keeps` names.
fn as_plain_peft(scratch: &Scratch, run: &str, folder: &str, keeps: &str) {
    let weights = fs::read(scratch.path(&format!("{run}/adapter/adapter_model.safetensors"))).unwrap();
    let kept = SafeTensors::deserialize(&weights)
        .unwrap()
        .tensors()
        .into_iter()
        .filter(|(name, _)| name.contains(keeps));
    scratch
        .write(&format!("{folder}/adapter_model.safetensors"), safetensors::serialize(kept, None).unwrap());
    scratch.write(
        &format!("{folder}/adapter_config.json"),
        scratch.read(&format!("{run}/adapter/adapter_config.json")),
    );
}

fn answers(scratch: &Scratch, folder: &str) -> Vec<Value> {
    scratch.lines(&format!("{folder}/predictions.jsonl")).iter().map(|line| line["answer"].clone()).collect()
}

#[test]
fn a_variant_a_peft_adapter_and_predictions_stand_in_one_table_which_parquet_reproduces() {
    let scratch = Scratch::default();
    let mut records: Vec<Value> = (100..120).map(question).collect();
    (records[0]["answers"], records[0]["context_answer"]) = (json!(["1850"]), json!("1931"));
    scratch.write_lines("test.jsonl", &records);
    let variant = "data.test = 'test.jsonl'\n[[study.variants]]\nname = '=Mine λ'\nloss.conflict = 'jousselme'\nloss.gamma = 4\n";
    scratch.write("mine.toml", scratch.read("tiny.toml").replace("epochs = 1", "epochs = 5") + variant);
    scratch.era("run mine.toml --out run");
    as_plain_peft(&scratch, "run", "peft", "");
    for (file, answer) in [("all.jsonl", json!("1931")), ("none.jsonl", Value::Null)] {
        scratch.write_lines(
            file,
            &records.iter().map(|record| json!({"id": record["id"], "answer": answer})).collect::<Vec<_>>(),
        );
    }
    scratch.era(
        "study mine.toml --out study --rows era,dta,mine-λ --seeds 2 --sweep loss.gamma=1,4 --add PEFT=peft --add Run=run \
         --add File=all.jsonl --add File=none.jsonl",
    );
    let report = scratch.json("study/report.json");
    let seeds = |name| method(&report, name)["seed_overall_f1"].as_array().unwrap().clone();
    assert_eq!(["ERA", "DTA", "=Mine λ", "PEFT", "File"].map(|name| seeds(name).len()), [2, 2, 2, 1, 2]);
    assert_eq!([&seeds("PEFT")[0], &seeds("Run")[0]], [&seeds("ERA")[0]; 2]);
    assert!(method(&report, "PEFT")["heads"].is_null() && method(&report, "Run")["heads"].is_object());
    assert!(method(&report, "=Mine λ")["difference"]["interval"].is_array());
    assert_eq!(report["scored_by_a_lie"], 1);
    let points = [0, 1].map(|at| &report["sweeps"][0]["points"][at]["sets"][0]);
    assert_eq!(points[0]["difference"], json!({"overall_f1": 0.0, "interval": [0.0, 0.0]}), "γ = 1 is ERA");
    assert!(points[1]["seed_overall_f1"][1].is_f64() && points[1]["difference"]["interval"].is_array());
    assert_eq!(fs::read_dir(scratch.path("study/runs")).unwrap().count(), 8);

    let mut outcomes: BTreeMap<String, Vec<Outcome>> = BTreeMap::new();
    for line in SerializedFileReader::try_from(scratch.path("study/answers.parquet").as_path()).unwrap() {
        let line = line.unwrap().to_json_value();
        let [quadrant, response] = ["quadrant", "verdict"].map(|name| line[name].clone());
        let outcome = Outcome {
            quadrant: serde_json::from_value(quadrant).unwrap(),
            response: serde_json::from_value(response).unwrap(),
        };
        let name = line["method"].as_str().unwrap();
        assert_eq!(line["kappa"].is_f64(), !["DTA", "PEFT", "File"].contains(&name), "{line}");
        outcomes.entry(name.into()).or_default().push(outcome);
    }
    let f1 = |name: &str| json!(Metrics::of(outcomes[name].iter().copied()).overall_f1);
    assert!(
        report["methods"]
            .as_array()
            .unwrap()
            .iter()
            .all(|one| f1(one["name"].as_str().unwrap()) == one["overall_f1"])
    );
    assert_eq!(f1("ERA, loss.gamma=4"), points[1]["overall_f1"]);

    let table = scratch.read("study/tables/test-performance.csv");
    let file: Vec<&str> = table.lines().find(|line| line.starts_with("File")).unwrap().split(',').collect();
    // Its seeds have recalls of 1 and 0.
    assert_eq!((file[1], file[2].parse()), ("0.5", Ok(0.5f64.sqrt())));
    assert!(table.contains("\n'=Mine λ,") && scratch.read("study/report.tex").is_ascii());
    for figure in scratch.read("study/appendix.tex").split("includegraphics{").skip(1) {
        let plot = scratch.read(&format!("study/{}.svg", figure.split('}').next().unwrap()));
        assert!(plot.starts_with("<svg xmlns=") && !plot.contains("class="));
    }
    assert!(scratch.read("study/plots/test-methods.svg").contains(">=Mine λ<"));
    assert_eq!(scratch.json("study/report.json")["made_with"]["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(scratch.lines("study/history.jsonl")[0]["command"][2], "mine.toml");
}

#[test]
fn a_variant_that_cannot_be_a_row_is_refused() {
    let scratch = Scratch::default();
    for (keys, mention) in [
        ("loss.gamma = 2", "no name"),
        ("name = 'dta'", "already"),
        ("name = 'Mine'\nloss.gama = 2", "\"loss.gamma\""),
        ("name = 'Mine'\nfrom = 'shipped'", "no effect"),
        ("name = 'Mine'\nloss.conflict = 'other'", "jousselme"),
        ("name = 'Mine'\ndata.split_seed = 5", "other test questions"),
    ] {
        scratch.write("mine.toml", format!("{}[[study.variants]]\n{keys}", scratch.read("tiny.toml")));
        scratch.assert_refused("study mine.toml --out study", &[mention]);
    }
    scratch.assert_refused("study tiny.toml --out study --add ERA=questions.jsonl", &["own rows"]);
    assert!(!scratch.path("study").exists());
}

#[test]
fn the_conflict_key_and_a_pairs_own_weight_each_set_w_ds() {
    let scratch = Scratch::default();
    let weighed = |number| {
        let mut record = question(number);
        record["Weight"] = json!("12 tonnes");
        record
    };
    scratch.write_lines("questions.jsonl", &(0..40).map(weighed).collect::<Vec<_>>());
    scratch.era("run tiny.toml --out run");
    let mut pairs = scratch.lines("run/pairs.jsonl");
    assert!(pairs[0]["Weight"].is_null());
    let as_stored_earlier = |mut pair: Value| {
        pair["Weight"] = json!("12 tonnes");
        pair
    };
    scratch.write_lines("run/pairs.jsonl", &pairs.iter().cloned().map(as_stored_earlier).collect::<Vec<_>>());
    assert!(
        scratch.notes("train --out run").contains("already trained"),
        "a question's own column is no weight"
    );
    let first_step = |more: &str| {
        scratch.era(&format!("train tiny.toml --out tried --set train.pairs_per_step=100 {more}"));
        scratch.lines("tried/train-log.jsonl")[0]["w_ds"].as_f64().unwrap()
    };
    // Untrained, each head has ln 2 of evidence for each quadrant, so the two agree, and have half of 1 − u on each side.
    let certainty = 2f64.ln() / (1.0 + 2f64.ln());
    let gold = pairs.iter().filter(|pair| pair["quadrant"] == "UG").count() as f64 / pairs.len() as f64;
    pairs.iter_mut().for_each(|pair| pair["closed_book_answer"] = json!("1850"));
    scratch.write_lines("pairs.jsonl", &pairs);
    for (key, conflict) in [("kappa", 0.5), ("jousselme", 0.0), ("contradiction", gold / 4.0)] {
        let weight = first_step(&format!("--pairs pairs.jsonl --set loss.conflict={key}"));
        assert!((weight - 1.0 - conflict * certainty.powi(3)).abs() < 1e-6, "{key}: {weight}");
    }
    for weight in [json!(2.5), json!("3")] {
        pairs.iter_mut().for_each(|pair| pair["weight"] = weight.clone());
        scratch.write_lines("pairs.jsonl", &pairs);
        assert_eq!(first_step("--pairs pairs.jsonl"), weight.as_f64().unwrap_or(3.0));
    }
    pairs[1]["weight"] = json!(-1);
    scratch.write_lines("pairs.jsonl", &pairs);
    scratch.assert_refused("train tiny.toml --out tried --pairs pairs.jsonl", &["line 2", "weight"]);
}

#[test]
fn eval_scores_a_peft_adapter_and_a_checkpoint_on_the_prompts_that_it_writes() {
    let scratch = Scratch::default();
    scratch.era("run tiny.toml --out run --set train.epochs=8");
    as_plain_peft(&scratch, "run", "peft", "");
    as_plain_peft(&scratch, "run", "partial", "v_proj");
    scratch.era("export --adapter run --format merged --out merged");
    for model in ["peft", "merged"] {
        scratch.era(&format!("eval tiny.toml --adapter {model} --out of-{model} --against run"));
        assert_eq!(answers(&scratch, &format!("of-{model}")), answers(&scratch, "run"), "{model}");
        let report = scratch.json(&format!("of-{model}/report.json"));
        assert_eq!(
            report["methods"][0],
            scratch.json("run/report.json")["methods"][0],
            "one backbone labels all"
        );
        assert!(report["signals"] == json!([]) && report["against"]["overall_f1"] == 0.0);
    }
    scratch.era("eval --out run --against of-peft");
    scratch.era("eval tiny.toml --adapter partial --out of-partial");
    assert_ne!(answers(&scratch, "of-partial"), answers(&scratch, "run"));
    scratch.assert_refused("ask Why? --adapter peft", &["plain PEFT"]);
    copy_files(&scratch.path("peft"), &scratch.path("dora"));
    scratch.write(
        "dora/adapter_config.json",
        scratch.read("peft/adapter_config.json").replacen('{', "{\"use_dora\": true,", 1),
    );
    scratch.assert_refused("eval tiny.toml --adapter dora", &["use_dora", "merge_and_unload"]);

    scratch.era("prompts --out run");
    scratch.era("prompts tiny.toml --out study");
    assert!(scratch.contents("run/trl") == scratch.contents("study/trl"));
    let pair =
        scratch.lines("run/trl/train.jsonl").into_iter().find(|pair| pair["quadrant"] == "UG").unwrap();
    let number = &pair["id"].as_str().unwrap()[1..];
    let prompt = format!(
        "Passage: Bridge {number}: It opened in 1931.\nQuestion: When did bridge {number} open?\nAnswer:"
    );
    assert_eq!([&pair["prompt"], &pair["chosen"]], [&prompt, " 1931\n"]);
    assert_eq!(scratch.lines("run/trl/test.jsonl").len(), 8);
}
