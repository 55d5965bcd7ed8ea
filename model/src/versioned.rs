use serde::de::DeserializeOwned;

use crate::Error;

/// A file from a later release is named as such, and not as damaged.
pub fn parse_versioned<T: DeserializeOwned>(file: &str, json: &[u8], newest: u64) -> Result<T, Error> {
    let damaged = |error| Error::damaged(file, error);
    let value: serde_json::Value = serde_json::from_slice(json).map_err(damaged)?;
    match value["format_version"].as_u64() {
        Some(version) if version > newest => Err(Error::NewerFormat { file: file.to_owned(), version }),
        _ => serde_json::from_value(value).map_err(damaged),
    }
}
