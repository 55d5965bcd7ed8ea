//! Whether the passages that the model sees answer a question, as far as that can be told without the judge.

use shared::answers;

use super::{AnswerMatcher, PassageMatcher, are_sentences, sentences::overlaps};
use crate::{
    data::{Record, whole_text},
    recipe::Matching,
};

const OPEN_QUESTIONS: [&str; 8] = ["how", "what", "when", "where", "which", "who", "whose", "why"];

/// Whether the answer to a yes/no question is yes. `None` for any other question.
pub fn polarity(record: &Record) -> Option<bool> {
    polarity_of(&record.query.question, &record.accepted())
}

pub(super) fn polarity_of(question: &str, aliases: &[String]) -> Option<bool> {
    let polarity = answers::yes_or_no(aliases.first()?)?;
    let is_open =
        answers::normalise(question).split(' ').next().is_some_and(|word| OPEN_QUESTIONS.contains(&word));
    (!is_open || question.contains(',')).then_some(polarity)
}

fn states(text: &str, answer: &str, record: &Record) -> bool {
    answers::contains(text, answer) || overlaps(text, answer, &record.query.question)
}

/// By any matcher, so that a near miss is Noisy by all. No word shows whether a text answers yes or no.
pub fn may_answer(record: &Record, text: &str) -> bool {
    polarity(record).is_none() && record.accepted().iter().any(|answer| states(text, answer, record))
}

/// A number as the passages write it, so that training on it teaches copying.
pub fn as_spelt(answer: &str, shown: &[String]) -> String {
    let differs =
        answer.contains(|c: char| c.is_ascii_digit()) && !shown.iter().any(|text| text.contains(answer));
    let spelt =
        |text: &String| answers::find(text, answer).into_iter().next().map(|span| text[span].to_owned());
    shown.iter().filter(|_| differs).find_map(spelt).unwrap_or_else(|| answer.to_owned())
}

fn is_all_shown(record: &Record, shown: &[String]) -> bool {
    let words = |text: &str| text.split_whitespace().count();
    let given: usize = record.query.passages.iter().map(|passage| words(&whole_text(passage))).sum();
    shown.iter().map(|text| words(text)).sum::<usize>() >= given
}

/// Whether only the record's own word says that its passages answer it.
fn is_taken_on_trust(record: &Record) -> bool {
    let is_worded_otherwise = |stated: &String| {
        !record.query.passages.iter().any(|passage| states(&whole_text(passage), stated, record))
    };
    polarity(record).is_some() || record.context_answer.as_ref().is_some_and(is_worded_otherwise)
}

impl Matching {
    pub(super) fn judges_passages(&self) -> bool {
        self.passages == PassageMatcher::Judge
            || self.passages == PassageMatcher::Auto && self.answers == AnswerMatcher::Judge
    }

    fn takes_paraphrases(&self, record: &Record) -> bool {
        match (self.passages, self.answers) {
            (PassageMatcher::Contains, _) | (PassageMatcher::Auto, AnswerMatcher::Exact) => false,
            (PassageMatcher::Auto, AnswerMatcher::Mixed) => are_sentences(&record.answers),
            _ => true,
        }
    }

    /// The record's word holds for its own passages as a whole, and not for a part of them or for others.
    pub fn is_undecided(&self, record: &Record, shown: &[String]) -> bool {
        record.is_readable(shown)
            && (record.retrieved || !is_all_shown(record, shown))
            && is_taken_on_trust(record)
    }

    /// The answer that makes `shown` Gold.
    pub fn held<'a>(&self, record: &'a Record, shown: &[String]) -> Option<&'a str> {
        if !record.is_readable(shown) || self.is_undecided(record, shown) {
            return None;
        }
        let stated = record.context_answer.as_deref();
        if is_taken_on_trust(record) {
            return stated.or(record.answers.first().map(String::as_str));
        }
        let is_paraphrased =
            |alias: &&String| shown.iter().any(|text| overlaps(text, alias, &record.query.question));
        let paraphrased =
            || record.answers.iter().filter(|_| self.takes_paraphrases(record)).find(is_paraphrased);
        stated
            .filter(|stated| shown.iter().any(|text| states(text, stated, record)))
            .or_else(|| answers::alias_in(shown, &record.answers))
            .or_else(|| paraphrased().map(String::as_str))
    }
}
