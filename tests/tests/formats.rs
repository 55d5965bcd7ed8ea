//! Users' files, through `era inspect`: every shape and container reads as the clean file does.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    time::Instant,
};

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use tests::{
    command::{Scratch, assert_failure, parse_lines, question, stdout},
    fixture,
};

const TABLE: &str = "Question,Answer,Context\nWhen did it open?,1931,It opened in 1931.\n\
    \"Who built the \"\"café\"\", then?\",\"['Zoë', 'Zoë Martin']\",\"['Zoë; she did.', 'Two\\nlines.']\"\n";

fn clean() -> Vec<Value> {
    let untitled = |text: &str| json!({"title": "", "text": text});
    let passages = [untitled("Zoë; she did."), untitled("Two\nlines.")];
    vec![
        json!({"id": "1", "question": "When did it open?", "answers": ["1931"], "ctxs": [untitled("It opened in 1931.")]}),
        json!({"id": "2", "question": "Who built the \"café\", then?", "answers": ["Zoë", "Zoë Martin"], "ctxs": passages}),
    ]
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn table_fixture(name: &str) -> Vec<u8> {
    fs::read(fixture("tables").join(name)).unwrap()
}

#[test]
fn every_container_gives_the_same_records_from_a_file_and_gzipped_from_standard_input() {
    let scratch = Scratch::default();
    let typed = "Our questions;;\r\n\r\n QUESTION ;Ground Truth;ground_truth;Passage 1;Passage 2;\r\nWhen did it open?;1931;;It opened in 1931.;;\r\n\
        ;;;;;\r\n\"Who built the \"\"café\"\", then?\r\n\";Zoë;Zoë Martin;\"Zoë; she did.\";\"Two\r\nlines.\";\r\n";
    let excel = format!("\u{feff}{}", typed.replace(';', "\t").replace("Zoë\t she", "Zoë; she"));
    let column = |key: &str| clean().iter().map(|record| record[key].clone()).collect::<Value>();
    let files: [(&str, Vec<u8>); 11] = [
        ("a.jsonl", clean().iter().map(|record| format!("{record}\r\n\r\n")).collect::<String>().into()),
        ("a.json", format!("\u{feff}{:#}", json!(clean())).into()),
        ("wrapped.json", json!({"name": "ours", "examples": clean()}).to_string().into()),
        ("columns.json", json!({"question": column("question"), "ground_truths": column("answers"), "contexts": column("ctxs")}).to_string().into()),
        ("a.csv", TABLE.into()),
        ("joined.csv", TABLE.replacen(".\n", ".\n\u{feff}Question,Answer,Context\n", 1).into()),
        ("typed.csv", typed.into()),
        ("excel.txt", excel.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("snappy.parquet", table_fixture("snappy.parquet")),
        ("zstd.parquet", table_fixture("zstd.parquet")),
        ("a.xlsx", table_fixture("one-table.xlsx")),
    ];
    for (name, bytes) in files {
        scratch.write(name, &bytes);
        assert_eq!(parse_lines(&scratch.era(&format!("inspect {name} --json"))), clean(), "{name}");
        scratch.write("piped", gzipped(&bytes));
        assert_eq!(
            parse_lines(&stdout(scratch.after("cat piped |", "inspect - --json"))),
            clean(),
            "{name}, piped"
        );
    }
}

#[test]
fn every_published_shape_is_understood() {
    let scratch = Scratch::default();
    let passage = |text: &str, score: Value| json!({"title": "T", "text": text, "score": score});
    let (gold, noise) = (passage("Gold", json!("1.5")), passage("Noise", json!(2)));
    let squad = json!({"question": "Q?", "answers": [{"text": "A", "answer_start": 0}, {"text": "A"}], "is_impossible": false});
    let shapes = [
        (
            "DPR",
            json!([{"question": "Q?", "answers": ["A"], "positive_ctxs": [passage("Inserted", json!(1000)), gold], "hard_negative_ctxs": [noise]}]),
            "T Noise, T Gold",
        ),
        (
            "DTA",
            json!([{"question": "Q?", "answer": "B", "answers": ["A"], "possible_golden_ctxs": [gold], "possible_noisy_ctxs": [noise]}]),
            "T Noise, T Gold",
        ),
        (
            "Self-RAG",
            json!({"question": "Q?", "answers": ["A"], "id": 7, "ctxs": [gold, noise]}),
            "T Gold, T Noise",
        ),
        (
            "FlashRAG",
            json!({"question": "Q?", "golden_answers": ["A"], "output": {"pred": "B", "retrieval_result": [{"contents": "\"T\"\nGold"}]}}),
            "T Gold",
        ),
        (
            "KILT",
            json!({"input": "Q?", "output": [{"answer": "A"}, {"provenance": [{"title": "Bare"}, {"wikipedia_title": "T", "text": "Gold"}]}]}),
            "T Gold",
        ),
        (
            "SQuAD",
            json!({"version": "v2.0", "data": [{"title": "T", "paragraphs": [{"context": "None", "qas": []}, {"context": "Gold", "qas": [squad]}]}]}),
            "T Gold",
        ),
        ("NQ-open", json!({"question": "Q?", "answer": ["A"]}), ""),
        (
            "TriviaQA",
            json!({"Data": [{"Question": "Q?", "Answer": {"Value": "A", "Aliases": ["A"]}, "SearchResults": [{"Title": "T", "Description": "Gold"}]}], "Version": 1.0}),
            "T Gold",
        ),
        ("WebQuestions", json!([{"qId": "w1", "qText": "Q?", "answers": ["A"]}]), ""),
        (
            "RAGAS",
            json!({"user_input": "Q?", "response": "B", "reference": "A", "retrieved_contexts": ["Gold"]}),
            " Gold",
        ),
        (
            "older RAGAS",
            json!({"question": "Q?", "answer": "B", "ground_truth": "A", "contexts": "[\"Gold\"]"}),
            " Gold",
        ),
        (
            "Hugging Face's viewer",
            json!({"features": [{"name": "question"}], "rows": [{"row_idx": 0, "row": {"question": "Q?", "answer": "A"}}]}),
            "",
        ),
        ("rows", json!({"rows": [{"question": "Q?", "answer": "A"}]}), ""),
        (
            "RetrievalQA",
            json!({"question": "Q?", "ground_truth": ["A"], "context": [{"title": "Top 10"}, gold]}),
            "Top 10 , T Gold",
        ),
        (
            "DeepEval",
            json!({"input": "Q?", "actual_output": "B", "expected_output": "A", "retrieval_context": "Gold|Noise"}),
            " Gold,  Noise",
        ),
        (
            "nested",
            json!({"input": {"Query": "Q?", "Docs": [{"page_content": "Gold"}]}, "labels": {"Gold Answers": "A"}}),
            " Gold",
        ),
    ];
    for (name, file, passages) in shapes {
        scratch.write("shape.json", file.to_string());
        let [record] = &parse_lines(&scratch.era("inspect shape.json --json"))[..] else {
            panic!("{name} is not one record")
        };
        let texts = record["ctxs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| format!("{} {}", one["title"].as_str().unwrap(), one["text"].as_str().unwrap()));
        assert_eq!((&record["question"], &record["answers"]), (&json!("Q?"), &json!(["A"])), "{name}");
        assert_eq!(texts.collect::<Vec<_>>().join(", "), passages, "{name}");
    }
}

#[test]
fn squad_trains_with_its_unanswerable_questions_from_standard_input() {
    let scratch = Scratch::default();
    let paragraph = |number: usize| {
        let opened =
            json!({"question": format!("When did bridge {number} open?"), "answers": [{"text": "1931"}]});
        let closed = json!({"question": format!("When did bridge {number} close?"), "answers": [], "is_impossible": true});
        json!({"context": format!("Bridge {number} opened in 1931."), "qas": [opened, closed]})
    };
    scratch.write(
        "squad.json",
        json!({"data": [{"paragraphs": (0..15).map(paragraph).collect::<Value>()}]}).to_string(),
    );
    stdout(scratch.after("cat squad.json |", "run tiny.toml --train - --out run"));
    for line in [scratch.lines("run/pairs.jsonl"), scratch.lines("run/predictions.jsonl")].concat() {
        assert_eq!(line["quadrant"] == "UN", line["question"].as_str().unwrap().ends_with("close?"));
    }
    let report = scratch.read("run/report.json");
    scratch.era("eval --out run");
    assert_eq!(scratch.read("run/report.json"), report, "a later stage finds what was piped");
}

#[test]
fn a_map_settles_what_names_do_not() {
    let scratch = Scratch::default();
    scratch.write(
        "a.csv",
        TABLE
            .replace("Question,Answer,Context", "Titel\nFrage,Antwort,Beleg")
            .replace("['Zoë', 'Zoë Martin']", "Zoë | Zoë Martin"),
    );
    scratch.assert_refused("inspect a.csv", &["a.csv, line 3", "Frage", "--map question="]);
    let map = "--map question=frage --map answers=Antwort --map passages=Beleg";
    scratch.assert_refused(&format!("inspect a.csv {map}"), &["line 4", "separator=|", "separator=none"]);
    assert!(
        scratch
            .era(&format!("inspect a.csv --json {map} --map separator=none"))
            .contains("[\"Zoë | Zoë Martin\"]")
    );
    let mapped =
        scratch.command(&format!("inspect a.csv --json {map}")).args(["--map", "separator=|"]).output();
    assert_eq!(parse_lines(&stdout(mapped.unwrap())), clean());
    scratch.assert_refused(&format!("inspect a.csv {map} --map id=Nummer"), &["\"Nummer\" is missing"]);

    scratch.write("two.xlsx", table_fixture("two-tables.xlsx"));
    scratch.assert_refused("inspect two.xlsx", &["Old set", "--map sheet="]);
    assert_eq!(parse_lines(&scratch.era("inspect two.xlsx --json --map sheet=set")), clean());
    scratch.write(
        "rivals.json",
        json!({"new": {"question": "A?"}, "old": {"question": "B?"}, "id": 1}).to_string(),
    );
    scratch.assert_refused("inspect rivals.json", &["new.question", "old.question"]);
    assert!(scratch.era("inspect rivals.json --json --map question=old.question").contains("B?"));
}

#[test]
fn rival_columns_are_reported_and_numbered_ones_go_in_order() {
    let scratch = Scratch::default();
    scratch.write(
        "a.csv",
        "Question,Answer,Ground Truth (short),contexts,Passage 2,Passage 1\nWhy?,Said,True,,Second,First\n",
    );
    let record = &parse_lines(&scratch.era("inspect a.csv --json"))[0];
    assert_eq!(
        [&record["answers"][0], &record["ctxs"][0]["text"], &record["ctxs"][1]["text"]],
        ["True", "First", "Second"]
    );
    assert!(scratch.notes("inspect a.csv").contains("and not from \"Answer\""));
    scratch.write("said.csv", "Question,Answer (expected),Answer (GPT-4)\nWhy?,True,Said\n");
    scratch.assert_refused("inspect said.csv", &["Answer (GPT-4)", "--map answers="]);
    scratch.write("truth.csv", "question,answers,ground_truths\nWhy?,Said,True\n");
    assert!(scratch.notes("inspect truth.csv").contains("and not from \"ground_truths\""));
    scratch.write("shifted.csv", "question,answer,context\nParis, or Lyon?,Paris,\n");
    scratch.assert_refused("inspect shifted.csv", &["line 2", "4 cells"]);
    scratch.write("trailing.csv", format!("question,answer,context\n{}", "Why?,So,Text,\n".repeat(3)));
    assert_eq!(parse_lines(&scratch.era("inspect trailing.csv --json")).len(), 3);
    scratch.write("choices.csv", "question,A,B,context\nWhy?,So,Not so,\n");
    scratch.assert_refused("label tiny.toml --data choices.csv", &["--map answers="]);
    assert!(scratch.notes("inspect choices.csv").contains("1 of 1 questions in choices.csv have no passage"));
}

#[test]
fn a_bad_record_is_named_or_set_aside() {
    let scratch = Scratch::default();
    for (row, mentions) in [
        (&b"Why, then?,So,Text\n"[..], ["line 4", "4 cells"]),
        (b"Why?,#REF!,Text\n", ["line 4", "a formula's error"]),
        (b",So,Text\n", ["line 4", "\"Question\" is empty"]),
        (b"Why?,\"['cut', 'sho\",Text\n", ["line 4", "\"Answer\""]),
        (b"Why?,So,\"Two\ncaf\xe9s\"\n", ["line 5", "Save the file as UTF-8"]),
        (b"\"Why?,So,Text\n", ["line 4", "quotation mark"]),
    ] {
        scratch.write("a.csv", [TABLE.as_bytes(), row].concat());
        scratch.assert_refused("inspect a.csv", &mentions);
        assert_eq!(parse_lines(&scratch.era("inspect a.csv --json --skip-bad")), clean());
        let [skipped] = &scratch.lines("skipped-a.csv.jsonl")[..] else {
            panic!("not one record was skipped")
        };
        assert!(
            skipped["error"].as_str().unwrap().contains(mentions[0])
                && skipped["record"].to_string().len() > 12
        );
    }
}

#[test]
fn inspect_counts_duplicates_and_what_the_test_set_shares() {
    let scratch = Scratch::default();
    scratch.write_lines("train.jsonl", &[0, 1, 2, 2, 2].map(question));
    scratch.write("test.csv", "question,answer\nwhen did bridge 1 open,1931\nWhy?,So\n");
    let printed =
        scratch.era("inspect train.jsonl --test test.csv").split_whitespace().collect::<Vec<_>>().join(" ");
    for part in [
        "records 5",
        "duplicate questions 2",
        "words in a question median 5",
        "gold 4 of 5",
        "1 questions of test.csv are in",
    ] {
        assert!(printed.contains(part), "{part:?} is not in {printed}");
    }
}

#[test]
fn answers_are_kept_as_they_were_written_or_displayed() {
    let scratch = Scratch::default();
    let long = "12345678901234567890123";
    let json = format!(
        r#"[{{"question": "A?", "answer": 3.10}}, {{"question": "B?", "answers": [2.0, {long}], "score": 1.50}}]"#
    );
    let csv = format!("question,answer\nA?,3.10\nB?,\"[2.0, {long}]\"\n");
    let displayed = ["2031-05-04", "4 May 2031", "5/4/2031", "50%", "$12,500.00", "0.3", "9:30", "007"];
    for (name, bytes, expected) in [
        ("a.json", json.into_bytes(), json!([["3.10"], ["2.0", long]])),
        ("a.csv", csv.into_bytes(), json!([["3.10"], ["2.0", long]])),
        ("a.xlsx", table_fixture("displayed.xlsx"), json!(displayed.map(|text| [text]))),
    ] {
        scratch.write(name, bytes);
        let records = parse_lines(&scratch.era(&format!("inspect {name} --json")));
        assert_eq!(
            records.iter().map(|record| record["answers"].clone()).collect::<Value>(),
            expected,
            "{name}"
        );
    }
}

#[test]
fn wide_and_deep_records_take_linear_time() {
    let (scratch, started) = (Scratch::default(), Instant::now());
    let columns: String = (1..=20_000).map(|number| format!(",Doc {number}")).collect();
    scratch.write("wide.csv", format!("question,answer{columns}\nWhy?,So{}\n", ",Text".repeat(20_000)));
    scratch.write(
        "many.json",
        json!({"question": "Why?", "answers": (0..200_000).collect::<Value>(), "ctxs": ["So"]}).to_string(),
    );
    for (name, key, count) in [("wide.csv", "ctxs", 20_000), ("many.json", "answers", 200_000)] {
        assert_eq!(
            parse_lines(&scratch.era(&format!("inspect {name} --json")))[0][key].as_array().unwrap().len(),
            count
        );
    }
    scratch.write(
        "deep.json",
        (0..60).fold(json!({"question": "Why?"}), |inner, _| json!({"a": [inner]})).to_string(),
    );
    scratch.assert_refused("inspect deep.json", &["\"question\" is missing"]);
    assert!(started.elapsed().as_secs() < 30, "quadratic time would be minutes");
}

#[test]
fn damage_and_excess_are_refused() {
    let scratch = Scratch::default();
    let line = json!({"question": "Why?", "more": "a".repeat(1 << 20)}).to_string() + "\n";
    let [parquet, workbook] = ["snappy.parquet", "one-table.xlsx"].map(table_fixture);
    for (bytes, mention) in [
        (gzipped(line.as_bytes()).repeat(400), "200 times its size"),
        ([b"{\"question\": \"", &vec![b'a'; 65 << 20][..]].concat(), "longer than 64 MiB"),
        ([b"question\n\"", &vec![b'a'; 65 << 20][..]].concat(), "longer than 64 MiB"),
        ([&b"question,answer\n"[..], &b",\n".repeat(3 << 20)].concat(), "are empty"),
        ([&b"question,answer\nWhy?,So\n"[..], &vec![b'\n'; 65 << 20], b"Who?,Me\n"].concat(), "are empty"),
        (format!("{{\"a\": {}", "[".repeat(100_000)).into(), "128 levels"),
        (gzipped(TABLE.as_bytes())[..60].to_vec(), "whole"),
        (parquet[..parquet.len() - 9].to_vec(), "whole"),
        (workbook[..2000].to_vec(), "whole"),
    ] {
        // With no ending, a text would be a document.
        scratch.write("bad.data", bytes);
        assert_failure(&scratch.command("inspect bad.data").output().unwrap(), 2, &["bad", mention]);
    }
    for at in (4..parquet.len()).step_by(11) {
        scratch.write("bad", [&parquet[..at], &[!parquet[at]], &parquet[at + 1..]].concat());
        let output = scratch.command("inspect bad").output().unwrap();
        assert!(
            matches!(output.status.code(), Some(0 | 2)),
            "byte {at}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}

/// The peak of resident memory is read while it runs.
#[cfg(target_os = "linux")]
fn assert_streams(megabytes: usize, limit_megabytes: usize) {
    let scratch = Scratch::default();
    let passages =
        json!(vec![json!({"title": "Bridge", "text": "It opened in 1931. ".repeat(25), "score": "1.5"}); 50]);
    for (name, [opening, gap, closing], fields) in [
        (
            "large.jsonl",
            ["", "\n", ""],
            "\"ctxs\": [\"It opened in 1931, after some years of work.\"]".to_owned(),
        ),
        (
            "large.json",
            ["[", ",", "]"],
            format!("\"positive_ctxs\": {passages}, \"hard_negative_ctxs\": {passages}"),
        ),
    ] {
        let (mut file, count) = (
            BufWriter::new(File::create(scratch.path(name)).unwrap()),
            megabytes * 1_000_000 / (fields.len() + 55),
        );
        for number in 0..count {
            let before = if number == 0 { opening } else { gap };
            write!(
                file,
                "{before}{{\"question\": \"Is {number:08} open?\", \"answers\": [\"1931\"], {fields}}}"
            )
            .unwrap();
        }
        write!(file, "{closing}").and_then(|()| file.flush()).unwrap();

        let mut command = scratch.command(&format!("inspect {name}"));
        let (mut child, started, mut peak) =
            (command.stdout(std::process::Stdio::piped()).spawn().unwrap(), Instant::now(), 0);
        while child.try_wait().unwrap().is_none() {
            let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
            let kilobytes = status
                .split_once("VmHWM:")
                .and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok());
            peak = peak.max(kilobytes.unwrap_or(0usize) * 1024 / 1_000_000);
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        println!("{name}: {count} records in {:.0?}, with {peak} MB", started.elapsed());
        assert!(stdout(child.wait_with_output().unwrap()).contains(&format!(" {count}\n")));
        assert!((1..limit_megabytes).contains(&peak), "{peak} MB");
        fs::remove_file(scratch.path(name)).unwrap();
    }
}

#[test]
#[cfg(target_os = "linux")]
fn inspect_takes_less_memory_than_its_file() {
    assert_streams(80, 80);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "run by `cargo xtask soak`"]
fn soak_inspect_streams_a_gigabyte() {
    assert_streams(1000, 200);
}
