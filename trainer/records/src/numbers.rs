//! JSON's numbers as they were written, where they stand for text: version 3.10 is not 3.1.

use std::collections::HashMap;

use serde_json::{Value, value::RawValue};

/// Whether the value under a key is text, such as an answer.
pub type IsText<'a> = &'a dyn Fn(&str) -> bool;

/// Whole numbers of up to 64 bits stay numbers, since they lose nothing.
pub fn parse(json: &str, is_text: IsText<'_>) -> serde_json::Result<Value> {
    let mut value = serde_json::from_str(json)?;
    restore(&mut value, json, is_text)?;
    Ok(value)
}

/// For a value that is text throughout.
pub fn parse_as_text(json: &str) -> serde_json::Result<Value> {
    let mut value = serde_json::from_str(json)?;
    restore_all(&mut value, json)?;
    Ok(value)
}

fn has_float(value: &Value) -> bool {
    value.is_f64() || children(value).any(|(_, child)| has_float(child))
}

fn has_float_for_text(value: &Value, is_text: IsText<'_>) -> bool {
    children(value).any(|(key, child)| {
        has_float(child) && (key.is_some_and(is_text) || has_float_for_text(child, is_text))
    })
}

fn children(value: &Value) -> impl Iterator<Item = (Option<&str>, &Value)> {
    let listed = value.as_array().into_iter().flatten().map(|child| (None, child));
    listed.chain(value.as_object().into_iter().flatten().map(|(key, child)| (Some(key.as_str()), child)))
}

fn restore(value: &mut Value, json: &str, is_text: IsText<'_>) -> serde_json::Result<()> {
    if !has_float_for_text(value, is_text) {
        return Ok(());
    }
    each_child(value, json, |key, child, json| match key.is_some_and(is_text) {
        true => restore_all(child, json),
        false => restore(child, json, is_text),
    })
}

fn restore_all(value: &mut Value, json: &str) -> serde_json::Result<()> {
    if value.is_f64() {
        *value = json.trim().into();
    }
    if has_float(value) { each_child(value, json, |_, child, json| restore_all(child, json)) } else { Ok(()) }
}

/// With its key, and its own part of `json`.
fn each_child(
    value: &mut Value,
    json: &str,
    visit: impl Fn(Option<&str>, &mut Value, &str) -> serde_json::Result<()>,
) -> serde_json::Result<()> {
    match value {
        Value::Array(list) => {
            let written: Vec<&RawValue> = serde_json::from_str(json)?;
            list.iter_mut().zip(written).try_for_each(|(child, written)| visit(None, child, written.get()))
        }
        Value::Object(fields) => {
            let written: HashMap<String, &RawValue> = serde_json::from_str(json)?;
            fields.iter_mut().try_for_each(|(key, child)| visit(Some(key), child, written[key].get()))
        }
        _ => Ok(()),
    }
}
