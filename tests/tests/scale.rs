//! What an 8B run relies on, at a tiny size: NF4, planned memory, replicas, shards and data at URLs.

use std::{
    fs,
    io::Write,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use tests::{
    Loaded, assert_within,
    command::{Scratch, assert_failure, files_under, question},
    fixture,
    server::Server,
};
use tiny_http::Response;

const NF4: &str = "--set quantisation.blocks=nf4 --set quantisation.embedding=nf4";

#[test]
fn the_quantised_cache_is_reused_and_repaired() {
    let scratch = Scratch::default();
    let quantises = |out: &str| {
        let output = scratch.command(&format!("run tiny.toml --out {out} {NF4}")).output().unwrap();
        assert!(output.status.success());
        String::from_utf8_lossy(&output.stderr).contains("Quantising")
    };
    assert_eq!([quantises("first"), quantises("cached")], [true, false]);
    let is_shard = |path: &std::path::PathBuf| path.extension().is_some_and(|end| end == "safetensors");
    let cached = files_under(&scratch.path("cache")).into_iter().find(is_shard).unwrap();
    fs::write(&cached, &fs::read(&cached).unwrap()[..5000]).unwrap();
    assert!(quantises("repaired"));
    for out in ["cached", "repaired"] {
        assert!(scratch.contents(out) == scratch.contents("first"), "{out}");
    }
    assert!(scratch.read("first/adapter/era.json").contains("nf4"));
}

#[test]
fn a_run_fits_itself_to_the_memory_or_says_what_to_change() {
    let scratch = Scratch::default();
    scratch
        .assert_refused("run tiny.toml --out run --set memory_gib=0.2", &["GiB", "quantisation.blocks=nf4"]);
    assert!(!scratch.path("run").exists());

    let plan = |gib: f64| {
        let arguments =
            "--random --only training --steps 1 --pair-tokens 64 --json --set train.pairs_per_step=1";
        let arguments = format!(
            "bench {arguments} --set prompt.max_tokens=64 --set train.micro_batch_tokens=4096 --set memory_gib={gib}"
        );
        serde_json::from_str::<Value>(&scratch.era(&arguments)).unwrap()["training"].take()
    };
    let (ample, tight) = (plan(64.0), plan(1.2));
    assert_eq!(ample["micro_batch_tokens"], 4096);
    assert!(
        tight["micro_batch_tokens"].as_u64() < Some(1024)
            && tight["estimated_memory_gib"].as_f64() <= Some(1.2),
        "{tight}"
    );
    assert!(tight["loss"].is_f64() && tight["loss"] == ample["loss"]);
}

#[test]
fn several_replicas_give_the_result_of_one() {
    let scratch = Scratch::default();
    // An odd number of pairs, so the replicas' shares differ, and some of eight have none.
    let options = "--set train.pairs_per_step=5 --set train.learning_rate=1e-3 --device cpu --compute f32";
    scratch.era(&format!("run tiny.toml --out one {options}"));

    let loaded = Loaded::new(&fixture("llama"), engine::Device::CPU);
    for devices in ["0,1", "0,1,2,3", "0,1,2,3,4,5,6,7"] {
        scratch.era(&format!("run tiny.toml --out {devices} {options} --devices {devices}"));
        assert_eq!(scratch.read("one/pairs.jsonl"), scratch.read(&format!("{devices}/pairs.jsonl")));
        let [one, several] = ["one", devices].map(|run| loaded.adapter(&scratch.path(run).join("adapter")));
        assert_within(1e-5, several.values(), one.values(), devices);
    }
}

#[test]
fn merged_shards_equal_one_run() {
    let scratch = Scratch::default();
    scratch.era("run tiny.toml --out whole");
    let together = |stage: &str, shards: &[&str]| {
        let start = |shard| scratch.command(&format!("{stage} --out parts --shard {shard}")).spawn().unwrap();
        for mut child in shards.iter().map(start).collect::<Vec<_>>() {
            assert!(child.wait().unwrap().success());
        }
    };
    together("label tiny.toml", &["0/3", "2/3"]);
    scratch.assert_refused("pairs --out parts", &["1/3"]);
    together("label tiny.toml", &["1/3"]);
    scratch.assert_refused("train --out parts", &["era pairs"]);
    scratch.era("pairs --out parts");
    scratch.era("train --out parts");
    together("eval", &["1/2", "2/2"]);
    let merging = scratch.command("eval --out parts").output().unwrap();
    assert!(!String::from_utf8_lossy(&merging.stderr).contains("Testing"), "the shards did all the work");
    assert!(scratch.contents("parts") == scratch.contents("whole"));
}

#[test]
fn the_shards_of_a_file_add_up_to_it_and_do_not_overwrite_each_other() {
    let (scratch, label) = (Scratch::default(), "label tiny.toml --data questions.jsonl");
    scratch.era(&format!("{label} --shard 0/2 --out first.jsonl"));
    scratch.assert_refused(&format!("{label} --shard 1/2 --out first.jsonl"), &["its own --out"]);
    let second = scratch.era(&format!("{label} --shard 1/2"));
    assert_eq!(scratch.read("first.jsonl") + &second, scratch.era(label));
}

/// A record as DPR publishes it: with `ctxs`, or in its training format with scores as text.
fn dpr_record(number: usize, for_training: bool) -> Value {
    let mut record = question(number);
    let best = record["ctxs"][0].take();
    let passage = |text: &Value, score: f64| {
        let score = if number.is_multiple_of(3) { json!(score) } else { json!(score.to_string()) };
        json!({"title": best["title"], "text": text, "score": score})
    };
    let [second, third, fourth] =
        [("second", 9.5), ("third", 8.0), ("fourth", 7.0)].map(|(text, score)| passage(&json!(text), score));
    let (first, inserted) = (passage(&best["text"], 10.0), passage(&json!("inserted 1931"), 1000.0));
    let fields = record.as_object_mut().unwrap();
    fields.retain(|key, _| ["question", "answers"].contains(&key.as_str()));
    if for_training {
        record["positive_ctxs"] = json!([inserted, second]);
        record["hard_negative_ctxs"] = json!([fourth, first, third]);
    } else {
        record["ctxs"] = json!([first, second, third, fourth]);
    }
    record
}

/// `/KIND/FIRST-END.json.gz` has those questions. The kind `cut` breaks off between two records.
fn dpr_server(requests: Arc<AtomicUsize>) -> Server {
    Server::start(move |request| {
        requests.fetch_add(1, Ordering::Relaxed);
        let parts: Vec<&str> = request.url().split(['/', '-', '.']).collect();
        let (Ok(first), Ok(end)) = (parts[2].parse(), parts[3].parse()) else {
            return Response::empty(404).boxed();
        };
        let records: Value = (first..end).map(|number| dpr_record(number, parts[1] == "training")).collect();
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        let text = format!("{records:#}");
        gzip.write_all(if parts[1] == "cut" { text.trim_end_matches(']') } else { &text }.as_bytes())
            .unwrap();
        Response::from_data(gzip.finish().unwrap()).boxed()
    })
}

#[test]
fn the_papers_recipe_runs_on_streamed_files_of_dprs_shapes() {
    let (scratch, requests) = (Scratch::default(), Arc::new(AtomicUsize::new(0)));
    let server = dpr_server(Arc::clone(&requests));
    let write_recipe = |train: &[&str]| {
        let urls = |names: &[&str]| {
            json!(names.iter().map(|name| format!("{}/{name}.json.gz", server.url)).collect::<Vec<_>>())
        };
        let (model, train, test) =
            (fixture("qwen3"), urls(train), urls(&["results/500-600", "training/600-700"]));
        let data = format!("train = {train}\ntest = {test}\ntrain_questions = 30\ntest_questions = 8");
        let recipe = format!(
            "extends = 'qwen3-8b'\nmodel = {model:?}\npairs.count = 24\nprompt.max_answer_tokens = 6\n[data]\n{data}"
        );
        fs::write(scratch.path("paper.toml"), recipe).unwrap();
    };
    write_recipe(&["results/0-100", "training/100-200", "training/200-204"]);
    assert!(scratch.era("run paper.toml --out run --set data.held_out=0").contains("8 in all"));

    let (labelled, mut per_file) = (scratch.lines("run/labelled.jsonl"), [0; 3]);
    for record in &labelled {
        let number: usize = record["question"].as_str().unwrap().split(' ').nth(3).unwrap().parse().unwrap();
        let texts: Vec<&Value> = record["ctxs"].as_array().unwrap().iter().map(|one| &one["text"]).collect();
        assert_eq!(texts, [&question(number)["ctxs"][0]["text"], &json!("second"), &json!("third")]);
        per_file[number / 100] += 1;
    }
    assert_eq!(per_file, [13, 13, 4], "the others make up for a file that runs out");
    scratch.era("label paper.toml --out again");
    assert_eq!(requests.load(Ordering::Relaxed), 5, "each file is read once");

    write_recipe(&["cut/0-20"]);
    assert_failure(
        &scratch.command("label paper.toml --out cut").output().unwrap(),
        1,
        &["cut/0-20", "again"],
    );
    write_recipe(&["results/no-such"]);
    scratch.assert_refused("label paper.toml --out missing", &["no-such", "404"]);
}
