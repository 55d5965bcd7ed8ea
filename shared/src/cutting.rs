//! A long text as short passages that end where its sections, paragraphs, sentences or rows do.
//!
//! Blank lines part its blocks. A block that is one line after `# ` is a heading, and one whose first line has bars or tabs is a table.

use std::ops::Range;

use crate::{Origin, Passage, sentences, words::is_unspaced};

pub const PAGE_BREAK: char = '\x0c';
/// A longer run without a space counts as several words.
const WORD_BYTES: usize = 32;
/// Each passage of a section or a table repeats its heading or its header, so a longer one is ordinary text.
const REPEATED_BYTES: usize = 600;

/// A passage that was cut from a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    /// Its bytes in that text, without the header that a table's later rows are given.
    pub span: Range<usize>,
    pub passage: Passage,
}

/// Where each word starts. In Chinese and Japanese, each character is one.
fn word_starts(text: &str) -> impl Iterator<Item = usize> {
    let mut start = None;
    text.char_indices().filter_map(move |(at, c)| {
        let is_new =
            !c.is_whitespace() && (is_unspaced(c) || start.is_none_or(|start| at - start >= WORD_BYTES));
        start = if is_new { Some(at) } else { start.filter(|_| !c.is_whitespace()) };
        is_new.then_some(at)
    })
}

pub fn word_count(text: &str) -> usize {
    word_starts(text).count()
}

fn trimmed(text: &str, span: Range<usize>) -> Range<usize> {
    let start = span.end - text[span.clone()].trim_start().len();
    start..start + text[start..span.end].trim_end().len()
}

fn lines(text: &str, span: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    text[span.clone()].split_inclusive('\n').scan(span.start, |start, line| {
        let span = *start..*start + line.len();
        *start = span.end;
        Some(span)
    })
}

fn blocks(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_blank = |line: &Range<usize>| text[line.clone()].trim().is_empty();
    let mut lines = lines(text, 0..text.len());
    std::iter::from_fn(move || {
        let first = lines.find(|line| !is_blank(line))?;
        let end = lines.by_ref().take_while(|line| !is_blank(line)).last().map_or(first.end, |last| last.end);
        Some(trimmed(text, first.start..end))
    })
}

fn heading(block: &str) -> Option<&str> {
    let words = block.strip_prefix('#')?.trim_start_matches('#').strip_prefix(' ')?;
    (!words.contains('\n') && words.len() <= REPEATED_BYTES).then(|| words.trim())
}

/// Of the section that `byte` is in.
fn last_heading(text: &str, byte: usize) -> Option<&str> {
    blocks(text).take_while(|block| block.end <= byte).filter_map(|block| heading(&text[block])).last()
}

impl Passage {
    /// The page that the text starts on, if it has pages.
    fn first_page(&self) -> Option<usize> {
        self.origin.page.or(self.text.contains(PAGE_BREAK).then_some(1))
    }

    pub(crate) fn origin_at(&self, byte: usize) -> Origin {
        let before = &self.text[..byte];
        let heading = last_heading(&self.text, byte).map(str::to_owned);
        Origin {
            source: self.origin.source.clone(),
            page: self.first_page().map(|first| first.saturating_add(before.matches(PAGE_BREAK).count())),
            heading: heading.or_else(|| self.origin.heading.clone()),
        }
    }
}

/// A table's first line, with the rule under it.
fn header(text: &str, block: Range<usize>) -> Option<Range<usize>> {
    let mut lines = lines(text, block);
    let (first, second) = (lines.next()?, lines.next()?);
    let has_cells = |line: &Range<usize>| text[line.clone()].trim().contains(['|', '\t']);
    let is_rule = text[second.clone()].chars().all(|c| "|-: \r\n".contains(c));
    let header = first.start..if is_rule { second.end } else { first.end };
    (has_cells(&first) && has_cells(&second) && header.len() <= REPEATED_BYTES).then_some(header)
}

/// What a block is cut into when it must be: its rows or its sentences, and their words if even those are too long.
fn parts(text: &str, block: Range<usize>, header: Option<&Range<usize>>, limit: usize) -> Vec<Range<usize>> {
    let shifted = |span: Range<usize>| block.start + span.start..block.start + span.end;
    let mut parts: Vec<Range<usize>> = match header {
        _ if word_count(&text[block.clone()]) <= limit => return vec![block],
        Some(header) => lines(text, header.end..block.end).collect(),
        None => sentences::spans(&text[block.clone()]).into_iter().map(shifted).collect(),
    };
    match parts.first_mut() {
        Some(first) => first.start = block.start,
        None => parts.push(block.clone()),
    }
    let in_words = |part: Range<usize>| {
        let starts = word_starts(&text[part.clone()]).step_by(limit).map(|start| part.start + start);
        let edges: Vec<usize> = starts.chain([part.end]).collect();
        edges.windows(2).map(|pair| trimmed(text, pair[0]..pair[1])).collect::<Vec<_>>()
    };
    parts.into_iter().flat_map(in_words).collect()
}

/// A piece that may still grow.
struct Open {
    span: Range<usize>,
    words: usize,
    /// Of the table that it starts inside.
    header: Range<usize>,
}

/// Gives each piece to `take`, in order. None has over `limit` words, a repeated header aside. A heading goes into the title.
pub fn each_piece(whole: &Passage, limit: usize, mut take: impl FnMut(Piece)) {
    let (text, limit) = (whole.text.as_str(), limit.max(1));
    let (mut page, mut counted) = (whole.first_page(), 0);
    let mut close = |open: Option<Open>, headings: &[&str]| {
        let Some(Open { span, header, .. }) = open else { return };
        let breaks =
            text[std::mem::replace(&mut counted, span.start)..span.start].matches(PAGE_BREAK).count();
        page = page.map(|page| page.saturating_add(breaks));
        let title = &whole.title[..whole.title.floor_char_boundary(REPEATED_BYTES)];
        let mut own = headings.iter().copied().filter(|&heading| heading != title);
        let titles: Vec<&str> =
            [title].into_iter().filter(|title| !title.is_empty()).chain(own.clone()).collect();
        let heading = own.next_back().map(str::to_owned).or_else(|| whole.origin.heading.clone());
        let origin = Origin { source: whole.origin.source.clone(), page, heading };
        let text = text[header].replace(PAGE_BREAK, "") + &text[span.clone()];
        take(Piece { span, passage: Passage { title: titles.join(" – "), text, origin } });
    };

    let (mut open, mut headings, mut blocks) = (None::<Open>, Vec::new(), blocks(text).peekable());
    while let Some(block) = blocks.next() {
        // A title, a chapter and a section may come together. More, or one with nothing under it, would only be lost.
        let is_heading = blocks.peek().is_some() && (open.is_some() || headings.len() < 3);
        if let Some(heading) = heading(&text[block.clone()]).filter(|_| is_heading) {
            if open.is_some() {
                close(open.take(), &std::mem::take(&mut headings));
            }
            headings.push(heading);
            continue;
        }
        let header = header(text, block.clone());
        for span in parts(text, block.clone(), header.as_ref(), limit) {
            let words = word_count(&text[span.clone()]);
            match &mut open {
                Some(open) if open.words + words <= limit => {
                    (open.span.end, open.words) = (span.end, open.words + words)
                }
                _ => {
                    let header = header.clone().filter(|header| header.end <= span.start).unwrap_or(0..0);
                    close(open.replace(Open { span, words, header }), &headings);
                }
            }
        }
    }
    close(open, &headings);
}

/// The limit for a passage that someone may have cut already: only one of over twice `words` is cut again.
pub fn sparing(passage: &Passage, words: usize) -> usize {
    if word_starts(&passage.text).nth(2 * words).is_none() { 2 * words } else { words }
}

pub fn cut(whole: &Passage, limit: usize) -> Vec<Passage> {
    let mut passages = Vec::new();
    each_piece(whole, limit, |piece| passages.push(piece.passage));
    passages
}
