//! A user's own documents: read, cited, asked at any length, and turned into a training set.

use std::fs;

use serde_json::{Value, json};
use tests::{
    command::{Scratch, parse_lines, stdout},
    fixture, server,
};

fn with_manuals(names: &[&str]) -> Scratch {
    let scratch = Scratch::default();
    names.iter().for_each(|name| {
        scratch.write(&format!("docs/{name}"), fs::read(fixture("documents").join(name)).unwrap())
    });
    scratch
}

#[test]
fn each_format_gives_the_same_answers_and_the_pdf_cites_its_pages() {
    let scratch = with_manuals(&["manual.md", "manual.docx", "manual.pdf"]);
    let questions = [
        "How much does the tank hold?",
        "How often should I descale the kettle?",
        "How long does the warranty last?",
    ];
    scratch.write_lines("asked.jsonl", &questions.map(|question| json!({"question": question})));
    let [markdown, word, pdf] = ["md", "docx", "pdf"].map(|ending| {
        parse_lines(&scratch.era(&format!("ask --data asked.jsonl --json --corpus docs/manual.{ending}")))
    });
    let said = |all: &[Value]| all.iter().map(|one| json!([one["answer"], one["rag"]])).collect::<Vec<_>>();
    assert!(said(&markdown) == said(&word) && said(&word) == said(&pdf));
    for (at, (answer, heading)) in
        [("1.7 litres", "First use"), ("three months", "Cleaning"), ("five years", "Spare parts")]
            .into_iter()
            .enumerate()
    {
        let evidence = &pdf[at]["evidence"];
        assert!(pdf[at]["answer"].as_str().is_some_and(|said| said.contains(answer)), "{}", pdf[at]);
        assert_eq!(
            json!([evidence["source"], evidence["page"], evidence["heading"]]),
            json!(["manual.pdf", at + 1, heading])
        );
    }
}

#[test]
fn a_text_of_megabytes_is_read_in_a_few_windows() {
    let filler =
        |pages: usize| "The committee met on a wet day, and adjourned without a vote.\n\n\x0c".repeat(pages);
    let text =
        filler(30_000) + "# Bridges\n\nThe Velmont Bridge opened in 1931.\n\n# Minutes\n\n" + &filler(30_000);
    let questions = ["When did the Velmont Bridge open?", "Who designed the Arden lighthouse?"];
    let scratch = Scratch::default();
    scratch
        .write_lines("long.jsonl", &questions.map(|question| json!({"question": question, "context": text})));
    let [found, absent] = &parse_lines(&scratch.era("ask --data long.jsonl --json"))[..] else { panic!() };
    let evidence = &found["evidence"];
    assert_eq!(
        json!([found["answer"], evidence["page"], evidence["heading"], found["left_out"]]),
        json!(["1931", 30_001, "Bridges", []])
    );
    assert!(text[evidence["start"].as_u64().unwrap() as usize..].starts_with("The Velmont Bridge opened"));
    assert!(
        found["windows"]["count"].as_u64().unwrap() > 10_000
            && found["windows"]["read"][0]["answer"] == "1931"
    );
    assert!(
        absent["answer"].is_null() && absent["windows"]["read"].as_array().unwrap().len() == 1,
        "{absent}"
    );
}

#[test]
fn search_ignores_accents_and_ligatures_and_needs_no_spaces() {
    let scratch = Scratch::default();
    let texts = [
        ("a.txt", "Le café ferme tôt."),
        ("b", "The ofﬁce is shut."),
        ("c.txt", "東京は日本の首都です。"),
        ("d.txt", "京都の東には山がある。"),
    ];
    texts.iter().for_each(|(name, text)| scratch.write(&format!("docs/{name}"), text));
    scratch.write_lines(
        "asked.jsonl",
        &["CAFE?", "office?", "東京はどこ"].map(|question| json!({"question": question})),
    );
    let found = parse_lines(&scratch.era("inspect asked.jsonl --corpus docs --json"));
    assert_eq!(
        found.iter().map(|record| &record["ctxs"][0]["source"]).collect::<Vec<_>>(),
        ["a.txt", "b", "c.txt"]
    );
}

#[test]
#[cfg(unix)]
fn what_is_left_out_is_named_each_time_and_stops_nothing() {
    let scratch = with_manuals(&["manual.docx", "scan.pdf"]);
    scratch.write("docs/slides.key", "?");
    scratch.write("docs/~$manual.docx", "open in Word");
    std::os::unix::fs::symlink("gone.md", scratch.path("docs/link.md")).unwrap();
    scratch.write("asked.jsonl", r#"{"question": "Warranty?"}"#);
    for _ in 0..2 {
        let notes = scratch.notes("inspect asked.jsonl --corpus docs");
        assert!(
            ["scan.pdf", "OCR", "slides.key", "Save a document as PDF", "link.md"]
                .iter()
                .all(|part| notes.contains(part)),
            "{notes}"
        );
    }
    let uncached = scratch
        .command("inspect asked.jsonl --corpus docs --json")
        .env("ERA_CACHE", scratch.path("asked.jsonl/cache"))
        .output();
    assert!(stdout(uncached.unwrap()).contains("five years"));
    scratch.assert_refused("inspect docs/scan.pdf", &["scan.pdf", "OCR"]);
    scratch.assert_refused("ask --data docs/manual.docx", &["is a document", "--corpus"]);
}

#[test]
fn documents_become_checked_questions_and_near_misses() {
    let writer = server::chat(|asked, _| {
        let has = |words: &str| asked.contains(words);
        let reply = match () {
            () if has("then |") && has("Descale") => "How often is it descaled? | every three months",
            () if has("then |") && has("warranty") => "How long is the warranty? | five years",
            () if has("then |") => "Who sells it? | the grocer",
            () if has("does not answer") => "What colour is the lid?",
            () if has("descaled?") && has("three months") => "Every three months",
            // This one does not read back to its answer.
            () if has("warranty?") => "a week",
            () => "I don't know",
        };
        Ok(reply.into())
    });
    let scratch = Scratch::default();
    scratch.write("docs/a.md", "# Care\n\nDescale the kettle every three months with vinegar. Then rinse it well with cold water, and leave it to dry upside down.");
    scratch.write("docs/b.md", "The warranty lasts five years from the day of purchase.");
    scratch
        .era(&format!("questions --corpus docs --writer large-one --url {}/v1 --out set.jsonl", writer.url));
    let set = scratch.lines("set.jsonl");
    let found: Vec<_> =
        set.iter().map(|one| json!([one["question"], one["answers"], one["unanswerable"]])).collect();
    let often = "How often is it descaled?";
    assert_eq!(
        found,
        [
            json!([often, ["every three months"], null]),
            json!([often, [], true]),
            json!(["What colour is the lid?", [], true])
        ]
    );
    assert!(
        set[1]["ctxs"][0]["text"].as_str().unwrap().starts_with("Then rinse")
            && set[1]["ctxs"][0]["source"] == "a.md"
    );
    assert!(set.iter().all(|one| one["model_written"] == "large-one"));
    scratch.assert_refused("questions --corpus docs --out docs/a.md", &["would overwrite"]);
}
