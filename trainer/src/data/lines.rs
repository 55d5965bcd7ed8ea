//! JSON-lines files, and the fields of a line.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use serde_json::{Map, Value};
use shared::Quadrant;

use crate::{
    error::{Error, Result, refuse},
    files,
};

pub const BUILT_IN_PREFIX: &str = "built-in:";

const SAVE_AS_UTF8: &str = "the text is not UTF-8. Save the file as UTF-8";

/// The text of a file, which is gzipped if its name ends in `.gz`.
pub(super) fn decoded<R: Read + 'static>(name: &str, bytes: R) -> impl BufRead + use<R> {
    let gzipped = Path::new(name).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
    let bytes: Box<dyn Read> = if gzipped { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
    BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))
}

/// `source` is a file or a part of the built-in sample.
fn open(source: &str) -> Result<impl BufRead> {
    let path = Path::new(source);
    let bytes: Box<dyn Read> = match source.strip_prefix(BUILT_IN_PREFIX) {
        Some("train") => Box::new(&include_bytes!("../../sample/train.jsonl")[..]),
        Some("test") => Box::new(&include_bytes!("../../sample/test.jsonl")[..]),
        Some("everyday") => Box::new(&include_bytes!("../../sample/everyday.jsonl")[..]),
        Some("junk") => Box::new(&include_bytes!("../../sample/junk.jsonl")[..]),
        Some(_) => {
            refuse!("there is no {source}. After {BUILT_IN_PREFIX} write train, test, everyday or junk")
        }
        None => Box::new(File::open(path).map_err(|error| files::unreadable(path, &error))?),
    };
    Ok(decoded(source, bytes))
}

fn read_failure(error: &io::Error) -> Error {
    Error::Input(match error.kind() {
        io::ErrorKind::InvalidData => SAVE_AS_UTF8.into(),
        _ => format!("{error}. Check that the path is a whole file"),
    })
}

pub fn read_text(source: &str) -> Result<String> {
    io::read_to_string(open(source)?).map_err(|error| read_failure(&error).at(source))
}

/// The objects of a file that has at least one. Blank lines are skipped.
pub fn read_lines(source: &str) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for (number, text) in (1..).zip(open(source)?.lines()) {
        let place = format!("{source}, line {number}");
        let text = text.map_err(|error| read_failure(&error).at(&place))?;
        if text.trim().is_empty() {
            continue;
        }
        let cause = match serde_json::from_str(&text) {
            Ok(Value::Object(fields)) => {
                lines.push(Line { place, fields });
                continue;
            }
            _ if text.trim_start().starts_with('[') => {
                "it starts a JSON array, which `jq -c '.[]'` turns into lines".into()
            }
            Ok(_) => "it is not a JSON object".to_owned(),
            Err(error) => format!("it is not valid JSON ({})", error.to_string().replace("line 1 ", "")),
        };
        refuse!("{place}: {cause}. Write one whole JSON object on each line");
    }
    if lines.is_empty() {
        refuse!("{source} is empty. Write one JSON object on each line");
    }
    Ok(lines)
}

#[derive(Clone, Debug)]
pub struct Line {
    /// The file and line, for messages.
    pub place: String,
    pub fields: Map<String, Value>,
}

/// The value of the key that is `name` in any letter case, with or without spaces around it.
pub(super) fn field<'a>(fields: &'a Map<String, Value>, name: &str) -> Option<&'a Value> {
    fields
        .get(name)
        .or_else(|| fields.iter().find(|(key, _)| key.trim().eq_ignore_ascii_case(name)).map(|(_, v)| v))
}

/// Text, or a number as it is written.
pub(super) fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

impl Line {
    pub fn get(&self, name: &str) -> Option<&Value> {
        field(&self.fields, name)
    }

    /// The error for a field that is missing or is not `expected`.
    pub fn bad_field(&self, name: &str, expected: &str) -> Error {
        let fault = match self.get(name) {
            Some(value) => format!("{name:?} is {:.60}. Make it {expected}", value.to_string()),
            None => {
                let keys: Vec<&String> = self.fields.keys().collect();
                format!("{name:?} is missing; the keys are {keys:?}. Add it as {expected}")
            }
        };
        Error::Input(fault).at(&self.place)
    }

    pub fn text(&self, name: &str) -> Result<String> {
        self.get(name).and_then(as_text).ok_or_else(|| self.bad_field(name, "text"))
    }

    /// One text or a list of them, without the blank ones. A missing field has none.
    pub fn texts(&self, name: &str) -> Result<Vec<String>> {
        let values = match self.get(name) {
            None | Some(Value::Null) => &[],
            Some(Value::Array(values)) => values.as_slice(),
            Some(value) => std::slice::from_ref(value),
        };
        let texts: Option<Vec<String>> = values.iter().map(as_text).collect();
        let texts = texts.ok_or_else(|| self.bad_field(name, "a list of texts"))?;
        Ok(texts.into_iter().filter(|text| !text.trim().is_empty()).collect())
    }

    pub fn quadrant(&self) -> Result<Quadrant> {
        let parsed = self.get("quadrant").and_then(Value::as_str).and_then(|text| text.parse().ok());
        parsed.ok_or_else(|| {
            self.bad_field("quadrant", "\"KG\", \"KN\", \"UG\" or \"UN\", which `era label` does")
        })
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.fields.insert(name.to_owned(), value.into());
    }
}
