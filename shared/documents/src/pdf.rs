//! A PDF's text, page by page.

use std::collections::HashMap;

use pdf_inspector::{MarkdownOptions, PdfError, PdfOptions, TextItem};
use shared::cutting::PAGE_BREAK;

use crate::{Document, Error, draft::Draft, markdown};

/// Each page's printed lines, as their words.
type Lines = HashMap<usize, Vec<Vec<String>>>;

fn printed_lines(bytes: &[u8]) -> Lines {
    let (mut items, mut lines) =
        (pdf_inspector::extract_text_with_positions_mem(bytes).unwrap_or_default(), Lines::new());
    let line_of = |item: &TextItem| (item.page, -item.y.round() as i64);
    items.sort_by(|a, b| line_of(a).cmp(&line_of(b)).then(a.x.total_cmp(&b.x)));
    for line in items.chunk_by(|a, b| line_of(a) == line_of(b)) {
        let words = line.iter().flat_map(|item| item.text.split_whitespace()).map(str::to_owned);
        lines.entry(line[0].page as usize).or_default().push(words.collect());
    }
    lines
}

/// The words of each cell that the first of `lines` have, line by line, if those make up the cells exactly.
fn by_line<'a>(mut cells: Vec<&'a [&'a str]>, lines: &[Vec<String>]) -> Option<Vec<Vec<&'a [&'a str]>>> {
    let mut rows = Vec::new();
    while cells.iter().any(|cell| !cell.is_empty()) {
        let mut words = &lines.get(rows.len())?[..];
        let take = |cell: &mut &'a [&'a str]| {
            let (taken, left) =
                cell.split_at(cell.iter().zip(words).take_while(|(own, printed)| *own == printed).count());
            (words, *cell) = (&words[taken.len()..], left);
            taken
        };
        rows.push(cells.iter_mut().map(take).collect());
        words.is_empty().then_some(())?;
    }
    Some(rows)
}

/// The library takes a row with an empty cell for the wrapped end of the row above, which would give one's price to the other.
fn parted(row: &str, lines: &[Vec<String>]) -> Option<String> {
    let cells: Vec<Vec<&str>> = row
        .strip_prefix('|')?
        .strip_suffix('|')?
        .split('|')
        .map(|cell| cell.split_whitespace().collect())
        .collect();
    let rows = (0..lines.len())
        .find_map(|first| by_line(cells.iter().map(Vec::as_slice).collect(), &lines[first..]))?;
    let opens = |cell: &&[&str]| !cell[0].starts_with(|c: char| c.is_lowercase() || c == '(');
    let stands_alone = |row: &Vec<&[&str]>| {
        let filled: Vec<&[&str]> = row.iter().copied().filter(|cell| !cell.is_empty()).collect();
        !row[0].is_empty() && filled.len() > 1 && filled.iter().all(opens)
    };
    let written = |row: &Vec<&[&str]>| {
        format!("|{}|", row.iter().map(|cell| cell.join(" ")).collect::<Vec<_>>().join("|"))
    };
    (rows.len() > 1 && rows[1..].iter().all(stands_alone))
        .then(|| rows.iter().map(written).collect::<Vec<_>>().join("\n"))
}

fn with_rows_apart(source: &str, bytes: &[u8]) -> String {
    let (mut lines, mut page, mut parts) = (None, 1, Vec::new());
    for (line, next) in source.lines().zip(source.lines().skip(1).chain([""])) {
        page = markdown::page_mark(line).unwrap_or(page);
        let is_body_row = line.starts_with('|') && !next.starts_with("|--");
        let printed =
            is_body_row.then(|| lines.get_or_insert_with(|| printed_lines(bytes)).get(&page)).flatten();
        parts.push(printed.and_then(|printed| parted(line, printed)).unwrap_or_else(|| line.into()));
    }
    parts.join("\n")
}

pub fn read(bytes: &[u8]) -> Result<Document, Error> {
    let options =
        MarkdownOptions { include_page_numbers: true, include_links: false, ..MarkdownOptions::default() };
    let read = pdf_inspector::process_pdf_mem_with_options(bytes, PdfOptions::new().markdown(options));
    let read = read.map_err(|error| match error {
        PdfError::Encrypted => Error::Encrypted,
        other => Error::Damaged(other.to_string()),
    })?;
    let whole = markdown::read(&with_rows_apart(&read.markdown.unwrap_or_default(), bytes), Draft::paged());
    if !whole.has_words() {
        return Err(Error::Scanned);
    }
    let pages: Vec<&str> = whole.text.split(PAGE_BREAK).collect();
    let is_missing = |page: &&u32| {
        pages.get((**page as usize).saturating_sub(1)).is_none_or(|text| text.trim().is_empty())
    };
    let missing: Vec<String> = read.pages_needing_ocr.iter().filter(is_missing).map(u32::to_string).collect();
    let note = format!(
        "no text was found on page {}. If that is a scan, add the text with OCRmyPDF or the like",
        missing.join(", ")
    );
    Ok(Document { whole, note: (!missing.is_empty()).then_some(note) })
}
