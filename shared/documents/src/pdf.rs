//! A PDF's text, page by page.

use std::{cell::LazyCell, collections::HashMap};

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

fn cells_of(row: &str) -> Vec<Vec<&str>> {
    row.trim()
        .strip_prefix('|')
        .and_then(|row| row.strip_suffix('|'))
        .unwrap_or_default()
        .split('|')
        .map(|cell| cell.split_whitespace().collect())
        .collect()
}

/// How a row is printed on a page, if it is there.
fn as_printed<'a>(cells: &'a [Vec<&'a str>], lines: &[Vec<String>]) -> Option<Vec<Vec<&'a [&'a str]>>> {
    (0..lines.len()).find_map(|first| by_line(cells.iter().map(Vec::as_slice).collect(), &lines[first..]))
}

/// The library takes a row with an empty cell for the wrapped end of the row above, which would give one's price to the other.
fn parted(row: &str, lines: &[Vec<String>]) -> Option<String> {
    let cells = cells_of(row);
    let rows = as_printed(&cells, lines)?;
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

/// The library's Markdown by pages. Each is parsed alone, so that a stray fence cannot swallow the next.
fn by_page(source: &str, bytes: &[u8]) -> Vec<(usize, String)> {
    let (printed, mut pages) = (LazyCell::new(|| printed_lines(bytes)), vec![(1, String::new())]);
    let on = |page: usize| printed.get(&page).map_or(&[][..], Vec::as_slice);
    // A row of tildes under a title would open one.
    let lines: Vec<&str> = source.lines().filter(|line| !line.starts_with("~~~")).collect();
    for block in lines.chunk_by(|a, b| a.starts_with('|') && b.starts_with('|')) {
        let page = pages[pages.len() - 1].0;
        if let Some(number) =
            block[0].strip_prefix("<!-- Page ").and_then(|rest| rest.strip_suffix(" -->")?.parse().ok())
        {
            pages.push((number, String::new()));
            continue;
        }
        // A page that has only a table gets no mark.
        let rows_on = |page: usize| {
            block.iter().skip(2).filter(|row| as_printed(&cells_of(row), on(page)).is_some()).count()
        };
        if block.len() > 2 && rows_on(page + 1) > rows_on(page) {
            pages.push((page + 1, String::new()));
        }
        let (page, text) = pages.last_mut().expect("there is a first page");
        for (at, line) in block.iter().enumerate() {
            *text += &(at > 1).then(|| parted(line, on(*page))).flatten().unwrap_or_else(|| (*line).into());
            text.push('\n');
        }
    }
    pages
}

pub fn read(bytes: &[u8]) -> Result<Document, Error> {
    let options =
        MarkdownOptions { include_page_numbers: true, include_links: false, ..MarkdownOptions::default() };
    let read = pdf_inspector::process_pdf_mem_with_options(bytes, PdfOptions::new().markdown(options));
    let read = read.map_err(|error| match error {
        PdfError::Encrypted => Error::Encrypted,
        other => Error::Damaged(other.to_string()),
    })?;
    let mut draft = Draft::paged();
    for (number, source) in by_page(&read.markdown.unwrap_or_default(), bytes) {
        draft.turn_to(number);
        draft = markdown::read(&source, draft);
    }
    let whole = draft.finish();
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stray_fence_hides_no_later_page_and_a_table_alone_finds_its_own() {
        let manual = include_bytes!("../../../tests/fixtures/documents/manual.pdf");
        let table = "|Part|Code|Price|\n|---|---|---|\n|Filter|K2-130|4 euros|\n";
        let pages =
            by_page(&format!("<!-- Page 1 -->\n```\n~~~~\n<!-- Page 2 -->\nCleaning\n\n{table}"), manual);
        assert_eq!(pages[1..], [(1, "```\n".into()), (2, "Cleaning\n\n".into()), (3, table.into())]);
    }
}
