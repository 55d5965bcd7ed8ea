//! What a prompt says, before it has a template or tokens.

use serde::{Deserialize, Serialize};
use shared::{LeftOut, Passage};
use tokenizers::NormalizedString;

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

/// With accents composed, as the model met them in training, however the text was typed.
pub(crate) fn one_line(text: &str) -> String {
    NormalizedString::from(text).nfc().get().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The rows of a table and the cells of a row stay apart. Blank lines go, since one ends a turn.
fn in_lines(text: &str) -> String {
    let row = |line: &str| line.trim_end().split('\t').map(one_line).collect::<Vec<_>>().join("\t");
    let rows: Vec<String> = text.split(['\n', '\r']).map(row).filter(|row| !row.is_empty()).collect();
    rows.join("\n")
}

pub(crate) fn passage_text(passage: &Passage, line_breaks: bool) -> Option<String> {
    let parts = [
        one_line(&passage.title),
        if line_breaks { in_lines(&passage.text) } else { one_line(&passage.text) },
    ];
    let parts: Vec<String> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    // A title in the first line would shift a table's header.
    (!parts.is_empty())
        .then(|| parts.join(if parts.iter().any(|part| part.contains('\n')) { "\n" } else { ": " }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_passage_keeps_its_rows_and_cells() {
        let table = Passage::new("Prices", "\tPrice \t Qty\r\n\r\n  Lamp\t\t4 \n");
        assert_eq!(passage_text(&table, true).unwrap(), "Prices\n\tPrice\tQty\nLamp\t\t4");
        assert_eq!(passage_text(&table, false).unwrap(), "Prices: Price Qty Lamp 4");
        let sentence = Passage::new("Lamp", " It is  red.\n");
        assert_eq!(passage_text(&sentence, true), passage_text(&sentence, false));
        assert_eq!(passage_text(&Passage::untitled("\t\n \n"), true), None);
    }
}
