//! Parquet, as Hugging Face's datasets and pandas write it.

use std::{
    fmt::Display,
    fs::File,
    panic::{self, AssertUnwindSafe},
};

use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::Value;

use super::{Take, bytes};
use crate::{
    data::Line,
    error::{Error, Result},
};

pub fn read(source: &str, file: File, take: Take<'_>) -> Result<()> {
    let packed = file.metadata().map_err(bytes::failure(source))?.len();
    let reader = guarded(source, || SerializedFileReader::new(file))?;
    let sizes = reader.metadata().row_groups().iter().map(|group| group.total_byte_size().unsigned_abs());
    bytes::limit_expansion(packed, sizes.fold(0, u64::saturating_add)).map_err(bytes::failure(source))?;
    let mut rows = guarded(source, || reader.get_row_iter(None))?;
    for number in 1.. {
        let row = guarded(source, || rows.next().map(|row| row.map(|row| row.to_json_value())).transpose())?;
        let Some(Value::Object(fields)) = row else { break };
        take(Ok(Line { place: format!("{source}, row {number}"), fields }))?;
    }
    Ok(())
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
