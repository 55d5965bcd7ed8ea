//! Rows of cells under a header, which may have a title above it.

use serde_json::{Map, Value};

use super::{Bad, Row, Sought};
use crate::{data::Line, error::Error};

/// The header is among this many rows.
pub const HEAD_ROWS: usize = 50;

/// An empty cell is null.
pub fn cell(text: &str) -> Value {
    // Files that were joined keep each one's BOM.
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() { Value::Null } else { text.replace("\r\n", "\n").into() }
}

pub fn formula_error(error: impl std::fmt::Display) -> Value {
    crate::data::line::unreadable(&format!("a formula's error, {error}"))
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
}

impl Header {
    /// The first row with the most wanted names. Without any, the first of the fullest.
    pub fn find(rows: &[Vec<Value>], sought: Sought<'_>) -> Self {
        let candidates = rows.iter().enumerate().map(|(row, cells)| {
            let known = cells.iter().filter_map(Value::as_str).map(sought.weight).sum();
            let filled = cells.iter().filter(|cell| !cell.is_null()).count();
            ((known, filled), Self { row, known, width: width(cells) })
        });
        candidates.rev().max_by_key(|(rank, _)| *rank).map_or_else(Self::default, |(_, header)| header)
    }
}

pub struct Table {
    rows_above: usize,
    header: Option<(Vec<Value>, Vec<Option<String>>)>,
    /// Whether a row longer than the header may be a cell that its separator split.
    can_split: bool,
    warned: bool,
}

impl Table {
    pub fn new(header: Header, can_split: bool) -> Self {
        Self { rows_above: header.row, header: None, can_split, warned: false }
    }

    pub fn has_header(&self) -> bool {
        self.header.is_some()
    }

    /// `None` for a row that holds no record.
    pub fn row(&mut self, place: String, mut cells: Vec<Value>) -> Option<Row> {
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
        if self.can_split && filled > named && cells.len() > header.len() {
            let cause = format!(
                "it has {} cells, and the header {}. Name each column, and put quotation marks around a cell \
                 that holds the separator",
                cells.len(),
                names.len()
            );
            return Some(Err(Bad { error: Error::Input(cause).at(place), record: cells.into() }));
        }
        if filled > named && !std::mem::replace(&mut self.warned, true) {
            note!("warning: {place} has a value in a column with no name. That column is left out");
        }
        if self.can_split && cells.len() > header.len() && !std::mem::replace(&mut self.warned, true) {
            note!(
                "warning: {place} has more cells than the header, and the last is empty. If a cell holds the \
                 separator, put quotation marks around it"
            );
        }
        cells.resize(names.len(), Value::Null);
        let fields: Map<_, _> =
            names.iter().zip(cells).filter_map(|(name, cell)| Some((name.clone()?, cell))).collect();
        Some(Ok(Line { place, fields }))
    }
}

/// A name that comes again gets a number, as "context" and "context 2" would be typed.
fn names(header: &[Value]) -> Vec<Option<String>> {
    let name = |(at, cell): (usize, &Value)| {
        let name = crate::data::line::as_text(cell)?;
        Some(match header[..at].iter().filter(|&earlier| earlier == cell).count() {
            0 => name,
            earlier => format!("{name} {}", earlier + 1),
        })
    };
    header.iter().enumerate().map(name).collect()
}
