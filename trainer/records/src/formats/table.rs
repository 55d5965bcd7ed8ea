//! Rows of cells under a header, which may have a title above it.

use std::collections::HashMap;

use serde_json::{Map, Value};
use support::{Error, Result};
use tracing::warn;

use super::{BadRow, ReadingHints, Row};
use crate::Line;

/// The header is among this many rows.
pub const HEAD_ROWS: usize = 50;
/// Twice what a spreadsheet has.
const BLANK_ROWS: usize = 1 << 21;
/// When so many rows all have more cells than the header, they end with a separator and were not shifted.
const ROWS_ALIKE: usize = 3;

pub fn too_blank(place: &str) -> Error {
    Error::Input(format!("over {BLANK_ROWS} rows in a row are empty. Delete them")).at(place)
}

/// An empty cell is null.
pub fn cell(text: &str) -> Value {
    // Files that were joined keep each one's BOM.
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() { Value::Null } else { text.replace("\r\n", "\n").into() }
}

pub fn formula_error(error: impl std::fmt::Display) -> Value {
    crate::line::unreadable(&format!("a formula's error, {error}"))
}

/// Up to the last cell that is filled.
pub fn width(cells: &[Value]) -> usize {
    cells.iter().rposition(|cell| !cell.is_null()).map_or(0, |last| last + 1)
}

#[derive(Clone, Copy, Default)]
pub struct Header {
    pub row: usize,
    /// The weight of its cells as names.
    pub known: usize,
    pub width: usize,
    /// The most that a row may have, empty ones included.
    cells: usize,
}

impl Header {
    /// The first row with the most wanted names. Without any, the first of the fullest.
    pub fn find(rows: &[Vec<Value>], sought: ReadingHints<'_>) -> Self {
        let candidates = rows.iter().enumerate().map(|(row, cells)| {
            let known = cells.iter().filter_map(Value::as_str).map(sought.weight).sum();
            let filled = cells.iter().filter(|cell| !cell.is_null()).count();
            ((known, filled), Self { row, known, width: width(cells), cells: cells.len() })
        });
        let Some((_, mut header)) = candidates.rev().max_by_key(|(rank, _)| *rank) else {
            return Self::default();
        };
        let below: Vec<_> = rows[header.row + 1..].iter().filter(|cells| width(cells) > 0).collect();
        // The last of them may be cut.
        let whole = &below[..below.len().saturating_sub(1).max(below.len().min(ROWS_ALIKE))];
        if whole.len() >= ROWS_ALIKE
            && whole.iter().all(|cells| cells.len() == whole[0].len() && width(cells) <= header.width)
        {
            header.cells = header.cells.max(whole[0].len());
        }
        header
    }
}

pub struct Table {
    rows_above: usize,
    header: Option<(Vec<Value>, Vec<Option<String>>)>,
    /// Where a separator can split a cell, a longer row has been shifted.
    most_cells: Option<usize>,
    blank_rows: usize,
    warned: bool,
}

impl Table {
    pub fn new(header: Header, can_split: bool) -> Self {
        Self {
            rows_above: header.row,
            header: None,
            most_cells: can_split.then_some(header.cells),
            blank_rows: 0,
            warned: false,
        }
    }

    pub fn has_header(&self) -> bool {
        self.header.is_some()
    }

    /// `None` for a row that holds no record.
    pub fn row(&mut self, place: String, cells: Vec<Value>) -> Result<Option<Row>> {
        self.blank_rows = if width(&cells) == 0 { self.blank_rows + 1 } else { 0 };
        if self.blank_rows > BLANK_ROWS { Err(too_blank(&place)) } else { Ok(self.record(place, cells)) }
    }

    fn record(&mut self, place: String, mut cells: Vec<Value>) -> Option<Row> {
        let Some((header, names)) = &self.header else {
            match self.rows_above.checked_sub(1) {
                Some(fewer) => self.rows_above = fewer,
                None => self.header = Some((cells.clone(), names(&cells))),
            }
            return None;
        };
        // Files that were joined repeat their header.
        let (filled, named) = (width(&cells), width(header));
        if filled == 0 || cells[..filled] == header[..named] {
            return None;
        }
        if self.most_cells.is_some_and(|most| cells.len() > if filled > named { header.len() } else { most })
        {
            let cause = format!(
                "it has {} cells, and the header {}. Name each column, and put quotation marks around a cell \
                 that holds the separator",
                cells.len(),
                names.len()
            );
            return Some(Err(BadRow { error: Error::Input(cause).at(place), record: cells.into() }));
        }
        if filled > named && !std::mem::replace(&mut self.warned, true) {
            warn!("{place} has a value in a column with no name. That column is left out");
        }
        cells.resize(names.len(), Value::Null);
        let fields: Map<_, _> =
            names.iter().zip(cells).filter_map(|(name, cell)| Some((name.clone()?, cell))).collect();
        Some(Ok(Line { place, fields }))
    }
}

/// A name that comes again gets a number, as "context" and "context 2" would be typed.
fn names(header: &[Value]) -> Vec<Option<String>> {
    let mut counts: HashMap<String, usize> = HashMap::new();
    let name = |cell: &Value| {
        let name = crate::line::as_text(cell)?;
        Some(match *counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => name,
            count => format!("{name} {count}"),
        })
    };
    header.iter().map(name).collect()
}
