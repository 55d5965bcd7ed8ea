//! A user's documents, cut into passages and searched.

mod cutting;
pub mod documents;
mod index;

use std::path::Path;

use support::Error;

pub use self::{cutting::cut, index::Index};
use crate::{
    formats::{self, ReadingHints},
    names::{FieldMap, Role},
    passages::names_passage_part,
};

/// A folder, a document, or a file whose first record has a passage's text and no question or answer.
pub fn is_corpus(source: &str) -> bool {
    let (path, map) = (Path::new(source), FieldMap::default());
    let (mut has_passages, mut has_names) = (false, false);
    if path.is_file() {
        let sought = ReadingHints {
            weight: &|cell| map.weight(cell) + usize::from(names_passage_part(cell)),
            sheet: None,
            is_text: &|_| false,
        };
        // The error only ends the reading, and a real one comes again.
        formats::read_rows(source, sought, &mut |row| {
            if let Ok(line) = row {
                has_names = line
                    .fields
                    .keys()
                    .any(|key| [Role::Question, Role::Answers].iter().any(|role| role.rank(key).is_some()));
                has_passages = ["text", "contents", "content", "page_content", "body"]
                    .iter()
                    .any(|name| line.get(name).is_some());
            }
            Err(Error::Stopped)
        })
        .ok();
    }
    // Excel saves tables as .txt.
    let may_be_table = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("txt"));
    path.is_dir()
        || documents::is_document(path) && !(may_be_table && has_names)
        || has_passages && !has_names
}
