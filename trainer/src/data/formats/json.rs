//! The objects of JSON lines or of an array, one at a time, so that a file need not fit in memory.

use std::io::BufRead;

use serde_json::Value;

use super::{Bad, RECORD_BYTES, Row, bytes, too_long};
use crate::{
    data::Line,
    error::{Error, Result, refuse},
};

pub struct Objects<R> {
    source: String,
    text: R,
    line: usize,
    count: usize,
    within: Within,
    /// An object has been whole on its line, so a brace that starts a line starts a record.
    one_a_line: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    File,
    Array,
    /// The array of `{"data": [`, as SQuAD and TriviaQA have it.
    Wrapper,
}

/// One value's bytes, found by following its brackets and quotes.
#[derive(Default)]
struct Scan {
    bytes: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
    lines: usize,
}

enum Stop {
    /// The byte belongs to what follows.
    Before,
    After,
    Wrapper,
}

impl Scan {
    fn step(&mut self, byte: u8, within: Within, one_a_line: bool) -> Option<Stop> {
        match byte {
            b'\n' if self.in_string && within == Within::File => return Some(Stop::Before),
            _ if self.escaped => self.escaped = false,
            b'\\' if self.in_string => self.escaped = true,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => {}
            b'\n' if self.depth == 0 => return Some(Stop::Before),
            b',' | b']' if self.depth == 0 && within != Within::File => return Some(Stop::Before),
            b'{' if within == Within::File && self.is_cut_off(one_a_line) => return Some(Stop::Before),
            b'[' if within == Within::File && self.opens_wrapper() => return Some(Stop::Wrapper),
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' if self.depth == 1 => {
                self.depth = 0;
                self.bytes.push(byte);
                return Some(Stop::After);
            }
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            // Python writes a missing number so.
            b'N' if self.bytes.ends_with(b"Na") => {
                self.bytes.splice(self.bytes.len() - 2.., *b"null");
                return None;
            }
            _ => {}
        }
        self.lines += usize::from(byte == b'\n');
        self.bytes.push(byte);
        None
    }

    /// Whether a brace that comes now starts the next record.
    fn is_cut_off(&self, one_a_line: bool) -> bool {
        self.bytes.ends_with(b"\n")
            && (one_a_line || !matches!(self.bytes.trim_ascii_end().last(), Some(b'[' | b',' | b':')))
    }

    fn opens_wrapper(&self) -> bool {
        if self.depth != 1 || self.bytes.len() > 200 {
            return false;
        }
        let Ok(Value::Object(fields)) = serde_json::from_slice(&[&self.bytes[..], b"0}"].concat()) else {
            return false;
        };
        let keys: Vec<String> = fields.keys().map(|key| key.to_lowercase()).collect();
        keys == ["data"] || keys == ["version", "data"]
    }
}

impl<R: BufRead> Objects<R> {
    pub fn new(source: &str, text: R) -> Self {
        Self { source: source.to_owned(), text, line: 1, count: 0, within: Within::File, one_a_line: false }
    }

    pub fn next_row(&mut self) -> Result<Option<Row>> {
        loop {
            let next = self.text.fill_buf().map_err(bytes::failure(&self.source))?.first().copied();
            match (next, self.within) {
                (None, Within::File) => return Ok(None),
                (None, _) => return Err(self.cut_short()),
                (Some(b'\n'), _) => self.line += 1,
                (Some(b',' | b' ' | b'\t' | b'\r'), _) => {}
                (Some(b'['), Within::File) => self.within = Within::Array,
                (Some(b']'), Within::Array) => self.within = Within::File,
                (Some(b']'), Within::Wrapper) => {
                    // The rest of the wrapper holds no record.
                    self.scan(Scan { depth: 2, ..Scan::default() })?;
                    self.within = Within::File;
                    continue;
                }
                (Some(_), _) => match self.next_value()? {
                    None => continue,
                    row => return Ok(row),
                },
            }
            self.text.consume(1);
        }
    }

    fn cut_short(&self) -> Error {
        let cause = format!("it ends inside a JSON array, after {} records", self.count);
        bytes::failure(&self.source)(std::io::Error::other(cause))
    }

    /// `None` where a wrapper opens.
    fn scan(&mut self, mut scan: Scan) -> Result<Option<Scan>> {
        let (within, one_a_line) = (self.within, self.one_a_line);
        loop {
            let buffer = self.text.fill_buf().map_err(bytes::failure(&self.source))?;
            let mut steps = buffer.iter().enumerate();
            let stop = steps.find_map(|(at, &byte)| Some((at, scan.step(byte, within, one_a_line)?)));
            let used = match stop {
                Some((at, Stop::Before)) => at,
                Some((at, _)) => at + 1,
                None if buffer.is_empty() && within != Within::File => return Err(self.cut_short()),
                None => buffer.len(),
            };
            self.text.consume(used);
            if scan.bytes.len() > RECORD_BYTES {
                return Err(too_long(&format!("{}, line {}", self.source, self.line)));
            }
            if stop.is_some() || used == 0 {
                self.line += scan.lines;
                return Ok((!matches!(stop, Some((_, Stop::Wrapper)))).then_some(scan));
            }
        }
    }

    fn next_value(&mut self) -> Result<Option<Row>> {
        let line = self.line;
        let Some(scan) = self.scan(Scan::default())? else {
            self.within = Within::Wrapper;
            return Ok(None);
        };
        self.count += 1;
        let place = match self.within {
            Within::File => format!("{}, line {line}", self.source),
            _ => format!("{}, line {line}, record {}", self.source, self.count),
        };
        let bad = |cause: String| Bad::new(&place, cause, scan.bytes.trim_ascii_end());
        let text = match bytes::utf8(&self.source, line, &scan.bytes) {
            Ok(text) => text,
            Err(error) => return Ok(Some(Err(Bad { error, ..bad(String::new()) }))),
        };
        Ok(Some(match serde_json::from_str(text) {
            Ok(Value::Object(fields)) => {
                self.one_a_line |= scan.lines == 0 && self.within == Within::File;
                Ok(Line { place, fields })
            }
            Ok(_) => Err(bad("it is not a JSON object. Write each record as {\"question\": ...}".into())),
            Err(error) => {
                let message = error.to_string();
                let cause = message.split(" at line ").next().unwrap_or_default();
                if cause.starts_with("recursion limit") {
                    refuse!("{place}: it is nested more than 128 levels deep. Flatten the record");
                }
                let (line, column) = (line + error.line().saturating_sub(1).min(scan.lines), error.column());
                Err(bad(format!(
                    "it is not valid JSON ({cause}, at line {line}, column {column}). Correct it"
                )))
            }
        }))
    }
}
