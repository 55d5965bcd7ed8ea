//! Where a text's sentences are. A table's row or a list's line is one.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

/// Unicode's rules end a sentence after these, when a capital follows.
const TITLES: [&str; 12] = ["Capt", "Dr", "Gen", "Lt", "Mr", "Mrs", "Ms", "Mt", "Prof", "Rev", "St", "vs"];

/// The bytes of each sentence, with the space that follows it. Together they are the text.
pub fn spans(text: &str) -> Vec<Range<usize>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    let mut before = "";
    for (start, piece) in text.split_sentence_bound_indices() {
        match spans.last_mut().filter(|_| goes_on(before, piece)) {
            Some(last) => last.end = start + piece.len(),
            None => spans.push(start..start + piece.len()),
        }
        before = piece;
    }
    spans
}

fn goes_on(before: &str, next: &str) -> bool {
    let last_word = before.split_whitespace().next_back().unwrap_or_default();
    let is_initial = |word: &str| word.chars().count() == 1 && word.starts_with(char::is_uppercase);
    let is_abbreviated =
        last_word.strip_suffix('.').is_some_and(|word| TITLES.contains(&word) || is_initial(word));
    let is_wrapped = next.starts_with(char::is_lowercase)
        && last_word.ends_with(|c: char| c.is_alphanumeric() || c == ',')
        && !before.contains(['\t', '|']);
    next.trim().is_empty() || if before.ends_with('\n') { is_wrapped } else { is_abbreviated }
}
