//! A document's text as it is put together, whatever its format.

use shared::{Passage, answers::is_unspaced, cutting::PAGE_BREAK};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Block {
    #[default]
    Paragraph,
    Heading,
    /// A list's item, or a line of code. Those in a run have no blank line between them.
    Line,
    Row,
}

#[derive(Default)]
pub struct Draft {
    pub title: String,
    text: String,
    /// The block that is being read, and its cells so far if it is a row.
    block: Block,
    words: String,
    cells: Vec<String>,
    last: Option<Block>,
    /// The first row of the latest table.
    header: Vec<String>,
    /// The page that is being read, and the one that `text` ends on.
    pages: Option<[usize; 2]>,
}

/// On one line, with ligatures as their letters, and without what shows only where a line breaks.
pub fn tidy(text: &str) -> String {
    const LIGATURES: [(char, &str); 7] =
        [('ﬀ', "ff"), ('ﬁ', "fi"), ('ﬂ', "fl"), ('ﬃ', "ffi"), ('ﬄ', "ffl"), ('\u{ad}', ""), ('\u{200b}', "")];
    let mut tidy = String::with_capacity(text.len());
    for word in text.split_whitespace() {
        tidy.extend((!tidy.is_empty()).then_some(' '));
        for c in word.chars() {
            match LIGATURES.iter().find(|(ligature, _)| *ligature == c) {
                Some((_, letters)) => tidy.push_str(letters),
                None => tidy.push(c),
            }
        }
    }
    tidy
}

impl Draft {
    pub fn paged() -> Self {
        Self { pages: Some([1, 1]), ..Self::default() }
    }

    pub fn write(&mut self, words: &str) {
        self.words.push_str(words);
    }

    /// Where a line was only too long. Chinese and Japanese have no space there.
    pub fn wrap(&mut self) {
        self.words.extend((!self.words.ends_with(|c| is_unspaced(c) || "，。、".contains(c))).then_some(' '));
    }

    /// A cell may hold blocks, and stays one cell.
    pub fn start(&mut self, block: Block) {
        match self.block {
            Block::Row if block != Block::Row => self.write(" "),
            // An item's own paragraph.
            Block::Line if block == Block::Paragraph && ["", "- "].contains(&self.words.trim_start()) => {}
            _ => {
                self.close();
                self.block = block;
            }
        }
    }

    pub fn end(&mut self) {
        if self.block == Block::Row { self.write(" ") } else { self.close() }
    }

    /// For a cell that comes with no row, as after a table inside a table.
    pub fn be_in_row(&mut self) {
        if self.block != Block::Row {
            self.start(Block::Row);
        }
    }

    pub fn end_cell(&mut self) {
        self.cells.push(tidy(&std::mem::take(&mut self.words)).replace('|', "¦"));
    }

    /// Ends a list or a table, so that the next is another.
    pub fn end_run(&mut self) {
        if self.block != Block::Row {
            self.close();
            self.last = self.last.map(|last| if last == Block::Line { Block::Paragraph } else { last });
        }
    }

    pub fn start_table(&mut self) {
        self.close();
        let is_on_a_new_page = self.pages.is_some_and(|[page, written]| page > written);
        self.last.take_if(|_| !is_on_a_new_page);
    }

    pub fn turn_to(&mut self, number: usize) {
        self.close();
        self.pages = self.pages.map(|[page, written]| [page.max(number), written]);
    }

    pub fn close(&mut self) {
        let (block, words) = (std::mem::take(&mut self.block), tidy(&std::mem::take(&mut self.words)));
        let cells = std::mem::take(&mut self.cells);
        let breaks = self.pages.map_or(0, |[page, written]| page - written);
        // A table that goes on over a page has the same columns, and often its header again.
        let goes_on = self.last == Some(block)
            && (block != Block::Row || breaks == 0 || cells.len() == self.header.len());
        let line = match block {
            Block::Row if cells.iter().all(String::is_empty) || goes_on && cells == self.header => return,
            Block::Row => format!("| {} |", cells.join(" | ")),
            _ if words.is_empty() || words == "-" => return,
            Block::Heading => format!("# {words}"),
            _ => words.clone(),
        };
        let is_split = breaks > 0
            && self.text.ends_with(|c: char| c.is_alphanumeric() || c == ',')
            && line.starts_with(char::is_lowercase);
        self.text += match block {
            _ if self.text.is_empty() => "",
            Block::Row | Block::Line if goes_on => "\n",
            Block::Paragraph if is_split && matches!(self.last, Some(Block::Paragraph | Block::Line)) => " ",
            _ => "\n\n",
        };
        if block == Block::Heading && self.text.is_empty() && self.title.is_empty() {
            self.title = words;
        }
        if block == Block::Row && !goes_on {
            self.header = cells;
        }
        self.text.extend(std::iter::repeat_n(PAGE_BREAK, breaks));
        self.text += &line;
        (self.last, self.pages) = (Some(block), self.pages.map(|[page, _]| [page, page]));
    }

    pub fn finish(mut self) -> Passage {
        self.close();
        let mut whole = Passage::new(tidy(&self.title), self.text);
        whole.origin.page = self.pages.map(|_| 1);
        whole
    }
}
