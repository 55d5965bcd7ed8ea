//! What a prompt says, before it has a template or tokens.

use serde::{Deserialize, Serialize};
use shared::LeftOut;

/// A question and its passages as the model sees them, trimmed to fit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PromptText {
    pub question: String,
    pub passages: Vec<String>,
    #[serde(skip)]
    pub left_out: Vec<LeftOut>,
}

impl PromptText {
    pub fn new(question: &str, passages: &[&str]) -> Self {
        let passages = passages.iter().map(|&passage| passage.to_owned()).collect();
        Self { question: question.into(), passages, left_out: Vec::new() }
    }

    pub fn closed_book(&self) -> Self {
        Self::new(&self.question, &[])
    }

    pub fn trimmed_tokens(&self) -> usize {
        self.left_out.iter().map(|part| part.tokens).sum()
    }
}

/// A worked example in a few-shot prompt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Demonstration {
    #[serde(flatten)]
    pub shown: PromptText,
    pub answer: String,
}

impl Demonstration {
    pub fn new(passages: &[&str], question: &str, answer: &str) -> Self {
        Self { shown: PromptText::new(question, passages), answer: answer.into() }
    }
}
