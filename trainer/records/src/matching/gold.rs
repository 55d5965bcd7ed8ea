//! Whether the passages that the model sees answer a question, as far as that can be told without the judge.

use shared::answers;

use super::settings::{AnswerMatcher, Matching, PassageMatcher};
use crate::{
    Record,
    sentences::{are_sentences, may_paraphrase, overlaps},
    whole_text,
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
    let may_be_in = |answer: &String| {
        states(text, answer, record) || may_paraphrase(text, answer, &record.query.question)
    };
    polarity(record).is_none() && record.accepted().iter().any(may_be_in)
}

/// A number as the passages write it, so that training on it teaches copying.
pub fn as_spelt(answer: &str, shown: &[String]) -> String {
    let differs =
        answer.contains(|c: char| c.is_ascii_digit()) && !shown.iter().any(|text| text.contains(answer));
    let spelt =
        |text: &String| answers::find(text, answer).into_iter().next().map(|span| text[span].to_owned());
    shown.iter().filter(|_| differs).find_map(spelt).unwrap_or_else(|| answer.to_owned())
}

/// A record's word holds for its own passages as a whole, and not for a part of them or for others.
fn is_vouched_for(record: &Record, shown: &[String]) -> bool {
    let words = |text: &str| text.split_whitespace().count();
    let given: usize = record.query.passages.iter().map(|passage| words(&whole_text(passage))).sum();
    !record.retrieved && shown.iter().map(|text| words(text)).sum::<usize>() >= given
}

/// Whether only the record's own word says that its passages answer it.
fn is_taken_on_trust(record: &Record) -> bool {
    let is_worded_otherwise = |stated: &String| {
        !record.query.passages.iter().any(|passage| states(&whole_text(passage), stated, record))
    };
    polarity(record).is_some() || record.context_answer.as_ref().is_some_and(is_worded_otherwise)
}

impl Matching {
    pub fn judges_passages(&self) -> bool {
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

    /// Whether words alone cannot tell if `shown` is Gold.
    pub fn is_undecided(&self, record: &Record, shown: &[String]) -> bool {
        let is_half_stated = || {
            let may_be_in =
                |alias: &String| shown.iter().any(|text| may_paraphrase(text, alias, &record.query.question));
            self.takes_paraphrases(record)
                && record.answers.iter().any(may_be_in)
                && self.gold_answer(record, shown).is_none()
        };
        record.is_readable(shown)
            && if is_taken_on_trust(record) { !is_vouched_for(record, shown) } else { is_half_stated() }
    }

    /// The answer that makes `shown` Gold.
    pub fn gold_answer<'a>(&self, record: &'a Record, shown: &[String]) -> Option<&'a str> {
        let stated = record.context_answer.as_deref();
        if !record.is_readable(shown) {
            return None;
        }
        if is_taken_on_trust(record) {
            return stated
                .or(record.answers.first().map(String::as_str))
                .filter(|_| is_vouched_for(record, shown));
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
