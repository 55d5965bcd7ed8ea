//! Answers that are sentences, which no two writers word alike.

use std::{cell::RefCell, collections::HashSet};

use shared::answers::{normalise, token_f1, token_recall};
use tantivy::tokenizer::{Stemmer, TextAnalyzer, WhitespaceTokenizer};

/// The share of an answer's own words that one passage must have.
const MIN_OVERLAP: f64 = 0.7;
/// From this share up to that, the passage may say the same in other words, or something else.
const DOUBTFUL_OVERLAP: f64 = 0.4;
/// An answer of more words is a sentence even with no full stop.
const PHRASE_WORDS: usize = 5;
/// These are in lower case in a name too.
const IN_NAMES: &str = "a an and at by de del der du for from in la le of on or the to van von with";
/// These tell nothing by themselves. "t" is the end of "don't".
const EMPTY: &str = "am are also as be because been being but can could d did do does had has have he her his i if is it its ll may \
                     must re s she should since so that their them there these they this those ve was we were when where \
                     which who will would you your";
const NEGATIONS: &str = "cannot neither never no none nor not t without";

thread_local! {
    static STEMMER: RefCell<TextAnalyzer> =
        RefCell::new(TextAnalyzer::builder(WhitespaceTokenizer::default()).filter(Stemmer::default()).build());
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// A long name or title is not one.
pub fn is_sentence(text: &str) -> bool {
    let words: Vec<&str> = text.split_whitespace().collect();
    let is_long = words.len() > PHRASE_WORDS || words.len() > 2 && text.trim_end().ends_with('.');
    let is_prose = words.iter().any(|word| word.starts_with(char::is_lowercase) && !is_among(IN_NAMES, word));
    is_long && is_prose || text.contains('。')
}

/// Whether every way to answer is a sentence.
pub(crate) fn are_sentences(aliases: &[String]) -> bool {
    !aliases.is_empty() && aliases.iter().all(|alias| is_sentence(alias))
}

/// The words that say what a text is about. Length stands in for a list of stop words.
pub fn content_words(text: &str) -> HashSet<String> {
    normalise(text).split(' ').filter(|word| word.chars().count() > 3).map(str::to_owned).collect()
}

/// The share of the question's content words that the text has.
pub fn word_overlap(question: &str, text: &str) -> f64 {
    let asked = content_words(question);
    shared::metrics::share(asked.intersection(&content_words(text)).count(), asked.len()).unwrap_or(0.0)
}

fn stems(text: &str) -> Vec<String> {
    let (text, mut stems) = (normalise(text), Vec::new());
    let telling: Vec<&str> = text
        .split(' ')
        .filter(|word| ![IN_NAMES, EMPTY, NEGATIONS].iter().any(|list| is_among(list, word)))
        .collect();
    STEMMER.with_borrow_mut(|it| {
        it.token_stream(&telling.join(" ")).process(&mut |token| stems.push(token.text.clone()))
    });
    stems
}

/// The stems of what `answer` adds to the question.
pub fn own_words(answer: &str, question: &str) -> Vec<String> {
    let asked: HashSet<String> = stems(question).into_iter().collect();
    stems(answer).into_iter().filter(|stem| !asked.contains(stem)).collect()
}

fn is_number(word: &&String) -> bool {
    word.contains(|c: char| c.is_ascii_digit())
}

/// The share that `text` has of what `alias` adds to the question. None, if it lacks one of the numbers.
fn overlap(text: &str, alias: &str, question: &str) -> f64 {
    let (wanted, found) = (own_words(alias, question), stems(text));
    let has_numbers = wanted.iter().filter(is_number).all(|number| found.contains(number));
    if has_numbers { token_recall(&found.join(" "), &wanted.join(" ")) } else { 0.0 }
}

pub fn overlaps(text: &str, alias: &str, question: &str) -> bool {
    overlap(text, alias, question) >= MIN_OVERLAP
}

pub fn may_paraphrase(text: &str, alias: &str, question: &str) -> bool {
    is_sentence(alias) && overlap(text, alias, question) >= DOUBTFUL_OVERLAP
}

/// Whether `text` has a number or a name that is neither in `other` nor in the question.
fn names_more(text: &str, other: &str, question: &str) -> bool {
    let is_fact = |&(at, word): &(usize, &str)| {
        word.contains(char::is_numeric) || at > 0 && word.starts_with(char::is_uppercase)
    };
    let facts: Vec<&str> =
        text.split_whitespace().enumerate().filter(is_fact).map(|(_, word)| word).collect();
    !own_words(&facts.join(" "), &format!("{other} {question}")).is_empty()
}

/// Whether the two add the same to the question. One other number, name or "not" makes them differ.
pub fn agree(answer: &str, alias: &str, question: &str, min_f1: f64) -> bool {
    let [said, wanted] = [answer, alias].map(|text| own_words(text, question));
    let denies = |text: &str| normalise(text).split(' ').any(|word| is_among(NEGATIONS, word));
    let numbers: Vec<&String> = wanted.iter().filter(is_number).collect();
    token_f1(&said.join(" "), &wanted.join(" ")) >= min_f1
        && denies(answer) == denies(alias)
        && (numbers.is_empty() || numbers.iter().any(|number| said.contains(number)))
        && !(names_more(answer, alias, question) && names_more(alias, answer, question))
}
