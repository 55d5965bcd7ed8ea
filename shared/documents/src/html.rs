//! HTML, tag by tag. Building its tree would take time that grows with the square of its depth.

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};

use crate::draft::{Block, Draft};

const SKIPPED: &str = "script style noscript template nav footer svg iframe";
const BLOCKS: &str = "address article aside blockquote body caption dd details div dl dt fieldset figcaption figure form header hr main p section summary";
/// These have no end tag, or need none.
const UNCLOSED: &str =
    "area base br col dd dt embed hr img input li link meta option p source td th tr track wbr";
const MOST_SPANNED_COLUMNS: usize = 50;

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

pub struct Page {
    pub draft: Draft,
    /// The element that is being skipped, and how many of its name are open.
    skipping: Option<(String, usize)>,
    /// How many of `main` and `article` are open. An aside in one is part of the text.
    articles: usize,
    /// The columns that the open cell spans, and those of the cells above that reach down, each with its rows to go.
    cell: Option<usize>,
    column: usize,
    spans: Vec<usize>,
    is_preformatted: bool,
    /// The element that has just opened.
    opened: String,
}

impl Page {
    pub fn new(draft: Draft) -> Self {
        Self {
            draft,
            skipping: None,
            articles: 0,
            cell: None,
            column: 0,
            spans: Vec::new(),
            is_preformatted: false,
            opened: String::new(),
        }
    }

    pub fn read(&mut self, source: &str) {
        let mut emitter = DefaultEmitter::default();
        emitter.naively_switch_states(true);
        for token in Tokenizer::new_with_emitter(source, emitter).flatten() {
            match token {
                Token::StartTag(tag) => self.open(&String::from_utf8_lossy(&tag.name), &tag),
                Token::EndTag(tag) => self.shut(&String::from_utf8_lossy(&tag.name)),
                Token::String(text) if self.skipping.is_none() => self.text(&String::from_utf8_lossy(&text)),
                _ => {}
            }
        }
    }

    fn text(&mut self, text: &str) {
        match std::mem::take(&mut self.opened).as_str() {
            "title" => self.draft.title = text.into(),
            // A footnote's number or a power must not join the number before it.
            "sup" if text.starts_with(char::is_numeric) => self.draft.write(&format!(" ^{text}")),
            _ if self.is_preformatted => {
                for (at, line) in text.split('\n').enumerate() {
                    (at > 0).then(|| self.draft.start(Block::Line));
                    self.draft.write(line);
                }
            }
            _ => self.draft.write(text),
        }
    }

    fn open(&mut self, name: &str, tag: &StartTag<()>) {
        if let Some((skipped, depth)) = &mut self.skipping {
            *depth += usize::from(skipped == name && !tag.self_closing);
            return;
        }
        let attribute =
            |name: &str| tag.attributes.get(name.as_bytes()).map(|value| String::from_utf8_lossy(value));
        let is_note = attribute("class")
            .is_some_and(|classes| classes.contains("admonition") || classes.contains("footnote"));
        let is_hidden = attribute("hidden").is_some() && (name == "p" || !is_among(UNCLOSED, name));
        if is_among(SKIPPED, name) || is_hidden || name == "aside" && self.articles == 0 && !is_note {
            self.skipping = (!tag.self_closing).then(|| (name.into(), 1));
            return;
        }
        let span = |name: &str| attribute(name).and_then(|count| count.trim().parse().ok()).unwrap_or(1);
        self.articles += usize::from(matches!(name, "main" | "article"));
        match name {
            "title" | "sup" => self.opened = name.into(),
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => self.draft.start(Block::Heading),
            "li" | "pre" => {
                self.draft.start(Block::Line);
                self.is_preformatted = name == "pre";
                self.draft.write(if name == "li" { "- " } else { "" });
            }
            "br" => self.draft.write(" "),
            "table" | "tr" => {
                self.end_cell();
                if name == "tr" {
                    self.draft.start(Block::Row)
                } else {
                    self.draft.start_table()
                }
                self.spans.retain(|_| name == "tr");
                self.column = 0;
            }
            "td" | "th" => self.start_cell(span("colspan").clamp(1, MOST_SPANNED_COLUMNS), span("rowspan")),
            _ if is_among(BLOCKS, name) => self.draft.start(Block::Paragraph),
            _ => {}
        }
    }

    fn shut(&mut self, name: &str) {
        if let Some((skipped, depth)) = &mut self.skipping {
            *depth -= usize::from(skipped == name);
            self.skipping.take_if(|(_, depth)| *depth == 0);
            return;
        }
        self.opened.clear();
        self.articles = self.articles.saturating_sub(matches!(name, "main" | "article").into());
        match name {
            "td" | "th" => self.end_cell(),
            "tr" | "table" => {
                self.end_cell();
                self.draft.close();
            }
            "ul" | "ol" | "pre" => {
                self.is_preformatted = false;
                self.draft.end_run();
            }
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "li" => self.draft.end(),
            _ if is_among(BLOCKS, name) => self.draft.end(),
            _ => {}
        }
    }

    /// The places that a cell spans stay as empty cells, so that the others stay under their headers.
    fn start_cell(&mut self, columns: usize, rows: usize) {
        self.end_cell();
        self.draft.be_in_row();
        while let Some(left) = self.spans.get_mut(self.column).filter(|left| **left > 0) {
            *left -= 1;
            self.draft.end_cell();
            self.column += 1;
        }
        self.spans.resize(self.spans.len().max(self.column + columns), 0);
        self.spans[self.column..][..columns].fill(rows.saturating_sub(1));
        (self.cell, self.column) = (Some(columns), self.column + columns);
    }

    fn end_cell(&mut self) {
        (0..self.cell.take().unwrap_or(0)).for_each(|_| self.draft.end_cell());
    }
}
