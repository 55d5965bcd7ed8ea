//! CSV and TSV, with whichever separator gives a header.

use std::{
    cmp::Reverse,
    io::{self, Read},
};

use csv::{ByteRecord, ReaderBuilder};
use serde_json::Value;

use super::{
    Bad, RECORD_BYTES, Sought, Take, bytes,
    table::{HEAD_ROWS, Header, Table, cell, formula_error, width},
    too_long,
};
use crate::error::Result;

/// The separator and the header are chosen on so many bytes.
pub const HEAD_BYTES: u64 = 1 << 18;

const SEPARATORS: [(u8, &str); 4] = [(b',', "commas"), (b'\t', "tabs"), (b';', "semicolons"), (b'|', "bars")];

/// Keeps what was read, since the parser forgives a quotation mark that swallows the rows after it.
struct Kept<R> {
    inner: R,
    bytes: Vec<u8>,
}

impl<R: Read> Read for Kept<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = if self.bytes.len() > RECORD_BYTES { 0 } else { self.inner.read(buffer)? };
        self.bytes.extend(&buffer[..count]);
        Ok(count)
    }
}

struct Rows<R> {
    reader: csv::Reader<Kept<R>>,
    separator: u8,
    line_end: u8,
    line: usize,
    taken: u64,
}

struct Written {
    line: usize,
    bytes: Vec<u8>,
    /// `None` if its quotation marks do not pair up.
    cells: Option<Vec<Value>>,
}

impl<R: Read> Rows<R> {
    fn new(text: R, separator: u8, line_end: u8) -> Self {
        let kept = Kept { inner: text, bytes: Vec::new() };
        let reader =
            ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(kept);
        Self { reader, separator, line_end, line: 1, taken: 0 }
    }

    fn next(&mut self) -> io::Result<Option<Written>> {
        let mut record = ByteRecord::new();
        if !self.reader.read_byte_record(&mut record)? {
            return Ok(None);
        }
        let length = self.reader.position().byte() - self.taken;
        self.taken += length;
        let mut bytes: Vec<u8> = self.reader.get_mut().bytes.drain(..length as usize).collect();
        let lines = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte == self.line_end).count();
        let blank = bytes.iter().take_while(|byte| b"\r\n".contains(byte)).count();
        let line = self.line + lines(&bytes[..blank]);
        self.line += lines(&bytes);
        bytes.drain(..blank);

        let (text, separator) = (String::from_utf8_lossy(&bytes), char::from(self.separator));
        let cells: Vec<_> = record.iter().map(String::from_utf8_lossy).collect();
        let cells = if is_well_quoted(&text, &cells, separator) {
            cells.iter().map(|text| typed_cell(text, separator)).collect()
        } else if separator == '\t' && !text.trim_end().contains('\n') {
            // Most programs that write tabs give quotation marks no meaning.
            text.split('\t').map(|text| typed_cell(text, separator)).collect()
        } else {
            None
        };
        Ok(Some(Written { line, bytes, cells }))
    }
}

/// `None` for one whose quotation marks have gone astray.
fn typed_cell(text: &str, separator: char) -> Option<Value> {
    let is_whole_number = |text: &&str| text.parse::<i64>().is_ok();
    match text.trim() {
        _ if separator == '\t' && text.contains('\t') && text.contains('\n') => None,
        // After a space, the parser takes a quotation mark for text.
        quoted if text.starts_with(" \"") && quoted.matches('"').count() % 2 == 1 => None,
        quoted if text.starts_with(" \"") && quoted.ends_with('"') => {
            Some(cell(&quoted[1..quoted.len() - 1].replace("\"\"", "\"")))
        }
        // As pandas and Excel write a missing value, and a whole number in a column that has one.
        "nan" | "#N/A" => Some(Value::Null),
        error @ ("#NAME?" | "#REF!" | "#VALUE!" | "#DIV/0!" | "#NUM!" | "#NULL!") => {
            Some(formula_error(error))
        }
        other => Some(cell(other.strip_suffix(".0").filter(is_whole_number).unwrap_or(other))),
    }
}

/// Whether each cell that opens with a quotation mark ends with one.
fn is_well_quoted(text: &str, cells: &[impl AsRef<str>], separator: char) -> bool {
    let rest = cells.iter().map(AsRef::as_ref).try_fold(text, |rest, cell| {
        let rest = match rest.starts_with('"') {
            true => rest
                .strip_prefix(&format!("\"{}\"", cell.trim_end_matches(' ').replace('"', "\"\"")))
                .map(|rest| rest.trim_start_matches(' '))
                .or_else(|| rest.strip_prefix(&format!("\"{}\"", cell.replace('"', "\"\""))))?,
            false => rest.strip_prefix(cell)?,
        };
        Some(rest.strip_prefix(separator).unwrap_or(rest))
    });
    rest.is_some()
}

pub fn read(
    source: &str,
    head: &[u8],
    text: impl Read,
    sought: Sought<'_>,
    take: Take<'_>,
) -> Result<String> {
    let line_end = if head.contains(&b'\n') { b'\n' } else { b'\r' };
    let trial = |(separator, name)| {
        let mut rows = Rows::new(head, separator, line_end);
        let rows = std::iter::from_fn(|| rows.next().ok()?).take(HEAD_ROWS);
        let rows: Vec<Vec<Value>> = rows.map(|row| row.cells.unwrap_or_default()).collect();
        let header = Header::find(&rows, sought);
        let is_misfit = |cells: &&Vec<Value>| cells.is_empty() || width(cells) > header.width;
        (
            (header.known, Reverse(rows.iter().filter(is_misfit).count()), header.width),
            (separator, name, header),
        )
    };
    let trials = SEPARATORS.into_iter().rev().map(trial);
    let (_, (separator, name, header)) = trials.max_by_key(|(rank, _)| *rank).expect("there are separators");

    let (mut rows, mut table) = (Rows::new(text, separator, line_end), Table::new(header, true));
    let mut header_line = 0;
    while let Some(Written { line, bytes, cells }) = rows.next().map_err(bytes::failure(source))? {
        let place = format!("{source}, line {line}");
        if bytes.len() > RECORD_BYTES {
            return Err(too_long(&place));
        }
        let unpaired = "a quotation mark does not enclose one cell. Put one at each end with no space outside, and double any inside";
        let row = match (bytes::utf8(source, line, &bytes), cells) {
            (Err(error), _) if !table.has_header() => return Err(error),
            (Err(error), _) => Some(Err(Bad { error, ..Bad::new(&place, "", &bytes) })),
            (_, None) if table.has_header() => Some(Err(Bad::new(&place, unpaired, &bytes))),
            (_, cells) => {
                header_line = if table.has_header() { header_line } else { line };
                table.row(place, cells.unwrap_or_default())
            }
        };
        row.map(&mut *take).transpose()?;
    }
    Ok(format!("a table separated by {name}, with its header on line {header_line}"))
}
