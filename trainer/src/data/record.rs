//! A question with its answers and passages.

use serde_json::Value;
use shared::{Passage, Query, answers, objective::Junk};

use super::lines::{Line, as_text, field, read_lines};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answers {
    Required,
    Optional,
}

#[derive(Clone, Debug)]
pub struct Record {
    pub query: Query,
    pub answers: Vec<String>,
    /// What the passages state, true or not.
    pub context_answer: Option<String>,
    pub junk: Option<Junk>,
    /// As it was read, so that a stage can pass on the fields that it does not know.
    pub line: Line,
}

pub fn read_records(source: &str, answers: Answers) -> Result<Vec<Record>> {
    (1..).zip(read_lines(source)?).map(|(number, line)| Record::parse(line, number, answers)).collect()
}

fn passage(value: &Value) -> Option<Passage> {
    let Value::Object(fields) = value else { return as_text(value).map(Passage::untitled) };
    let title =
        field(fields, "title").filter(|title| !title.is_null()).map_or(Some(String::new()), as_text)?;
    Some(Passage { title, text: as_text(field(fields, "text")?)? })
}

impl Record {
    /// A record without an id gets its `number` in the file.
    pub(super) fn parse(line: Line, number: usize, wanted: Answers) -> Result<Self> {
        let id = match line.get("id") {
            None | Some(Value::Null) => number.to_string(),
            Some(_) => line.text("id")?,
        };
        let question = line.text("question")?;
        if question.trim().is_empty() {
            return Err(line.bad_field("question", "a question"));
        }
        let answers = line.texts("answers")?;
        if answers.is_empty() && wanted == Answers::Required {
            return Err(line.bad_field("answers", "a list with at least one right answer"));
        }
        // It is required, so that passages under another name are never dropped in silence.
        let passages = match line.get("ctxs") {
            Some(Value::Array(values)) => values.iter().map(passage).collect(),
            Some(Value::Null) => Some(Vec::new()),
            Some(value) => passage(value).map(|passage| vec![passage]),
            None => None,
        };
        let expected = r#"a list of {"title": ..., "text": ...}, or [] for no passage"#;
        let passages = passages.ok_or_else(|| line.bad_field("ctxs", expected))?;
        let context_answer = line.texts("context_answer")?.into_iter().next();
        let junk = match line.texts("junk")?.first() {
            None => None,
            Some(part) => Some(
                serde_json::from_value(part.trim().to_lowercase().into())
                    .map_err(|_| line.bad_field("junk", r#""question" or "passages", or leave it out"#))?,
            ),
        };
        Ok(Self { query: Query { id, question, passages }, answers, context_answer, junk, line })
    }

    /// A question that comes from no file.
    pub fn closed_book(question: &str, answers: &[String]) -> Self {
        Self {
            query: Query { question: question.to_owned(), ..Query::default() },
            answers: answers.to_vec(),
            context_answer: None,
            junk: None,
            line: Line { place: format!("the question {question:?}"), fields: serde_json::Map::new() },
        }
    }

    /// The answer that makes `shown`, its passages as the model sees them, Gold.
    pub fn answer_in(&self, shown: &[String]) -> Option<&str> {
        let readable = self.junk.is_none() && !shown.is_empty();
        self.context_answer
            .as_deref()
            .or_else(|| answers::alias_in(shown, &self.answers))
            .filter(|_| readable)
    }

    /// Whether the passages state another answer than the true one.
    pub fn lies(&self) -> bool {
        (self.context_answer.as_ref())
            .is_some_and(|said| self.answers.iter().all(|truth| answers::differ(said, truth)))
    }

    /// The answers that count as right. A model is to follow passages that state one.
    pub fn accepted(&self) -> Vec<String> {
        let truths = if self.lies() { &[] } else { &self.answers[..] };
        let stated = self.context_answer.iter().filter(|&stated| !truths.contains(stated));
        truths.iter().chain(stated).cloned().collect()
    }

    /// The query with its first `passages` passages only.
    pub fn top(&self, passages: usize) -> Query {
        let Query { id, question, passages: all } = &self.query;
        Query {
            id: id.clone(),
            question: question.clone(),
            passages: all.iter().take(passages).cloned().collect(),
        }
    }
}
