//! A question with its answers and passages.

use std::collections::HashSet;

use serde_json::{Value, json};
use shared::{Passage, Query, answers, objective::Junk};
use support::{Error, Result};

use crate::{
    Answers, FieldMap, Line,
    answers::{AnswerFields, UNANSWERABLE, is_unanswerable},
    line::{Fields, as_text, field, plain},
    names::{NamedField, Role},
    nesting::SPLIT,
    passages,
};

const CONTEXT_ANSWER: &str = "context_answer";

#[derive(Clone, Debug)]
pub struct Record {
    pub query: Query,
    /// None, if the question has no answer, or the command needs none.
    pub answers: Vec<String>,
    pub unanswerable: bool,
    /// What the passages state, true or not.
    pub context_answer: Option<String>,
    pub junk: Option<Junk>,
    /// ERA found its passages.
    pub retrieved: bool,
    /// In ERA's own shape, with the fields that no stage knows, so that each can pass them on.
    pub line: Line,
}

/// For each role, the fields that it was read from.
pub(super) type Origins = [Vec<String>; 4];

fn question_in(value: &Value) -> Option<String> {
    let inner =
        |fields| Role::Question.names().iter().chain(&["text", "stem"]).find_map(|name| field(fields, name));
    let text = as_text(value.as_object().map_or(Some(value), inner)?)?;
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn junk(line: &Line) -> Result<Option<Junk>> {
    let parse = |part: String| {
        serde_json::from_value(part.trim().to_lowercase().into())
            .map_err(|_| line.bad_field("junk", r#""question" or "passages", or leave it out"#))
    };
    line.optional_text("junk")?.map(parse).transpose()
}

impl Record {
    /// A record without an id gets its `number` in the file.
    pub(super) fn parse(
        line: &Line,
        number: usize,
        wanted: Answers,
        map: &FieldMap,
    ) -> Result<(Self, Origins)> {
        let [ids, questions, answered, given] = Role::ALL.map(|role| map.find(role, line));
        let found = [ids?, questions?, answered?, given?];
        let mut origins =
            found.each_ref().map(|found| found.iter().map(NamedField::name).collect::<Vec<_>>());
        let [ids, questions, answered, given] = &found;
        let bad = |one: &NamedField<'_>, expected: &str| line.bad_value(&one.name(), one.value, expected);

        let id = match ids.first().filter(|one| !one.value.is_null()) {
            None => number.to_string(),
            Some(one) => as_text(one.value).ok_or_else(|| bad(one, "text"))?,
        };
        let asked = questions.first().ok_or_else(|| line.missing("question", &Role::Question.remedy()))?;
        let question = question_in(asked.value).ok_or_else(|| bad(asked, "a question"))?;

        let (title, mut passages) = (line.get("title").and_then(as_text).unwrap_or_default(), Vec::new());
        for one in given {
            passages.extend(
                passages::passages_in(&passages::unjoined(line, one.value), &title)
                    .ok_or_else(|| bad(one, passages::EXPECTED))?,
            );
        }
        if given.is_empty() {
            (passages, origins[Role::Passages as usize]) = passages::scattered(line)?.unwrap_or_default();
        }

        let fields = AnswerFields { line, fields: answered, passages: &passages };
        let unanswerable = is_unanswerable(line, answered)? == Some(true);
        let answers = if unanswerable { Vec::new() } else { fields.answers(wanted, map)? };

        let mut record = Self {
            query: Query { id, question, passages, response: map.response(line)? },
            answers,
            unanswerable,
            retrieved: false,
            context_answer: line.texts(CONTEXT_ANSWER)?.into_iter().next(),
            junk: junk(line)?,
            line: line.clone(),
        };
        record.reshape(&origins);
        Ok((record, origins))
    }

    /// One record by itself, as a request to a server has it. With no id, it gets `number`.
    pub fn of_request(place: String, value: Value, number: usize) -> Result<Self> {
        let Value::Object(fields) = value else {
            return Err(Error::Input("it is not an object. Send one with a question".into()).at(place));
        };
        Ok(Self::parse(&Line { place, fields }, number, Answers::Unchecked, &FieldMap::default())?.0)
    }

    /// Rewrites the fields that are not in ERA's own shape, so that no later stage needs `--map`.
    fn reshape(&mut self, origins: &Origins) {
        let mut own = self.as_read();
        let is_plain_list =
            |value: &Value| value.as_array().is_some_and(|all| all.iter().all(|one| one["text"].is_string()));
        let mut stale = Role::ALL.into_iter().zip(origins).collect::<Vec<_>>();
        stale.retain(|(role, names)| match role {
            Role::Id | Role::Answers if names.is_empty() => false,
            Role::Passages => {
                **names != [role.key()] || !self.line.get(role.key()).is_some_and(is_plain_list)
            }
            _ => true,
        });
        let renamed = stale.iter().flat_map(|(role, names)| names.iter().filter(|name| *name != role.key()));
        let mut renamed: HashSet<&str> = renamed.map(String::as_str).collect();
        if renamed.contains("positive_ctxs") {
            renamed.insert("negative_ctxs");
        }
        self.line.fields.retain(|key, _| !renamed.contains(key.as_str()));
        for key in stale.iter().map(|(role, _)| role.key()).chain(self.unanswerable.then_some(UNANSWERABLE)) {
            if key != Role::Id.key() || !self.line.fields.contains_key(key) || origins[0] != [key] {
                self.line.set(key, own[key].take());
            }
        }
    }

    /// What was understood, and nothing else.
    pub fn as_read(&self) -> Value {
        let Query { id, question, passages, response } = &self.query;
        let mut fields = json!({"id": id, "question": question, "answers": self.answers, "ctxs": passages});
        let rare = [
            (UNANSWERABLE, json!(self.unanswerable.then_some(true))),
            (CONTEXT_ANSWER, json!(self.context_answer)),
            ("junk", json!(self.junk)),
            ("response", json!(response)),
        ];
        rare.into_iter().filter(|(_, value)| !value.is_null()).for_each(|(key, value)| fields[key] = value);
        fields
    }

    /// A question that comes from no file.
    pub fn closed_book(question: &str, answers: &[String]) -> Self {
        Self {
            query: Query { question: question.to_owned(), ..Query::default() },
            answers: answers.to_vec(),
            unanswerable: false,
            context_answer: None,
            junk: None,
            retrieved: false,
            line: Line { place: format!("the question {question:?}"), fields: Fields::new() },
        }
    }

    pub fn set_passages(&mut self, passages: Vec<Passage>) {
        self.line.set(Role::Passages.key(), json!(passages));
        self.query.passages = passages;
    }

    /// With none, the question is unanswerable.
    pub fn set_answers(&mut self, answers: Vec<String>) {
        self.unanswerable = answers.is_empty();
        self.line.set(Role::Answers.key(), answers.clone());
        self.line.set(UNANSWERABLE, self.unanswerable);
        self.answers = answers;
    }

    pub fn set_id(&mut self, id: String) {
        self.line.set(Role::Id.key(), id.clone());
        self.query.id = id;
    }

    /// The part of a data set that the file puts it in, such as "test".
    pub fn part(&self) -> Option<String> {
        self.line.get(SPLIT).and_then(as_text).map(|name| plain(&name))
    }

    pub fn lacks_answers(&self) -> bool {
        self.answers.is_empty() && !self.unanswerable
    }

    /// For passages that do not state it.
    pub fn drop_context_answer(&mut self) {
        self.context_answer = None;
        self.line.fields.retain(|key, _| plain(key) != "contextanswer");
    }

    pub fn is_readable(&self, shown: &[String]) -> bool {
        self.junk.is_none() && !shown.is_empty()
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
        self.query.on(self.query.passages.iter().take(passages).cloned().collect())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{
        nesting::unfold,
        testing::{json_value, seeded},
    };

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_record_that_was_read_is_read_alike_from_its_line(first in json_value(), second in json_value(), key in "question|Query|qas") {
            let map = FieldMap::default();
            let parse = |line: &Line| Record::parse(line, 1, Answers::Unchecked, &map).map(|(record, _)| record);
            for value in [json!({&key: first, "more": second}), json!({&key: "Why?", "Answer": first, "context": second})] {
                let line = Line { place: String::new(), fields: value.as_object().unwrap().clone() };
                for record in unfold(line, &map).iter().flat_map(parse) {
                    prop_assert_eq!(parse(&record.line).unwrap().as_read(), record.as_read());
                }
            }
        }
    }
}
