//! What a trained tiny adapter can do: its Assessment, a limit on errors, and its bundle.

use std::fs;

use engine::Device;
use model::{
    Quantisation, WeightFormat,
    bundle::{Entry, Manifest},
};
use serde_json::{Value, json};
use tests::{
    Loaded,
    command::{Scratch, parse_lines, question},
    fixture,
};

/// It has learnt to read "1931" from a passage, and to abstain without it.
fn trained(bridges: impl Iterator<Item = usize>) -> Scratch {
    let scratch = Scratch::default();
    scratch.write_lines("questions.jsonl", &bridges.map(question).collect::<Vec<_>>());
    scratch.era("run tiny.toml --out run --set train.epochs=25 --set lora.dropout=0");
    scratch
}

fn ask(scratch: &Scratch, more: &str) -> Value {
    parse_lines(&scratch.era(&format!("ask|--adapter|run|--json|--question|When did bridge 2 open?|{more}")))
        .remove(0)
}

#[test]
fn refitting_changes_only_the_heads_and_makes_them_surer() {
    let scratch = trained(0..40);
    let supported = || {
        ["It opened in 1931.", "Nobody goes there."].map(|text| {
            let belief = &ask(&scratch, &format!("--context|Bridge 2: {text}"))["rag"]["belief"];
            belief[0].as_f64().unwrap() + belief[2].as_f64().unwrap()
        })
    };
    let lora = || fs::read(scratch.path("run/adapter/adapter_model.safetensors")).unwrap();
    let ([gold, noisy], trained_lora) = (supported(), lora());
    scratch.era("train --out run --set train.refit_pairs=1000");
    let [refitted_gold, refitted_noisy] = supported();
    assert!(refitted_gold - refitted_noisy > (gold - noisy).max(0.5), "{refitted_gold}, {refitted_noisy}");
    assert!(lora() == trained_lora);
}

#[test]
fn an_assessment_has_memory_the_passages_and_what_was_read() {
    let (scratch, gold) = (trained(0..40), "--context|Bridge 2: It opened in 1931.");
    let read = ask(&scratch, gold);
    scratch.era("run tiny.toml --out other");
    let other = scratch.era(&format!("ask|--adapter|other|--json|--question|When did bridge 2 open?|{gold}"));
    let other = parse_lines(&other).remove(0);
    assert_ne!(read["probability"], other["probability"]);
    assert_eq!(read["memory_probability"], other["memory_probability"], "memory has the adapter off");
    let number = |value: &Value| value.as_f64().unwrap();
    let supported = number(&read["rag"]["belief"][0]) + number(&read["rag"]["belief"][2]);
    assert!(read["context_answer"] == "1931" && read["left_out"] == json!([]) && read["passages"].is_null());
    assert!(
        (number(&read["contradiction"]) / (supported * number(&read["memory_trust"])) - 1.0).abs() < 1e-9
    );

    let compared = ask(
        &scratch,
        &format!("--context||{gold}|--context|Bridge 3: Nobody goes there.|--compare-passages"),
    );
    assert_eq!(compared["passages"][1]["supported"], supported, "each passage is read alone");
    assert_eq!([1, 2].map(|at| &compared["passages"][at]["answer"]), [&json!("1931"), &Value::Null]);

    let long = ask(&scratch, &format!("--context||--context|{}|{gold}", "Nobody goes there. ".repeat(900)));
    assert!(long["left_out"] == json!([]) && long["context_answer"] == "1931", "{long}");
    assert!(long["evidence"]["passage"] == 3 && long["windows"]["read"][0]["passage"] == 3, "{long}");
}

#[test]
fn max_error_withholds_by_the_stored_calibration_or_says_that_it_cannot() {
    // A tiny model only reads prompts as long as those it was trained on, so all numbers have three digits.
    let scratch = trained((500..1000).step_by(9));
    scratch.assert_refused(
        "ask --adapter run --data questions.jsonl --max-error 0.2",
        &["no threshold", "data.calibration"],
    );
    scratch.write_lines("more.jsonl", &(100..500).map(question).collect::<Vec<_>>());
    let weights = fs::read(scratch.path("run/adapter/adapter_model.safetensors")).unwrap();
    scratch.era("train --out run --set data.calibration=more.jsonl");
    assert_eq!(fs::read(scratch.path("run/adapter/adapter_model.safetensors")).unwrap(), weights);
    scratch.assert_refused("eval --out run --max-error 0.001", &["no threshold", "Give at least 0."]);
    scratch.assert_refused("eval --out run --max-error 20", &["between 0 and 1"]);

    // The least sure answers are made wrong, so that a limit must withhold them.
    let asked = parse_lines(&scratch.era("ask --adapter run --data more.jsonl --json"));
    let confidence =
        |one: &Value| serde_json::from_value::<shared::Assessment>(one.clone()).unwrap().confidence();
    let mut answered: Vec<usize> = (0..400).filter(|&at| asked[at]["answer"] == "1931").collect();
    answered.sort_by(|&a, &b| confidence(&asked[b]).total_cmp(&confidence(&asked[a])));
    let mut records = scratch.lines("more.jsonl");
    answered[150..].iter().for_each(|&at| records[at]["answers"] = json!(["1850"]));
    scratch.write_lines("more.jsonl", &records);
    scratch.era("train --out run");

    let limited = parse_lines(&scratch.era("ask --adapter run --data more.jsonl --json --max-error 10%"));
    assert!(answered[..150].iter().all(|&at| limited[at]["answer"] == "1931"));
    assert!(
        answered[150..]
            .iter()
            .all(|&at| limited[at]["answer"].is_null() && limited[at]["withheld"] == "1931")
    );
    let crowded = ask(&scratch, "--context|Bridge 2: It opened in 1931.|--context|More.|--max-error|0.1");
    assert!(crowded["left_out"][0]["passage"] == 2, "it was calibrated on one passage: {crowded}");
    scratch.era("eval --out run --max-error 0.1 --data more.jsonl --set data.calibration=");
    let report: Value = serde_json::from_str(&scratch.read("run/evaluations/more/report.json")).unwrap();
    assert_eq!(report["recipe"]["data"]["passages"], 1);
    assert!(
        report["methods"][1]["counts"]["answered"] == 150 && report["methods"][1]["answer_precision"] == 1.0
    );
    scratch.assert_refused(
        "eval --out run --data more.jsonl",
        &["every test question is a calibration question"],
    );
}

#[test]
fn a_bundle_holds_the_model_that_was_trained() {
    let scratch = Scratch::default();
    for (run, held) in [("nf4", WeightFormat::Nf4), ("none", WeightFormat::None)] {
        scratch.era(&format!(
            "run tiny.toml --out {run} --set quantisation.blocks={run} --set quantisation.embedding={run}"
        ));
        scratch.era(&format!("export --adapter {run} --out bundle"));
        let manifest = Manifest::parse(scratch.read("bundle/manifest.json").as_bytes()).unwrap();
        let bundle = scratch.contents("bundle");
        assert_eq!(bundle.len(), manifest.entries().count() + 1);
        assert!(
            manifest
                .entries()
                .all(|entry| Entry::of(&entry.name, &bundle[std::path::Path::new(&entry.name)]) == *entry)
        );
        let adapter = scratch.contents(&format!("{run}/adapter"));
        let mut weights = adapter.iter().filter(|(name, _)| name.extension().unwrap() == "safetensors");
        assert!(weights.all(|(name, bytes)| bundle[name] == *bytes));

        // The bundle is loaded as it is stored, and the checkpoint is quantised on the way.
        let quantisation = Quantisation { blocks: held, embedding: held };
        let models = [
            Loaded::new(&scratch.path("bundle"), Device::CPU),
            Loaded::quantised(&fixture("llama"), &[Device::CPU], quantisation),
        ];
        let [exported, original] = models.map(|model| model.engine.logits(None, &[vec![5, 9, 40]]).unwrap());
        assert_eq!(exported, original);
    }
    scratch.era("export --out none");
    assert!(scratch.contents("none/bundle") == scratch.contents("bundle"));
    scratch.assert_refused("export --adapter none --out none/adapter", &["not a bundle"]);
}
