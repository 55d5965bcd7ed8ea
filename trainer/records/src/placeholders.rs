//! Answers that only say that there is none.

use shared::{Passage, answers};
use support::Error;

use crate::{
    Record,
    answers::{MARKING, is_unanswerable, is_written_in},
};

/// What programs and people put in a cell for which there is no answer, once normalised.
const BLANKS: [&str; 5] = ["nan", "n a", "null", "tbd", "todo"];

/// The error for a record whose answers only say that there is none.
pub(super) fn placeholder(record: &Record) -> Option<Error> {
    let (first, line) = (record.answers.first()?, &record.line);
    let is_doubted = record.answers.iter().all(|text| is_placeholder(text, &record.query.passages))
        && is_unanswerable(line, &[]).is_ok_and(|mark| mark.is_none());
    let cause = || format!("{first:.60?} is not an answer. {MARKING}, and if this is its answer, to false");
    is_doubted.then(|| Error::Input(cause()).at(&line.place))
}

fn is_placeholder(answer: &str, passages: &[Passage]) -> bool {
    let is_blank = answer.chars().all(|c| c.is_whitespace() || "-–—?._".contains(c))
        || BLANKS.contains(&answers::normalise(answer).as_str());
    (is_blank || answers::refusal_wording(answer).is_some())
        && !(answer.contains(char::is_alphanumeric) && is_written_in(passages, answer))
}
