//! Seeded properties of the readers: nothing panics, and what a writer wrote comes back.

use std::io::BufReader;

use proptest::{collection::vec, prelude::*};
use serde_json::{Value, json};

use super::{ReadingHints, read_text_rows};
use crate::testing::{json_value, seeded};

/// `None` stands for a bad row. A small buffer puts its ends everywhere.
fn rows(name: &str, bytes: &[u8]) -> support::Result<Vec<Option<Value>>> {
    let (mut rows, sought) = (
        Vec::new(),
        ReadingHints { weight: &|name| name.starts_with("column").into(), sheet: None, is_text: &|_| false },
    );
    read_text_rows(name, BufReader::with_capacity(3, bytes), sought, &mut |row| {
        rows.push(row.ok().map(|line| Value::Object(line.fields)));
        Ok(())
    })?;
    Ok(rows)
}

fn objects() -> impl Strategy<Value = Vec<Value>> {
    vec(json_value().prop_map(|value| json!({"column": value})), 1..5)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_gives_rows_or_an_error(text in r#"([\[\]{}",;:\\\n\r\t é1]|NaN|"data"|column|\u{feff}){0,40}"#, tail in vec(any::<u8>(), 0..3)) {
        for name in ["a.json", "a.csv"] {
            let count = rows(name, &[text.as_bytes(), &tail].concat()).map_or(0, |rows| rows.len());
            prop_assert!(count <= text.len() + tail.len());
        }
    }

    #[test]
    fn json_comes_back_in_every_layout(objects in objects()) {
        let (array, expected): (Value, Vec<_>) = (objects.clone().into(), objects.iter().cloned().map(Some).collect());
        for text in [
            objects.iter().map(|object| format!("{object}\r\n\n")).collect(),
            objects.iter().map(|object| format!("{object:#}\n")).collect(),
            array.to_string(),
            format!("{array:#}"),
            format!("{:#}", json!({"version": "1", "data": array, "more": [[1]]})),
        ] {
            prop_assert_eq!(&rows("-", text.as_bytes()).unwrap(), &expected);
        }
    }

    #[test]
    fn a_cut_line_costs_no_other(objects in objects(), cut in any::<prop::sample::Index>()) {
        let line = objects[0].to_string();
        let broken = &line[..line.floor_char_boundary(1 + cut.index(line.len() - 1))];
        let found = rows("-", format!("{line}\n{broken}\n{line}\n").as_bytes()).unwrap();
        prop_assert_eq!(found, [Some(objects[0].clone()), None, Some(objects[0].clone())]);
    }

    #[test]
    fn a_cut_array_is_refused(objects in objects(), cut in any::<prop::sample::Index>()) {
        let text = Value::from(objects).to_string().into_bytes();
        prop_assert!(rows("-", &text[..1 + cut.index(text.len() - 1)]).is_err());
    }

    #[test]
    fn a_table_comes_back_with_any_separator(
        cells in vec(["[a\"é][a,;|\t\"\n é]{0,6}[b\"]", "[a-c][a,;|\t\"\n é]{0,6}[b,]"], 1..6),
        separator in prop::sample::select(&b",;\t|"[..]),
    ) {
        let is_suspect = |cell: &String| separator == b'\t' && cell.contains('\t') && cell.contains('\n');
        prop_assume!(!cells.iter().flatten().any(is_suspect));
        let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(b"Our \"title\", 1\n\n".to_vec());
        writer.write_record(["column a", "column b"]).unwrap();
        cells.iter().for_each(|row| writer.write_record(row).unwrap());
        let expected: Vec<_> = cells.iter().map(|[a, b]| Some(json!({"column a": a, "column b": b}))).collect();
        prop_assert_eq!(rows("-", &writer.into_inner().unwrap()).unwrap(), expected);
    }
}

#[test]
fn a_quotation_mark_cannot_swallow_rows() {
    let swallowing = "column a,column b\n\"Open,1\nNext,2\n";
    assert_eq!(rows("a.csv", swallowing.as_bytes()).unwrap(), [None]);
    assert_eq!(rows("a.tsv", b"column a\tcolumn b\n1\t\"Help\n2\t12\"\n").unwrap(), [None]);
    let spaced = rows("a.csv", b"column a, column b\n1931.0, \"Edda\"\n1, \"Quillon, Edda\"\n").unwrap();
    assert_eq!(spaced, [Some(json!({"column a": "1931.0", "column b": "Edda"})), None]);
    let bare = rows("a.tsv", b"column a\tcolumn b\n\"Hello\" is by whom?\tAdele\n").unwrap();
    assert_eq!(bare, [Some(json!({"column a": "Hello is by whom?", "column b": "Adele"}))]);
}

#[test]
fn a_broken_record_in_an_array_costs_no_other_and_nan_is_null() {
    let text = "[\n {\n  \"a\": NaN, \"b\": \"NaN\"\n },\n {\n  \"a\": oops\n },\n {\"a\": 1}\n]";
    let expected = [Some(json!({"a": null, "b": "NaN"})), None, Some(json!({"a": 1}))];
    assert_eq!(rows("-", text.as_bytes()).unwrap(), expected);
}
