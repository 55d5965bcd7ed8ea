//! CSV that a spreadsheet opens safely.

use std::path::Path;

use serde::Serialize;
use support::{Result, files};

/// A spreadsheet would run a cell that starts with one of these.
pub fn as_text(cell: &str) -> String {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']) || cell.starts_with(['\t', '\r']);
    if is_formula { format!("'{cell}") } else { cell.to_owned() }
}

/// Users' text must have been through [`as_text`].
pub fn write(path: &Path, rows: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
    // Without the BOM, Excel would not take it for UTF-8.
    let mut table = csv::Writer::from_writer("\u{feff}".as_bytes().to_vec());
    rows.into_iter().try_for_each(|row| table.serialize(row)).expect("the rows are alike");
    files::write(path, &table.into_inner().expect("writing to memory cannot fail"))
}
