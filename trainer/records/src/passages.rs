//! A record's passages, in the shapes that retrievers and data sets give them.

use std::{borrow::Cow, collections::HashSet};

use serde_json::Value;
use shared::{Origin, Passage};
use support::Result;

use crate::{
    Line,
    cell::unpacked,
    line::{Fields, as_text, field, plain},
    nesting::transposed,
};

#[rustfmt::skip]
const TEXTS: [&str; 14] = [
    "text", "contents", "content", "pagecontent", "passagetext", "paragraphtext", "passage", "sentences", "body",
    "searchcontext", "context", "document", "snippet", "description",
];
const TITLES: [&str; 3] = ["title", "wikipediatitle", "heading"];

/// DPR's and DTA's passages, sorted by whether they hold the answer.
const SORTED: [[&str; 2]; 2] =
    [["positive_ctxs", "hard_negative_ctxs"], ["possible_golden_ctxs", "possible_noisy_ctxs"]];
/// What DPR scores the gold passage that it inserted, which no retriever found.
const INSERTED_GOLD: f64 = 1000.0;

pub const EXPECTED: &str = r#"text, or a whole list of texts or of {"title": ..., "text": ...}"#;

/// A passage as one text.
pub fn whole_text(passage: &Passage) -> String {
    format!("{} {}", passage.title, passage.text)
}

pub fn names_passage_part(name: &str) -> bool {
    TEXTS.iter().chain(&TITLES).any(|known| *known == plain(name))
}

fn first_of<'a>(fields: &'a Fields, names: &[&str]) -> Option<&'a Value> {
    names.iter().find_map(|name| field(fields, name))
}

/// Text, or sentences to join.
fn prose(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some(String::new()),
        Value::Array(parts) => {
            let parts: Vec<String> =
                parts.iter().map(|part| Some(part.as_str()?.trim().to_owned())).collect::<Option<_>>()?;
            Some(parts.join(" "))
        }
        _ => as_text(value),
    }
}

fn passage(fields: &Fields) -> Option<Passage> {
    let text = prose(first_of(fields, &TEXTS)?)?;
    let title = first_of(fields, &TITLES).map_or(Some(String::new()), prose)?;
    let named = |name: &str| field(fields, name).and_then(as_text).filter(|text| !text.trim().is_empty());
    let page = named("page").and_then(|page| page.trim().parse().ok());
    let origin = Origin {
        source: named("source"),
        page,
        heading: named("heading").filter(|heading| *heading != title),
    };
    match text.split_once('\n').filter(|(_, rest)| !rest.trim().is_empty()) {
        // FlashRAG's first line is the title.
        Some((first, rest))
            if fields.contains_key("contents") && (title.is_empty() || first.trim_matches('"') == title) =>
        {
            Some(Passage { title: first.trim_matches('"').into(), text: rest.into(), origin })
        }
        _ => Some(Passage { title, text, origin }),
    }
}

/// The passages in a record of a corpus: itself, its columns, or the list that it wraps.
pub fn passages_of(fields: &Fields) -> Option<Vec<Passage>> {
    let wrapped = |value: &Value| -> Option<Vec<Passage>> {
        value
            .as_array()
            .filter(|list| !list.is_empty())?
            .iter()
            .map(|one| passage(one.as_object()?))
            .collect()
    };
    let own = || passage(fields).map(|passage| vec![passage]);
    let columns = || transposed(fields)?.iter().map(passage).collect();
    let has_own = first_of(fields, &TEXTS[..3]).is_some_and(Value::is_string);
    fields.values().filter(|_| !has_own).find_map(wrapped).or_else(columns).or_else(own)
}

/// A search result with no text. One that has prose under a name that is not known is not this.
fn title_alone(fields: &Fields) -> Option<Passage> {
    let title = first_of(fields, &TITLES)?;
    let is_prose = |value: &Value| {
        value.is_array() || value.is_object() || value.as_str().is_some_and(|text| text.trim().contains(' '))
    };
    let passage = Passage::new(prose(title)?, "");
    fields.values().all(|value| value == title || !is_prose(value)).then_some(passage)
}

/// DeepEval writes a row's passages into one cell, joined by bars.
pub fn unjoined<'a>(line: &Line, value: &'a Value) -> Cow<'a, Value> {
    let is_deepevals = || {
        ["actual_output", "expected_output", "retrieval_context"].iter().any(|name| line.get(name).is_some())
    };
    let is_joined = |text: &&str| {
        let has_table = text.lines().any(|row| row.trim_start().starts_with('|'));
        text.contains('|')
            && !has_table
            && is_deepevals()
            && unpacked(value).is_some_and(|inner| inner.is_string())
    };
    let parts = |text: &str| text.split('|').map(str::trim).filter(|part| !part.is_empty()).collect();
    value.as_str().filter(is_joined).map_or(Cow::Borrowed(value), |text| Cow::Owned(parts(text)))
}

fn listed(value: &Value) -> Option<Passage> {
    match value {
        Value::Object(fields) => passage(fields).or_else(|| title_alone(fields)),
        // HotpotQA's title and sentences.
        Value::Array(parts) => match &parts[..] {
            [Value::String(title), sentences @ Value::Array(_)] => {
                Some(Passage::new(title, prose(sentences)?))
            }
            _ => None,
        },
        _ => prose(value).map(Passage::untitled),
    }
}

/// A lone text gets the record's `title`.
pub fn passages_in(value: &Value, title: &str) -> Option<Vec<Passage>> {
    match &*unpacked(value)? {
        Value::Null => Some(Vec::new()),
        Value::Array(values) => values.iter().map(listed).collect(),
        Value::Object(fields) => match transposed(fields) {
            Some(rows) => rows.iter().map(passage).collect(),
            None => passage(fields).map(|passage| vec![passage]),
        },
        text => as_text(text).map(|text| vec![Passage::new(title, text)]),
    }
}

/// The passages of a record that has no one list of them, and the fields that they came from.
pub fn scattered(line: &Line) -> Result<Option<(Vec<Passage>, Vec<String>)>> {
    if let Some(names) = SORTED.iter().find(|[first, _]| line.get(first).is_some()) {
        return Ok(Some((as_retrieved(line, names)?, names.map(String::from).into())));
    }
    let outputs = line.get("output").and_then(Value::as_array).into_iter().flatten();
    // KILT's own sets name pages and give no text. Its retrievers add the text.
    let sources = outputs.filter_map(|output| output.get("provenance")?.as_array()).flatten();
    let passages: Vec<Passage> =
        sources.filter_map(listed).filter(|passage| !passage.text.is_empty()).collect();
    Ok((!passages.is_empty()).then(|| (passages, vec!["output.provenance".into()])))
}

/// Both lists in the order of their scores, if they have any.
fn as_retrieved(line: &Line, names: &[&str; 2]) -> Result<Vec<Passage>> {
    let mut scored = Vec::new();
    for (name, value) in names.iter().filter_map(|name| Some((name, line.get(name)?))) {
        let bad = || line.bad_field(name, "a list of passages");
        for value in unpacked(value).ok_or_else(bad)?.as_array().ok_or_else(bad)? {
            let score = value.get("score").and_then(as_text).and_then(|text| text.trim().parse::<f64>().ok());
            scored.push((score.unwrap_or(0.0), listed(value).ok_or_else(bad)?));
        }
    }
    scored.retain(|&(score, _)| score != INSERTED_GOLD);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut seen = HashSet::new();
    Ok(scored
        .into_iter()
        .map(|(_, passage)| passage)
        .filter(|passage| seen.insert(passage.text.clone()))
        .collect())
}
