//! Questions at URLs: streamed until the recipe has enough, and cached with their top passages.

use std::{
    collections::HashSet,
    io::{self, BufRead},
};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    Answers, Line, Record,
    lines::{as_text, decoded, field},
};
use crate::{
    error::{Error, Result, refuse},
    files,
    progress::Progress,
};

/// What DPR scores the gold passage that it inserted, which no retriever found.
const INSERTED_GOLD: f64 = 1000.0;

pub fn is_url(source: &str) -> bool {
    source.starts_with("https://") || source.starts_with("http://")
}

/// A file with `wanted` questions, taken from each URL in turn. So each gives an equal share, and the
/// others make up for one that runs out. 0 takes all.
pub fn fetch(urls: &[&String], wanted: usize, passages: usize) -> Result<String> {
    let path =
        files::cache().join(format!("questions/{}.jsonl", files::fingerprint(&(urls, wanted, passages))));
    let _lock =
        (!path.is_file()).then(|| files::wait_for_lock(&files::with_suffix(&path, ".lock"))).transpose()?;
    if !path.is_file() {
        let mut streams = urls.iter().map(|url| Stream::open(url)).collect::<Result<Vec<_>>>()?;
        let mut progress = (wanted > 0).then(|| Progress::new("Downloading", "questions", 0, wanted));
        let (mut records, mut turn) = (Vec::new(), 0);
        while !streams.is_empty() && (wanted == 0 || records.len() < wanted) {
            turn %= streams.len();
            let Some(record) = streams[turn].next_record(passages)? else {
                streams.remove(turn);
                continue;
            };
            records.push(record);
            progress.iter_mut().for_each(|progress| progress.advance(1, ""));
            turn += 1;
        }
        if records.len() < wanted {
            note!("warning: the recipe asks for {wanted} questions, and its URLs have {}", records.len());
        }
        files::write_lines(&path, records)?;
    }
    Ok(path.display().to_string())
}

/// The objects of a JSON array or of JSON lines, read one at a time.
struct Stream<'a> {
    url: &'a str,
    text: Box<dyn BufRead>,
    read: usize,
    in_array: bool,
}

impl<'a> Stream<'a> {
    fn open(url: &'a str) -> Result<Self> {
        note!("Reading {url}");
        let name = url.split(['?', '#']).next().unwrap_or(url);
        Ok(Self { url, text: Box::new(decoded(name, hub::stream(url)?)), read: 0, in_array: false })
    }

    fn next_object(&mut self) -> serde_json::Result<Option<Map<String, Value>>> {
        loop {
            match self.text.fill_buf().map_err(serde_json::Error::io)?.first() {
                None if self.in_array => {
                    return Err(serde_json::Error::io(io::ErrorKind::UnexpectedEof.into()));
                }
                None => return Ok(None),
                Some(&bracket @ (b'[' | b']')) => {
                    self.in_array = bracket == b'[';
                    self.text.consume(1);
                }
                Some(b',' | b' ' | b'\t' | b'\r' | b'\n') => self.text.consume(1),
                Some(_) => {
                    return Map::deserialize(&mut serde_json::Deserializer::from_reader(&mut self.text))
                        .map(Some);
                }
            }
        }
    }

    fn next_record(&mut self, passages: usize) -> Result<Option<Value>> {
        loop {
            let place = format!("{}, record {}", self.url, self.read + 1);
            let fields = match self.next_object() {
                Ok(Some(fields)) => fields,
                Ok(None) if self.read > 0 => return Ok(None),
                Ok(None) => refuse!("{} has no record. Check the address", self.url),
                Err(error) if error.is_io() || error.is_eof() => {
                    return Err(Error::Failure(format!(
                        "{place}: the download broke off ({error}). Run it again"
                    )));
                }
                Err(error) => refuse!("{place}: it is not a JSON object ({error}). Check the address"),
            };
            self.read += 1;
            let mut line = Line { place, fields };
            if line.get("answers").is_some() && line.texts("answers")?.is_empty() {
                note!("warning: {} has no answer, and is left out", line.place);
                continue;
            }
            if line.get("ctxs").is_none() && line.get("positive_ctxs").is_some() {
                line.set("ctxs", ranked(&line)?);
            }
            let record = Record::parse(line, self.read, Answers::Required)?;
            let (query, name) = (
                record.top(passages),
                self.url.split(['?', '#']).next().and_then(|url| url.rsplit('/').next()),
            );
            let id = format!("{}#{}", name.unwrap_or_default(), query.id);
            return Ok(Some(
                json!({"id": id, "question": query.question, "answers": record.answers, "ctxs": query.passages}),
            ));
        }
    }
}

/// The retrieved passages of a record in DPR's training format, best first.
fn ranked(line: &Line) -> Result<Vec<Value>> {
    let mut scored = Vec::new();
    for name in ["positive_ctxs", "hard_negative_ctxs"] {
        let bad = || line.bad_field(name, "a list of passages, each with a \"score\"");
        for passage in line.get(name).and_then(Value::as_array).ok_or_else(bad)? {
            let score = passage
                .as_object()
                .and_then(|fields| as_text(field(fields, "score")?)?.trim().parse::<f64>().ok());
            scored.push((score.ok_or_else(bad)?, passage));
        }
    }
    scored.retain(|&(score, _)| score != INSERTED_GOLD);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut seen = HashSet::new();
    Ok(scored
        .into_iter()
        .filter(|(_, passage)| seen.insert(passage["text"].as_str()))
        .map(|(_, passage)| passage.clone())
        .collect())
}
