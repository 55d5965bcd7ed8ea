//! CSV and TSV, with whichever separator gives a header.

use std::{
    cmp::Reverse,
    io::{self, Read},
};

use csv::{ByteRecord, ReaderBuilder};
use serde_json::Value;
use support::{Error, Result};

use super::{
    BadRow, RECORD_BYTES, ReadingHints, Take, bytes,
    table::{HEAD_ROWS, Header, Table, cell, formula_error, too_blank, width},
    too_long,
};

/// The separator and the header are chosen on so many bytes.
pub const HEAD_BYTES: u64 = 1 << 18;

const SEPARATORS: [(u8, &str); 4] = [(b',', "commas"), (b'\t', "tabs"), (b';', "semicolons"), (b'|', "bars")];

/// Keeps what was read, for a bad row's record and for line numbers.
struct Kept<R> {
    inner: R,
    bytes: Vec<u8>,
}

impl<R: Read> Read for Kept<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.bytes.len() > RECORD_BYTES {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        let count = self.inner.read(buffer)?;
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

    fn explain(&self, source: &str, error: io::Error) -> Error {
        let place = format!("{source}, line {}", self.line);
        match error.kind() {
            io::ErrorKind::OutOfMemory if self.reader.get_ref().bytes.trim_ascii().is_empty() => {
                too_blank(&place)
            }
            io::ErrorKind::OutOfMemory => too_long(&place),
            _ => bytes::failure(source)(error),
        }
    }

    fn next(&mut self) -> io::Result<Option<Written>> {
        let mut record = ByteRecord::new();
        let as_it_came = |error: csv::Error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        };
        if !self.reader.read_byte_record(&mut record).map_err(as_it_came)? {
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
        let cells = record.iter().map(String::from_utf8_lossy);
        let cells = cells
            .map(|cell| typed_cell(&cell, separator).filter(|_| !swallowed_rows(&text, &cell)))
            .collect();
        Ok(Some(Written { line, bytes, cells }))
    }
}

/// `None` for one whose quotation marks have gone astray.
fn typed_cell(text: &str, separator: char) -> Option<Value> {
    match text.trim() {
        _ if separator == '\t' && text.contains('\t') && text.contains('\n') => None,
        // After a space, the parser takes a quotation mark for text.
        quoted if text.starts_with(" \"") && quoted.matches('"').count() % 2 == 1 => None,
        quoted if text.starts_with(" \"") && quoted.ends_with('"') => {
            Some(cell(&quoted[1..quoted.len() - 1].replace("\"\"", "\"")))
        }
        // As pandas and Excel write a missing value.
        "nan" | "#N/A" => Some(Value::Null),
        error @ ("#NAME?" | "#REF!" | "#VALUE!" | "#DIV/0!" | "#NUM!" | "#NULL!") => {
            Some(formula_error(error))
        }
        other => Some(cell(other)),
    }
}

/// The parser forgives a quotation mark that is never closed, and takes the rows after it into its cell.
fn swallowed_rows(text: &str, cell: &str) -> bool {
    let is_enclosed = |cell: &str| text.contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
    cell.contains(['\n', '\r']) && !is_enclosed(cell) && !is_enclosed(cell.trim_end_matches(' '))
}

pub fn read(
    source: &str,
    head: &[u8],
    text: impl Read,
    sought: ReadingHints<'_>,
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
    while let Some(Written { line, bytes, cells }) =
        rows.next().map_err(|error| rows.explain(source, error))?
    {
        let place = format!("{source}, line {line}");
        let unpaired = "a quotation mark does not enclose one cell. Put one at each end with no space outside, and double any inside";
        let row = match (bytes::utf8(source, line, &bytes), cells) {
            (Err(error), _) if !table.has_header() => return Err(error),
            (Err(error), _) => Some(Err(BadRow { error, ..BadRow::new(&place, "", &bytes) })),
            (_, None) if table.has_header() => Some(Err(BadRow::new(&place, unpaired, &bytes))),
            (_, cells) => {
                header_line = if table.has_header() { header_line } else { line };
                table.row(place, cells.unwrap_or_default())?
            }
        };
        row.map(&mut *take).transpose()?;
    }
    Ok(format!("a table separated by {name}, with its header on line {header_line}"))
}
