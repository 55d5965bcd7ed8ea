//! The objects of JSON lines or of an array, one at a time, so that a file need not fit in memory.

use std::{io::Read, sync::LazyLock};

use regex::bytes::{Captures, Regex};
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};
use support::{Error, Result, refuse};

use super::{BadRow, RECORD_BYTES, Row, bytes, too_long};
use crate::{
    Line,
    numbers::{self, IsText},
};

const READ_BYTES: usize = if cfg!(test) { 3 } else { 1 << 16 };
const WRAPPER_BYTES: usize = 200;

/// `{"data": [`, as SQuAD and TriviaQA have it.
static WRAPPER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^\{\s*(?i:"version"\s*:[^,\[{]*,\s*)?(?i:"data")\s*:\s*\["#));
/// Python writes a missing number as NaN, which is not JSON.
static STRING_OR_NAN: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?:[^"\\\n]|\\.)*"?|NaN"#));

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?-u){text}")).expect("the pattern is valid")
}

/// Reading on from here could wait for a program that is itself waiting for an answer.
fn ends_a_record(text: &[u8]) -> bool {
    text.ends_with(b"}\n") || text.ends_with(b"}\r\n")
}

pub struct Objects<R> {
    source: String,
    text: R,
    /// What has been read, and how much of it is done with.
    window: Vec<u8>,
    done: usize,
    may_have_nan: bool,
    line: usize,
    column: usize,
    count: usize,
    within: Within,
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    File,
    Array,
    Wrapper,
}

impl<R: Read> Objects<R> {
    pub fn new(source: &str, text: R) -> Self {
        let (source, window, within) = (source.to_owned(), Vec::new(), Within::File);
        Self { source, text, window, done: 0, may_have_nan: false, line: 1, column: 0, count: 0, within }
    }

    pub fn next_row(&mut self, is_text: IsText<'_>) -> Result<Option<Row>> {
        loop {
            while self.rest().len() < WRAPPER_BYTES && !ends_a_record(self.rest()) && self.read_more()? {}
            match (self.rest().first(), self.within) {
                (None, Within::File) => return Ok(None),
                (None, _) => return Err(self.cut_short()),
                (Some(b',' | b' ' | b'\t' | b'\r' | b'\n'), _) => {
                    self.pass(self.rest().iter().take_while(|byte| b", \t\r\n".contains(byte)).count());
                }
                (Some(b'['), Within::File) => self.enter(Within::Array, 1),
                (Some(b']'), Within::Array) => self.enter(Within::File, 1),
                (Some(b']'), Within::Wrapper) => {
                    // The rest of the wrapper holds no record. With this start it is an object to pass over.
                    self.window.splice(self.done..self.done, *br#"{"":["#);
                    let length = self.value_length()?.map_err(|_| self.cut_short())?;
                    self.enter(Within::File, length);
                }
                (Some(_), within) => match WRAPPER.find(self.rest()).filter(|_| within == Within::File) {
                    Some(opening) => self.enter(Within::Wrapper, opening.end()),
                    None => return self.record(is_text).map(Some),
                },
            }
        }
    }

    fn rest(&self) -> &[u8] {
        &self.window[self.done..]
    }

    fn pass(&mut self, count: usize) {
        let passed = &self.window[self.done..][..count];
        self.line += passed.iter().filter(|&&byte| byte == b'\n').count();
        self.column = passed.iter().rev().position(|&byte| byte == b'\n').unwrap_or(self.column + count);
        self.done += count;
    }

    fn enter(&mut self, within: Within, opening: usize) {
        self.within = within;
        self.pass(opening);
    }

    /// Doubles the window, so that parsing a long record again and again stays linear. False at the end.
    fn read_more(&mut self) -> Result<bool> {
        self.window.drain(..std::mem::take(&mut self.done));
        if self.window.len() > RECORD_BYTES {
            return Err(too_long(&format!("{}, line {}", self.source, self.line)));
        }
        let wanted = self.window.len().min(RECORD_BYTES + 1 - self.window.len()).max(READ_BYTES);
        let (start, mut end) = (self.window.len(), self.window.len());
        self.window.resize(start + wanted, 0);
        while end < start + wanted && !ends_a_record(&self.window[start..end]) {
            match self.text.read(&mut self.window[end..]).map_err(bytes::failure(&self.source))? {
                0 => break,
                count => end += count,
            }
        }
        self.window.truncate(end);
        self.may_have_nan = true;
        Ok(end > start)
    }

    fn cut_short(&self) -> Error {
        let cause = format!("it ends inside a JSON array, after {} records", self.count);
        bytes::failure(&self.source)(std::io::Error::other(cause))
    }

    /// Of the value that comes next, unless it is not JSON.
    fn value_length(&mut self) -> Result<serde_json::Result<usize>> {
        loop {
            let mut values = Deserializer::from_slice(self.rest()).into_iter::<IgnoredAny>();
            let Some(Err(error)) = values.next() else { return Ok(Ok(values.byte_offset())) };
            if !error.is_eof() && std::mem::take(&mut self.may_have_nan) {
                let null =
                    |found: &Captures<'_>| if &found[0] == b"NaN" { b"null" } else { &found[0] }.to_vec();
                (self.window, self.done) = (STRING_OR_NAN.replace_all(self.rest(), null).into_owned(), 0);
                continue;
            }
            // The window may end inside "NaN", or inside a number.
            let may_be_cut = error.is_eof() || Self::is_at_the_end(self.rest(), &error);
            if !(may_be_cut && self.read_more()?) {
                return Ok(Err(error));
            }
        }
    }

    fn is_at_the_end(text: &[u8], error: &serde_json::Error) -> bool {
        let above = text.split_inclusive(|&byte| byte == b'\n').take(error.line().saturating_sub(1));
        above.map(<[u8]>::len).sum::<usize>() + error.column() + "NaN".len() > text.len()
    }

    /// Of a record that is not JSON: as far as the next line that is indented no more, and does not close it.
    fn broken_length(&mut self) -> Result<usize> {
        let (mut length, column) = (0, self.column);
        loop {
            for line in self.rest()[length..].split_inclusive(|&byte| byte == b'\n') {
                let text = line.trim_ascii_start();
                let indent = line.len() - text.len();
                let closes_it = (indent == column || self.within == Within::File) && text.starts_with(b"}");
                if length > 0 && !text.is_empty() && indent <= column && !closes_it {
                    return Ok(length);
                }
                length += if line.ends_with(b"\n") { line.len() } else { 0 };
            }
            if !self.read_more()? {
                return Ok(self.rest().len());
            }
        }
    }

    fn record(&mut self, is_text: IsText<'_>) -> Result<Row> {
        let place = match self.within {
            Within::File => format!("{}, line {}", self.source, self.line),
            _ => format!("{}, line {}, record {}", self.source, self.line, self.count + 1),
        };
        let length = match self.value_length()? {
            Ok(length) => length,
            Err(error) if self.within == Within::File || !error.is_eof() && self.column < WRAPPER_BYTES => {
                self.broken_length()?
            }
            Err(error) if error.is_eof() => return Err(self.cut_short()),
            Err(error) => refuse!("{place}: {}", self.invalid(&error)),
        };
        let written = self.rest()[..length].trim_ascii_end();
        let bad = |cause: &str| BadRow::new(&place, cause, written);
        let row =
            match bytes::utf8(&self.source, self.line, written).map(|text| numbers::parse(text, is_text)) {
                Err(error) => Err(BadRow { error, ..bad("") }),
                Ok(Ok(Value::Object(fields))) => Ok(Line { place, fields }),
                Ok(Ok(_)) => Err(bad("it is not a JSON object. Write each record as {\"question\": ...}")),
                Ok(Err(error)) if error.to_string().starts_with("recursion limit") => {
                    refuse!("{place}: it is nested more than 128 levels deep. Flatten the record")
                }
                Ok(Err(error)) => Err(bad(&self.invalid(&error))),
            };
        self.count += 1;
        self.pass(length);
        Ok(row)
    }

    fn invalid(&self, error: &serde_json::Error) -> String {
        let (message, below) = (error.to_string(), error.line().saturating_sub(1));
        let cause = message.split(" at line ").next().unwrap_or_default();
        let (line, column) = (self.line + below, error.column() + if below == 0 { self.column } else { 0 });
        format!("it is not valid JSON ({cause}, at line {line}, column {column}). Correct it")
    }
}
