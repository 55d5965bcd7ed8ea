//! Whether a path holds questions, passages or a document.

use std::path::Path;

use documents::{Format, stem_and_ending};
use support::Error;

use super::files::name_of;
use crate::{
    formats::{self, ReadingHints},
    names::{FieldMap, Role},
    passages::names_passage_part,
};

/// Whether its first record has a question or an answer, and whether it has a passage's text.
fn first_record(source: &str) -> (bool, bool) {
    let (map, mut found) = (FieldMap::default(), (false, false));
    let sought = ReadingHints {
        weight: &|cell| map.weight(cell) + usize::from(names_passage_part(cell)),
        sheet: None,
        is_text: &|_| false,
    };
    // The error only ends the reading, and a real one comes again.
    formats::read_rows(source, sought, &mut |row| {
        if let Ok(line) = row {
            let is_asked =
                |key: &String| [Role::Question, Role::Answers].iter().any(|role| role.rank(key).is_some());
            let has_text = ["text", "contents", "content", "page_content", "body"]
                .iter()
                .any(|name| line.get(name).is_some());
            found = (line.fields.keys().any(is_asked), has_text);
        }
        Err(Error::Stopped)
    })
    .ok();
    found
}

fn ending(source: &str) -> String {
    stem_and_ending(&name_of(Path::new(source))).1
}

pub(super) fn is_document(source: &str) -> bool {
    Format::of(&name_of(Path::new(source))).is_some()
        && !(ending(source).is_empty() && first_record(source).1)
}

/// A folder, a document, or a file whose first record has a passage's text and no question or answer.
pub fn is_corpus(source: &str) -> bool {
    if !Path::new(source).is_file() {
        return Path::new(source).is_dir();
    }
    let (is_asked, has_text) = first_record(source);
    // Excel saves tables as .txt.
    let may_be_table = ["txt", ""].contains(&ending(source).as_str());
    is_document(source) && !(may_be_table && is_asked) || has_text && !is_asked
}
