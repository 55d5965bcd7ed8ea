//! One row of a file, and its fields.

use serde::Serialize;
use serde_json::{Map, Value, json};
use shared::{Quadrant, answers::normalise};
use support::{Error, Result};

pub type Fields = Map<String, Value>;

const UNREADABLE: &str = "unreadable";

#[derive(Clone, Debug)]
pub struct Line {
    /// The file and line, for messages.
    pub place: String,
    pub fields: Fields,
}

/// A name without its letter case, spaces and punctuation.
pub(super) fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn is_named(key: &str, name: &str) -> bool {
    let letters = |name: &'_ str| -> Vec<u8> { name.bytes().filter(u8::is_ascii_alphanumeric).collect() };
    key.is_ascii() && letters(key).eq_ignore_ascii_case(&letters(name))
}

pub(super) fn field<'a>(fields: &'a Fields, name: &str) -> Option<&'a Value> {
    fields.get(name).or_else(|| fields.iter().find(|(key, _)| is_named(key, name)).map(|(_, value)| value))
}

pub(super) fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        Value::Bool(truth) => Some(truth.to_string()),
        _ => None,
    }
}

/// A value that no field accepts, and that messages call `what`.
pub(super) fn unreadable(what: &str) -> Value {
    json!({UNREADABLE: what})
}

impl Line {
    pub fn get(&self, name: &str) -> Option<&Value> {
        field(&self.fields, name)
    }

    pub fn bad_value(&self, name: &str, value: &Value, expected: &str) -> Error {
        let described = value[UNREADABLE].as_str().or(value.is_null().then_some("empty"));
        let value = described.map_or_else(|| value.to_string(), str::to_owned);
        Error::Input(format!("{name:?} is {value:.60}. Make it {expected}")).at(&self.place)
    }

    pub fn missing(&self, name: &str, remedy: &str) -> Error {
        let keys: Vec<String> = self.fields.keys().take(20).map(|key| format!("{key:.40}")).collect();
        Error::Input(format!("{name:?} is missing; the fields are {keys:?}. {remedy}")).at(&self.place)
    }

    /// The error for a field that is missing or is not `expected`.
    pub fn bad_field(&self, name: &str, expected: &str) -> Error {
        match self.get(name) {
            Some(value) => self.bad_value(name, value, expected),
            None => self.missing(name, &format!("Add it as {expected}")),
        }
    }

    pub fn text(&self, name: &str) -> Result<String> {
        self.get(name).and_then(as_text).ok_or_else(|| self.bad_field(name, "text"))
    }

    /// `None` where the field is missing, null or blank.
    pub fn optional_text(&self, name: &str) -> Result<Option<String>> {
        let text = self.get(name).filter(|value| !value.is_null()).map(|_| self.text(name)).transpose()?;
        Ok(text.filter(|text| !text.trim().is_empty()))
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        match self.optional_text(name)?.map(|text| normalise(&text)).as_deref() {
            None => Ok(None),
            Some("true" | "yes" | "y" | "x" | "1") => Ok(Some(true)),
            Some("false" | "no" | "n" | "0") => Ok(Some(false)),
            Some(_) => Err(self.bad_field(name, "true or false")),
        }
    }

    pub fn quadrant(&self) -> Result<Quadrant> {
        let parsed = self.get("quadrant").and_then(Value::as_str).and_then(|text| text.parse().ok());
        parsed.ok_or_else(|| {
            self.bad_field("quadrant", "\"KG\", \"KN\", \"UG\" or \"UN\", which `era label` does")
        })
    }

    /// Sets each field of a struct.
    pub fn set_all(&mut self, fields: &impl Serialize) {
        if let Value::Object(fields) = json!(fields) {
            self.fields.extend(fields);
        }
    }

    /// Under every spelling that [`Self::get`] would find.
    pub fn remove(&mut self, name: &str) {
        self.fields.retain(|key, _| !is_named(key, name));
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.fields.insert(name.to_owned(), value.into());
    }
}
