//! When two answers are the same, and when a passage holds one.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

pub use crate::{
    refusals::refusal_wording,
    words::{is_unspaced, normalise},
};
use crate::{
    share::share,
    words::{Kind, Word, telling_words, words},
};

/// What the model says when it abstains.
pub const ABSTENTION: &str = "I don't know";

/// Whether it says yes or no, alone or before a reason. "No. 5" and "No Doubt" say neither.
pub fn yes_or_no(text: &str) -> Option<bool> {
    let all = words(text);
    let (first, second) = (all.first()?, all.get(1));
    let stands_apart = second.is_none_or(|second| {
        let gap = text.get(first.span.end..second.span.start).unwrap_or_default();
        gap.contains([',', '.', ';', ':', '!', '—'])
            && !(gap.contains('.') && second.text.starts_with(char::is_numeric))
    });
    match first.text.as_str() {
        "yes" | "true" if stands_apart => Some(true),
        "no" | "false" if stands_apart => Some(false),
        _ => None,
    }
}

pub fn is_abstention(output: &str) -> bool {
    normalise(output) == normalise(ABSTENTION)
}

/// The C of Eq. 1 and 3: exact match with any alias after normalising. An alias that would normalise to nothing, such as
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
    let mut left: HashMap<&str, usize> = HashMap::new();
    second.split_whitespace().for_each(|word| *left.entry(word).or_default() += 1);
    let taken =
        |word: &&str| left.get_mut(*word).filter(|count| **count > 0).map(|count| *count -= 1).is_some();
    first.split_whitespace().filter(taken).count()
}

pub(crate) fn in_digits(word: &str) -> String {
    const NUMBERS: &str = "zero one two three four five six seven eight nine ten eleven twelve";
    NUMBERS.split(' ').position(|number| number == word).map_or(word.to_owned(), |at| at.to_string())
}

/// Whether two answers name different things. They do not when one has all the words of the other, as
/// "Barack Obama" has those of "Obama", or when they only write a small number in two ways.
pub fn differ(first: &str, second: &str) -> bool {
    let [mine, theirs]: [HashSet<String>; 2] =
        [first, second].map(|answer| normalise(answer).split_whitespace().map(in_digits).collect());
    if mine.is_empty() || theirs.is_empty() {
        return first.trim() != second.trim();
    }
    !mine.is_subset(&theirs) && !theirs.is_subset(&mine)
}

/// Whether `text` holds `alias` as whole words.
pub fn contains(text: &str, alias: &str) -> bool {
    !find(text, alias).is_empty()
}

/// The bytes of each stretch of `text` that is `alias` as whole words, in order and without overlaps.
pub fn find(text: &str, alias: &str) -> Vec<Range<usize>> {
    find_among(&words(text), text, alias)
}

fn find_among(words: &[Word], text: &str, alias: &str) -> Vec<Range<usize>> {
    let wanted = telling_words(alias);
    let mut found: Vec<Range<usize>> = match wanted.is_empty() {
        true => as_written(text, alias.trim()),
        false => (0..words.len()).filter_map(|first| opening(&words[first..], &wanted)).collect(),
    };
    found.dedup_by(|next, last| next.start < last.end);
    found
}

/// The span of `wanted`, if `words` open with it. Articles may come in between.
fn opening(words: &[Word], wanted: &[String]) -> Option<Range<usize>> {
    let is = |word: &Word, wanted: &String| word.kind != Kind::Article && word.text == *wanted;
    let mut span = words.first().filter(|first| is(first, &wanted[0]))?.span.clone();
    let mut rest = words[1..].iter();
    for wanted in &wanted[1..] {
        let next = rest.find(|word| word.text == *wanted || word.kind == Kind::Word);
        span.end = next.filter(|word| word.text == *wanted)?.span.end;
    }
    Some(span)
}

fn as_written(text: &str, alias: &str) -> Vec<Range<usize>> {
    let splits_word = |inner: Option<char>, outer: Option<char>| {
        inner.is_some_and(char::is_alphanumeric) && outer.is_some_and(char::is_alphanumeric)
    };
    let is_whole = |span: &Range<usize>| {
        !span.is_empty()
            && !splits_word(alias.chars().next(), text[..span.start].chars().next_back())
            && !splits_word(alias.chars().next_back(), text[span.end..].chars().next())
    };
    text.match_indices(alias).map(|(at, _)| at..at + alias.len()).filter(is_whole).collect()
}

/// The alias that the passages hold, if any. One that is spelt as in a passage comes first, so that
/// training on it teaches copying.
pub fn alias_in<'a>(passages: &[String], aliases: &'a [String]) -> Option<&'a str> {
    let passages: Vec<_> = passages.iter().map(|text| (words(text), text)).collect();
    let is_held =
        |alias: &&str| passages.iter().any(|(words, text)| !find_among(words, text, alias).is_empty());
    let held: Vec<&str> = aliases.iter().map(String::as_str).filter(is_held).collect();
    let verbatim = held.iter().find(|&&alias| passages.iter().any(|(_, text)| text.contains(alias)));
    verbatim.or(held.first()).copied()
}
