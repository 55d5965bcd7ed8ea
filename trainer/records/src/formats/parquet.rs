//! Parquet, as Hugging Face's datasets and pandas write it.

use std::{
    fmt::Display,
    fs::File,
    panic::{self, AssertUnwindSafe},
};

use parquet::{
    basic::LogicalType,
    file::reader::{FileReader, SerializedFileReader},
    record::{Field, Row},
};
use serde_json::{Value, json};
use support::{Error, Result};

use super::{Take, bytes};
use crate::Line;

pub fn read(source: &str, file: File, take: Take<'_>) -> Result<()> {
    let packed = file.metadata().map_err(bytes::failure(source))?.len();
    let reader = guarded(source, || SerializedFileReader::new(file))?;
    let sizes = reader.metadata().row_groups().iter().map(|group| group.total_byte_size().unsigned_abs());
    bytes::limit_expansion(packed, sizes.fold(0, u64::saturating_add)).map_err(bytes::failure(source))?;
    let columns = reader.metadata().file_metadata().schema().get_fields().iter();
    let times = columns.filter(|column| {
        matches!(column.get_basic_info().logical_type_ref(), Some(LogicalType::Timestamp { .. }))
    });
    let times: Vec<&str> = times.map(|column| column.name()).collect();
    let mut rows = guarded(source, || reader.get_row_iter(None))?;
    for number in 1.. {
        let row = guarded(source, || rows.next().map(|row| row.map(|row| object(&row))).transpose())?;
        let Some(Value::Object(mut fields)) = row else { break };
        // How a time should be written is not stored, so it becomes a value that no field accepts.
        for (_, value) in fields.iter_mut().filter(|(name, _)| times.contains(&name.as_str())) {
            *value = json!({"a timestamp": value});
        }
        take(Ok(Line { place: format!("{source}, row {number}"), fields }))?;
    }
    Ok(())
}

fn object(row: &Row) -> Value {
    row.get_column_iter().map(|(name, field)| (name.clone(), value(field))).collect()
}

fn value(field: &Field) -> Value {
    match field {
        Field::Group(row) => object(row),
        Field::ListInternal(list) => list.elements().iter().map(value).collect(),
        Field::Bytes(bytes) => {
            bytes.as_utf8().map_or_else(|_| json!({"bytes that are not UTF-8": bytes.len()}), Value::from)
        }
        // Widening would turn 3.14 into 3.140000104904175.
        Field::Float(number) => number.to_string().into(),
        // pandas holds the year 1931 as a double, in a column that has an empty cell.
        Field::Double(number) if *number == f64::from(*number as i32) => json!(*number as i32),
        other => other.to_json_value(),
    }
}

/// The library panics on some damage, and on column types that it lacks.
fn guarded<T, E: Display>(source: &str, work: impl FnOnce() -> std::result::Result<T, E>) -> Result<T> {
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    panic::set_hook(hook);
    let cause = match result {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it is damaged, or has a column of an unusual type".into(),
    };
    let remedy = "Check that it is whole, or save it with Snappy or as JSON lines";
    Err(Error::Input(format!("cannot read {source} as Parquet: {cause}. {remedy}")))
}
