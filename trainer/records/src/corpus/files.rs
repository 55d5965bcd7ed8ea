//! The passages of a corpus: a folder of documents, one document, or a file with a passage in each record.

use std::{
    panic,
    path::{Path, PathBuf},
};

use documents::{Document, FORMATS, Format, stem_and_ending};
use shared::{Passage, cutting};
use support::{Error, Result, files, refuse};
use tracing::warn;
use walkdir::WalkDir;

use super::shape::is_document;
use crate::{
    formats::{self, BadRow, ReadingHints},
    passages::{names_passage_part, passages_of},
    reader::Skipped,
};

const NAMED_AT_MOST: usize = 5;

pub struct Corpus {
    root: PathBuf,
    /// In a fixed order. Hidden files and folders are left out.
    pub files: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Tally {
    pub passages: usize,
    /// What was left out, and why.
    pub notes: Vec<String>,
}

pub(super) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

impl Corpus {
    pub fn find(root: &str) -> Result<Self> {
        // Word keeps `~$manual.docx` beside a document that is open.
        let is_hidden = |path: &Path| name_of(path).starts_with('.') || name_of(path).starts_with("~$");
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        let (mut files, mut others) = (Vec::new(), Vec::new());
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path())) {
            match entry {
                Ok(entry) if !entry.file_type().is_file() => {}
                Ok(entry) if entry.depth() == 0 || Format::of(&name_of(entry.path())).is_some() => {
                    files.push(entry.into_path())
                }
                Ok(entry) => others.push(name_of(entry.path())),
                Err(error) if error.depth() == 0 => {
                    refuse!("cannot read the corpus: {error}. Check the path")
                }
                Err(error) => warn!("a part of the corpus is left out: {error}"),
            }
        }
        let more = others.drain(NAMED_AT_MOST.min(others.len())..).count();
        let others = others.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() };
        let remedy = format!("Save a document as {FORMATS}, and give a file of passages by its own name");
        match (files.is_empty(), others.is_empty()) {
            (true, true) => refuse!("{root} has no document. Check the path"),
            (true, false) => refuse!("{root} has no document that ERA reads, only {others}. {remedy}"),
            (false, false) => warn!("these files of {root} are left out: {others}. {remedy}"),
            (false, true) => {}
        }
        Ok(Self { root: root.into(), files })
    }

    /// What an answer cites: the path inside the corpus's folder, which tells nothing of this machine.
    pub(super) fn source(&self, path: &Path) -> String {
        let inside = path.strip_prefix(&self.root).ok().filter(|inside| !inside.as_os_str().is_empty());
        inside.map_or_else(|| name_of(path), |inside| inside.display().to_string())
    }

    pub fn each_passage(
        &self,
        words: usize,
        skip_bad: bool,
        mut take: impl FnMut(Passage) -> Result<()>,
    ) -> Result<Tally> {
        let corpus = self.root.display().to_string();
        let (mut skipped, mut count, mut notes) = (Skipped::new(&corpus, skip_bad), 0, Vec::new());
        let mut take_cut = |whole: &Passage, words: usize| {
            let passages = cutting::cut(whole, words);
            count += passages.len();
            passages.into_iter().try_for_each(&mut take)
        };
        for path in &self.files {
            if *path == self.root && !is_document(&corpus) {
                read_passages(&corpus, words, &mut skipped, &mut take_cut)?;
                continue;
            }
            let place = path.display();
            match files::read(path).map(|bytes| self.document(path, &bytes)) {
                Ok(Ok(Document { whole, note })) => {
                    notes.extend(note.map(|note| format!("{place}: {note}")));
                    take_cut(&whole, words)?;
                }
                Ok(Err(
                    error @ (documents::Error::Scanned
                    | documents::Error::Unsupported
                    | documents::Error::Encrypted),
                )) => {
                    notes.push(format!("{place} is left out: {error}"));
                }
                Ok(Err(error)) => {
                    let error = Error::Input(format!("{place}, {error}"));
                    skipped.add(BadRow { error, record: place.to_string().into() })?;
                }
                Err(error) => skipped.add(BadRow { error, record: place.to_string().into() })?,
            }
        }
        if count == 0 && !notes.is_empty() {
            refuse!("{}", notes.join(". "));
        }
        skipped.finish(&corpus, count).map(|_| Tally { passages: count, notes })
    }

    fn document(&self, path: &Path, bytes: &[u8]) -> std::result::Result<Document, documents::Error> {
        let name = name_of(path);
        // The libraries for PDF and DOCX meet files that their authors never saw.
        let read = panic::catch_unwind(|| documents::read(&name, bytes));
        let mut document =
            read.unwrap_or_else(|_| Err(documents::Error::Damaged("its reader failed".into())))?;
        if document.whole.title.is_empty() {
            document.whole.title = stem_and_ending(&name).0.replace(['_', '-'], " ");
        }
        document.whole.origin.source = Some(self.source(path));
        Ok(document)
    }
}

fn read_passages(
    source: &str,
    words: usize,
    skipped: &mut Skipped,
    take: &mut dyn FnMut(&Passage, usize) -> Result<()>,
) -> Result<()> {
    let sought =
        ReadingHints { weight: &|cell| names_passage_part(cell).into(), sheet: None, is_text: &|_| false };
    let read = formats::read_rows(source, sought, &mut |row| match row
        .map(|line| passages_of(&line.fields).ok_or(line))
    {
        Ok(Ok(passages)) => {
            passages.iter().try_for_each(|passage| take(passage, cutting::sparing(passage, words)))
        }
        Ok(Err(line)) => skipped
            .add(BadRow { error: line.bad_field("text", "the passage's text"), record: line.fields.into() }),
        Err(bad) => skipped.add(bad),
    });
    read.map(drop)
}
