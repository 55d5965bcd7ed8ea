//! Questions with no passages, and sets with only gold ones.

use serde_json::{Value, json};
use tests::command::{Scratch, parse_lines, question, stdout};

/// A sheet of questions, and a document for each in one of three kinds.
fn library() -> Scratch {
    let (scratch, mut sheet) = (Scratch::default(), "Question;Answer\n".to_owned());
    for number in 0..24 {
        let (title, text) = (format!("Bridge {number}"), format!("It opened in {}.", 1900 + number));
        sheet += &format!("When did bridge {number} open?;{}\n", 1900 + number);
        match number % 3 {
            0 => scratch.write(&format!("docs/Bridge_{number}.txt"), text),
            1 => scratch.write(&format!("docs/more/{number}.md"), format!("# {title}\n\n*{text}*")),
            _ => scratch.write(
                &format!("docs/{number}.HTML"),
                format!("<title>{title}</title><nav>Home</nav><p>{text}"),
            ),
        }
    }
    scratch.write("sheet.csv", sheet);
    scratch
}

#[test]
fn a_sheet_and_a_folder_reach_an_adapter_that_answers_from_the_folder() {
    let scratch = library();
    scratch.assert_refused("run tiny.toml --train sheet.csv", &["has a passage", "--corpus"]);
    scratch.assert_refused(
        "run tiny.toml --train sheet.csv --corpus docs --set corpus.fill_with_near_misses=false",
        &["no question to abstain on", "--near-misses"],
    );
    scratch.era("run tiny.toml --train sheet.csv --corpus docs --near-misses --out run");
    for twins in scratch.lines("run/labelled.jsonl").chunks(2) {
        let (year, number) = (
            twins[0]["answers"][0].as_str().unwrap(),
            twins[1]["id"].as_str().unwrap().replace("-near-miss", "").parse::<usize>().unwrap() - 1,
        );
        assert_eq!(
            [&twins[0]["ctxs"][0]["title"], &twins[0]["ctxs"][0]["text"]],
            [&json!(format!("Bridge {number}")), &json!(format!("It opened in {year}."))]
        );
        assert!(
            twins[0]["quadrant"] == "UG"
                && twins[1]["quadrant"] == "UN"
                && twins[0]["question"] == twins[1]["question"]
        );
        assert!(
            twins[1]["ctxs"].as_array().unwrap().len() == 3 && !twins[1]["ctxs"].to_string().contains(year)
        );
    }

    scratch.write("docs/Bridge_3.txt", "It is shut.");
    assert!(scratch.notes("label tiny.toml --data sheet.csv --corpus docs").contains("Indexed 24 passages"));
    assert!(!scratch.notes("label tiny.toml --data sheet.csv --corpus docs").contains("Indexed"));
    assert_eq!(
        scratch.era("ask|--adapter|run|--corpus|docs|--question|Bridge 3?").matches("It is shut.").count(),
        1
    );
}

#[test]
fn a_file_of_passages_is_a_corpus_and_a_question_is_never_a_search_command() {
    let scratch = Scratch::default();
    let passage =
        |number: usize| json!({"id": number, "contents": format!("\"Bridge {number}\"\nIt opened.")});
    scratch.write_lines("passages.jsonl", &(0..9).map(passage).collect::<Vec<_>>());
    scratch.write_lines(
        "asked.jsonl",
        &[json!({"question": "\"bridges\" AND -title:(7"}), json!({"question": "???"})],
    );
    let read = parse_lines(&scratch.era("inspect asked.jsonl --corpus passages.jsonl --json"));
    assert_eq!(
        (&read[0]["ctxs"][0], &read[1]["ctxs"]),
        (&json!({"title": "Bridge 7", "text": "It opened."}), &json!([]))
    );
    assert!(scratch.era("inspect passages.jsonl").contains("passages             9"));

    let wrapped = json!({"documents": [{"title": "A", "text": "One"}, {"title": "B", "text": "Two"}], "description": "Ours"});
    for corpus in [wrapped, json!({"title": ["A", "B"], "text": ["One", "Two"]})] {
        scratch.write("corpus.json", corpus.to_string());
        let read = parse_lines(&stdout(
            scratch.after("echo '{\"question\": \"B?\"}' |", "inspect - --corpus corpus.json --json"),
        ));
        assert_eq!(read[0]["ctxs"], json!([{"title": "B", "text": "Two"}]));
    }

    scratch.write("docs/old.txt", b"Fine\ncaf\xe9");
    scratch.assert_refused("inspect asked.jsonl --corpus docs", &["old.txt, line 2", "UTF-8"]);
    scratch.write("scans/a.png", "PNG");
    scratch.assert_refused("inspect asked.jsonl --corpus scans", &["no document", "a.png", "PDF"]);
}

#[test]
fn a_gold_set_gives_its_own_near_misses() {
    let scratch = Scratch::default();
    let gold = |number: usize| {
        let mut record = question(2 * number);
        (record["answers"], record["ctxs"][0]["text"]) =
            (json!(1900 + number), json!(format!("It opened in {}.", 1900 + number)));
        record
    };
    scratch.write_lines("gold.jsonl", &(0..20).map(gold).collect::<Vec<Value>>());
    let labelled = parse_lines(&scratch.era("label tiny.toml --data gold.jsonl --near-misses"));
    assert!(
        labelled.len() == 40
            && labelled.iter().enumerate().all(|(at, line)| line["quadrant"] == ["UG", "UN"][at % 2])
    );
}

#[test]
fn inspect_knows_a_corpus_by_its_shape() {
    let scratch = Scratch::default();
    for (name, file, text) in [
        ("faq.md", "# Help\n\nQuestion\n\nWhy?", "Question\n\nWhy?"),
        ("pages.csv", "title,content\nBridge,It opened.", "It opened."),
        ("chain.jsonl", r#"{"page_content": "It opened."}"#, "It opened."),
        ("untitled.jsonl", r#"{"contents": "It opened.\n"}"#, "It opened."),
    ] {
        scratch.write(name, file);
        assert_eq!(parse_lines(&scratch.era(&format!("inspect {name} --json")))[0]["text"], text, "{name}");
    }
}
