//! A question with its passages, as the mix writes it.

use records::Record;
use serde::Serialize;
use shared::{Passage, answers, objective::Junk};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Example {
    pub id: String,
    /// How it was made.
    pub kind: &'static str,
    pub question: String,
    pub answers: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unanswerable: bool,
    pub ctxs: Vec<Passage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_answer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub junk: Option<Junk>,
}

impl Example {
    pub fn of(record: &Record, kind: &'static str) -> Self {
        Self {
            id: String::new(),
            kind,
            question: record.query.question.clone(),
            answers: record.answers.clone(),
            unanswerable: record.unanswerable,
            ctxs: record.query.passages.clone(),
            context_answer: record.context_answer.clone(),
            junk: record.junk,
        }
    }

    /// The same question with other passages.
    pub fn with(&self, kind: &'static str, ctxs: Vec<Passage>) -> Self {
        Self { kind, ctxs, context_answer: None, ..self.clone() }
    }

    pub fn is_answered_by(&self, text: &str) -> bool {
        self.answers.iter().any(|alias| answers::contains(text, alias))
    }

    pub fn is_answered_in(&self, passage: &Passage) -> bool {
        self.is_answered_by(&passage.title) || self.is_answered_by(&passage.text)
    }

    pub fn is_gold(&self) -> bool {
        self.ctxs.iter().any(|passage| self.is_answered_in(passage))
    }
}
