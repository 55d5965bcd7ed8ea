//! When two answers are the same, and when a passage holds one.

use std::collections::HashSet;

use unicode_normalization::{
    UnicodeNormalization,
    char::{canonical_combining_class, is_combining_mark},
};

use crate::metrics::share;

/// What the model says when it abstains.
pub const ABSTENTION: &str = "I don't know";

/// NFKD without accents, lower case, punctuation as space, no English articles, single spaces.
pub fn normalise(text: &str) -> String {
    let folded: String = text
        .nfkd()
        .filter(|&c| canonical_combining_class(c) == 0)
        .flat_map(char::to_lowercase)
        // The marks that are left, such as Indic vowel signs, are parts of words.
        .map(|c| if c.is_alphanumeric() || is_combining_mark(c) { c } else { ' ' })
        .collect();
    let words = folded.split_whitespace().filter(|word| !matches!(*word, "a" | "an" | "the"));
    words.collect::<Vec<_>>().join(" ")
}

pub fn is_abstention(output: &str) -> bool {
    normalise(output) == normalise(ABSTENTION)
}

/// Exact match with any alias after normalising. An alias that would normalise to nothing, such as
/// "The The", is compared as written. An empty output is wrong.
pub fn is_correct(output: &str, aliases: &[String]) -> bool {
    let normalised = normalise(output);
    aliases.iter().any(|alias| match normalise(alias) {
        wanted if wanted.is_empty() => !alias.trim().is_empty() && alias.trim() == output.trim(),
        wanted => wanted == normalised,
    })
}

/// The F1 of the two texts' normalised words, as SQuAD scores an answer.
pub fn token_f1(output: &str, alias: &str) -> f64 {
    let (output, alias) = (normalise(output), normalise(alias));
    let words = output.split_whitespace().count() + alias.split_whitespace().count();
    share(2 * common_words(&output, &alias), words).unwrap_or(0.0)
}

/// The share of the alias's normalised words that `text` has.
pub fn token_recall(text: &str, alias: &str) -> f64 {
    let alias = normalise(alias);
    share(common_words(&normalise(text), &alias), alias.split_whitespace().count()).unwrap_or(0.0)
}

/// A word counts as often as both have it.
fn common_words(first: &str, second: &str) -> usize {
    let mut left: Vec<&str> = second.split_whitespace().collect();
    let taken = |word| left.iter().position(|other| *other == word).map(|at| left.swap_remove(at));
    first.split_whitespace().filter_map(taken).count()
}

/// Whether two answers name different things. They do not when one has all the words of the other, as
/// "Barack Obama" has those of "Obama", or when they only write a small number in two ways.
pub fn differ(first: &str, second: &str) -> bool {
    const NUMBERS: &str = "zero one two three four five six seven eight nine ten eleven twelve";
    let in_digits = |word: &str| {
        NUMBERS.split(' ').position(|number| number == word).map_or(word.to_owned(), |at| at.to_string())
    };
    let [mine, theirs]: [HashSet<String>; 2] =
        [first, second].map(|answer| normalise(answer).split_whitespace().map(in_digits).collect());
    if mine.is_empty() || theirs.is_empty() {
        return first.trim() != second.trim();
    }
    !mine.is_subset(&theirs) && !theirs.is_subset(&mine)
}

/// Whether `text` holds `alias` as whole words.
pub fn contains(text: &str, alias: &str) -> bool {
    let wanted = normalise(alias);
    if !wanted.is_empty() {
        return format!(" {} ", normalise(text)).contains(&format!(" {wanted} "));
    }
    let alias = alias.trim();
    let splits_word = |inner: Option<char>, outer: Option<char>| {
        inner.is_some_and(char::is_alphanumeric) && outer.is_some_and(char::is_alphanumeric)
    };
    !alias.is_empty()
        && text.match_indices(alias).any(|(at, _)| {
            !splits_word(alias.chars().next(), text[..at].chars().next_back())
                && !splits_word(alias.chars().next_back(), text[at + alias.len()..].chars().next())
        })
}

/// The alias that the passages hold, if any. One that is spelt as in a passage comes first, so that
/// training on it teaches copying.
pub fn alias_in<'a>(passages: &[String], aliases: &'a [String]) -> Option<&'a str> {
    let held: Vec<&str> = aliases
        .iter()
        .map(String::as_str)
        .filter(|alias| passages.iter().any(|passage| contains(passage, alias)))
        .collect();
    let verbatim = held.iter().find(|&&alias| passages.iter().any(|passage| passage.contains(alias)));
    verbatim.or(held.first()).copied()
}
