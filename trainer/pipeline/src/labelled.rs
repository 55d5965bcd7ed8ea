//! A labelled question: a line of `labelled.jsonl`.

use records::Record;
use serde::{Serialize, Serializer};
use shared::Quadrant;
use support::Result;

pub const LEGEND: &str = "K/U: known or unknown closed-book; G/N: gold or noisy passages";

/// A user's own file needs only the quadrant.
#[derive(Clone, Debug, Serialize)]
pub struct Label {
    pub quadrant: Quadrant,
    /// The answer to train on: the one in the passages, else the first alias.
    pub gold_answer: Option<String>,
    /// The first wrong sample, or the first sample if all are right.
    pub closed_book_answer: Option<String>,
    /// What the untrained backbone says with the passages.
    pub open_book_answer: Option<String>,
    pub open_book_right: bool,
}

#[derive(Clone, Debug)]
pub struct LabelledRecord {
    pub record: Record,
    pub label: Label,
}

impl LabelledRecord {
    pub fn new(mut record: Record, label: Label) -> Self {
        record.line.set_all(&label);
        Self { record, label }
    }

    /// From a record that has a label's fields.
    pub fn parse(record: Record) -> Result<Self> {
        let line = &record.line;
        let label = Label {
            quadrant: line.quadrant()?,
            gold_answer: line.optional_text("gold_answer")?,
            closed_book_answer: line.optional_text("closed_book_answer")?,
            open_book_answer: line.optional_text("open_book_answer")?,
            open_book_right: line.flag("open_book_right")? == Some(true),
        };
        Ok(Self { record, label })
    }
}

impl Serialize for LabelledRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        self.record.line.fields.serialize(serializer)
    }
}

/// "KG 3, KN 1, UG 40, UN 38"
pub fn tally(quadrants: impl Iterator<Item = Quadrant> + Clone) -> String {
    let count = |wanted| quadrants.clone().filter(|&quadrant| quadrant == wanted).count();
    Quadrant::ALL.map(|quadrant| format!("{quadrant} {}", count(quadrant))).join(", ")
}
