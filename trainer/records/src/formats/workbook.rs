//! The sheet of an XLSX workbook that holds the table.

use std::{
    fmt::Display,
    fs::File,
    io::{self, BufReader, Read},
};

use calamine::{DataRef, NumberFormat, Reader, Xlsx};
use serde_json::{Value, json};
use ssfmt::{DateSystem, FormatOptions};
use support::{Error, Result, refuse};

use super::{
    ReadingHints, Take, VITAL, bytes,
    table::{HEAD_ROWS, Header, Table, cell, formula_error},
};
use crate::line::unreadable;

const COLUMNS: usize = 16_384;

type Workbook = Xlsx<BufReader<File>>;

fn damaged(source: &str, cause: impl Display) -> Error {
    Error::Input(format!("{source} is not a whole XLSX workbook ({cause}). Save it again as .xlsx or .csv"))
}

pub fn read(source: &str, file: File, sought: ReadingHints<'_>, take: Take<'_>) -> Result<String> {
    limit_expansion(source, &file)?;
    let mut workbook = Workbook::new(BufReader::new(file)).map_err(|error| damaged(source, error))?;
    let (sheet, header) = choose_sheet(source, &mut workbook, sought)?;
    let mut table = Table::new(header, false);
    each_row(source, &mut workbook, &sheet, usize::MAX, |number, cells| {
        table.row(format!("{source}, sheet {sheet:?}, row {number}"), cells)?.map_or(Ok(()), &mut *take)
    })?;
    Ok(format!("the sheet {sheet:?} of a workbook"))
}

/// By unpacking, since the sizes that an archive states may be false.
fn limit_expansion(source: &str, file: &File) -> Result<()> {
    let (packed, mut unpacked) = (file.metadata().map_err(bytes::failure(source))?.len(), 0);
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(|error| damaged(source, error))?;
    for number in 0..archive.len() {
        let entry = archive.by_index(number).map_err(|error| damaged(source, error))?;
        unpacked += io::copy(&mut entry.take(bytes::most_unpacked(packed) + 1), &mut io::sink())
            .map_err(|error| damaged(source, error))?;
        bytes::limit_expansion(packed, unpacked).map_err(bytes::failure(source))?;
    }
    Ok(())
}

fn choose_sheet(source: &str, workbook: &mut Workbook, sought: ReadingHints<'_>) -> Result<(String, Header)> {
    let (all, mut sheets) = (workbook.sheet_names(), Vec::new());
    let is_asked_for =
        |name: &&String| sought.sheet.is_none_or(|asked| asked.eq_ignore_ascii_case(name.trim()));
    for name in all.iter().filter(is_asked_for) {
        let mut rows = Vec::new();
        each_row(source, workbook, name, HEAD_ROWS, |_, cells| {
            rows.push(cells);
            Ok(())
        })?;
        sheets.push((name.clone(), Header::find(&rows, sought)));
    }
    let rank = |header: &Header| (header.known.min(VITAL + 1), header.width > 0);
    let best = sheets.iter().map(|(_, header)| rank(header)).max();
    sheets.retain(|(_, header)| Some(rank(header)) == best);
    match &sheets[..] {
        [] => refuse!("{source} has no such sheet. Give --map sheet= one of {all:?}"),
        [(first, Header { known: 1.., .. }), (second, _), ..] => {
            refuse!(
                "{source} has tables on the sheets {first:?} and {second:?}. Choose with --map sheet=NAME"
            )
        }
        _ => Ok(sheets.swap_remove(0)),
    }
}

/// The first `limit` rows that have cells, each with its number.
fn each_row(
    source: &str,
    workbook: &mut Workbook,
    sheet: &str,
    mut limit: usize,
    mut take: impl FnMut(u64, Vec<Value>) -> Result<()>,
) -> Result<()> {
    let date_system = if workbook.has_1904_epoch() { DateSystem::Date1904 } else { DateSystem::Date1900 };
    let options = FormatOptions { date_system, ..FormatOptions::default() };
    let mut reader = match workbook.worksheet_cells_reader(sheet) {
        Err(calamine::XlsxError::NotAWorksheet(_)) => return Ok(()),
        opened => opened.map_err(|error| damaged(source, error))?,
    };
    let (mut row, mut cells) = (0, Vec::new());
    while limit > 0 {
        let next = reader.next_cell_with_style_id().map_err(|error| damaged(source, error))?;
        if !cells.is_empty() && next.as_ref().is_none_or(|(next, _)| next.get_position().0 != row) {
            take(u64::from(row) + 1, std::mem::take(&mut cells))?;
            limit -= 1;
        }
        let Some((next, style)) = next else { break };
        let format = reader.styles().get(style).and_then(|style| style.number_format.as_ref());
        let (column, value) = (next.get_position().1 as usize, value(next.get_value(), format, &options));
        row = next.get_position().0;
        if !value.is_null() && column < COLUMNS {
            cells.resize(cells.len().max(column + 1), Value::Null);
            cells[column] = value;
        }
    }
    Ok(())
}

/// As the sheet displays it.
fn value(data: &DataRef<'_>, format: Option<&NumberFormat>, options: &FormatOptions) -> Value {
    let displayed = |number: f64| {
        let code = match format.map(|format| (format.format_id, format.format_code.as_str())) {
            // These two follow the reader's region. This is how they look in the United States.
            Some((Some(14), _)) => "m/d/yyyy",
            Some((Some(22), _)) => "m/d/yyyy h:mm",
            Some((_, code)) if code != "@" && !code.eq_ignore_ascii_case("General") => code,
            // Excel shows 15 digits, so its 0.1 + 0.2 is 0.3.
            _ => return format!("{number:.14e}").parse().unwrap_or(number).to_string().into(),
        };
        let text = ssfmt::format(number, code, options);
        text.map_or_else(
            |_| unreadable(&format!("a number in the unknown format {code}")),
            |text| cell(&text),
        )
    };
    match data {
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => cell(text),
        DataRef::SharedString(text) => cell(text),
        DataRef::Int(number) => displayed(*number as f64),
        DataRef::Float(number) => displayed(*number),
        DataRef::DateTime(time) => displayed(time.as_f64()),
        DataRef::Bool(truth) => json!(truth),
        DataRef::Empty => Value::Null,
        DataRef::Error(error) => formula_error(error),
    }
}
