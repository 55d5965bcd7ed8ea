//! A file of any kind as rows of named values. Nothing here knows what a question is.

mod bytes;
mod delimited;
mod json;
mod parquet;
mod table;
mod workbook;

use std::io::BufRead;

use support::{Error, Result, refuse};

use crate::{Line, numbers::IsText};

pub use bytes::{BUILT_IN_PREFIX, STANDARD_INPUT, is_url, keep_standard_input, read_text};
pub(super) use bytes::{Content, unpack};
pub(super) use json::Objects;

pub const VITAL: usize = 1000;
const RECORD_BYTES: usize = 64 << 20;

/// A bad row can be skipped. A fault that ends the reading is an [`Error`].
pub type Row = std::result::Result<Line, BadRow>;

#[derive(Debug)]
pub struct BadRow {
    pub error: Error,
    /// The row as it was read.
    pub record: serde_json::Value,
}

impl BadRow {
    fn new(place: &str, cause: impl Into<String>, text: &[u8]) -> Self {
        Self { error: Error::Input(cause.into()).at(place), record: String::from_utf8_lossy(text).into() }
    }
}

/// How to find a table in a file, and what is wanted of it.
#[derive(Clone, Copy)]
pub struct ReadingHints<'a> {
    /// How surely a cell names a column that the reader wants: 0 for not at all, and [`VITAL`] for one that it needs.
    pub weight: &'a dyn Fn(&str) -> usize,
    pub sheet: Option<&'a str>,
    pub is_text: IsText<'a>,
}

type Take<'a> = &'a mut dyn FnMut(Row) -> Result<()>;

/// Gives each row to `take` as it is read, and then says what kind of file it was.
pub fn read_rows(source: &str, sought: ReadingHints<'_>, take: Take<'_>) -> Result<String> {
    match bytes::open(source)? {
        Content::Parquet(file) => parquet::read(source, file, take).map(|()| "Parquet".into()),
        Content::Workbook(file) => workbook::read(source, file, sought, take),
        Content::Text(text) => read_text_rows(source, text, sought, take),
    }
}

fn read_text_rows(
    source: &str,
    mut text: impl BufRead,
    sought: ReadingHints<'_>,
    take: Take<'_>,
) -> Result<String> {
    // A program that sends one record and waits for its answer would never fill the head.
    let is_piped_json =
        source == STANDARD_INPUT && text.fill_buf().is_ok_and(|start| start.starts_with(b"{"));
    let (head, text) = bytes::peek(text, if is_piped_json { 1 } else { delimited::HEAD_BYTES })
        .map_err(bytes::failure(source))?;
    let name = source.to_lowercase();
    let is_json = match name.trim_end_matches(".gz").rsplit('.').next() {
        Some("json" | "jsonl" | "ndjson") => true,
        Some("csv" | "tsv") => false,
        _ => matches!(head.trim_ascii_start().first(), Some(b'{' | b'[')),
    };
    if let Some(line) = head.split(|&byte| byte == b'\n').position(|line| line.contains(&0)) {
        refuse!("{source}, line {}: a zero byte shows that {}", line + 1, bytes::SAVE_AS_UTF8);
    }
    if !is_json {
        return delimited::read(source, &head, text, sought, take);
    }
    let mut objects = Objects::new(source, text);
    while let Some(row) = objects.next_row(sought.is_text)? {
        take(row)?;
    }
    Ok("JSON".into())
}

fn too_long(place: &str) -> Error {
    let limit = RECORD_BYTES >> 20;
    let remedy = "Look for a quotation mark or bracket that is not closed, or write one record on each line";
    Error::Input(format!("the record is longer than {limit} MiB. {remedy}")).at(place)
}

#[cfg(test)]
mod tests;
