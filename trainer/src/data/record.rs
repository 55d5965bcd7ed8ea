//! A question with its answers and passages.

use serde_json::{Value, json};
use shared::{Passage, Query, answers, objective::Junk};

use super::{
    Line, Map, Role,
    cell::unpacked,
    line::{Fields, as_text, field},
    names::Found,
    passages,
};
use crate::error::Result;

const UNANSWERABLE: &str = "unanswerable";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answers {
    Required,
    Optional,
}

#[derive(Clone, Debug)]
pub struct Record {
    pub query: Query,
    /// None, if the question has no answer or [`Answers::Optional`] let it through.
    pub answers: Vec<String>,
    pub unanswerable: bool,
    /// What the passages state, true or not.
    pub context_answer: Option<String>,
    pub junk: Option<Junk>,
    /// In ERA's own shape, with the fields that no stage knows, so that each can pass them on.
    pub line: Line,
}

/// For each role, the fields that it was read from.
pub(super) type Origins = [Vec<String>; 4];

/// `None` where `value` is not answers.
pub(super) fn answers_in(value: &Value, separator: Option<&str>) -> Option<Vec<String>> {
    let mut texts = aliases(&*unpacked(value)?)?;
    if let (Some(separator), Value::String(_)) = (separator, value) {
        texts =
            texts.iter().flat_map(|text| text.split(separator)).map(|part| part.trim().to_owned()).collect();
    }
    Some(texts.into_iter().filter(|text| !text.trim().is_empty()).collect())
}

fn aliases(value: &Value) -> Option<Vec<String>> {
    let all =
        |values: Vec<&Value>| Some(values.into_iter().map(aliases).collect::<Option<Vec<_>>>()?.concat());
    match value {
        Value::Null => Some(Vec::new()),
        Value::Array(values) => all(values.iter().collect()),
        Value::Object(fields) => {
            let parts = ["value", "text", "answer", "answers", "aliases"].map(|name| field(fields, name));
            // One of KILT's outputs may only say where the answer is.
            let is_understood = parts.iter().any(Option::is_some) || fields.contains_key("provenance");
            all(parts.into_iter().flatten().collect()).filter(|_| is_understood)
        }
        _ => as_text(value).map(|text| vec![text]),
    }
}

fn question_in(value: &Value) -> Option<String> {
    let inner =
        |fields| Role::Question.names().iter().chain(&["text", "stem"]).find_map(|name| field(fields, name));
    let text = as_text(value.as_object().map_or(Some(value), inner)?)?;
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn is_unanswerable(line: &Line, answers: &[Found<'_>]) -> Result<bool> {
    // Hugging Face's SQuAD v2 says so with empty spans alone.
    let has_no_span = |one: &Found<'_>| {
        unpacked(one.value).is_some_and(|value| value.get("answer_start") == Some(&json!([])))
    };
    let marks =
        [line.flag(UNANSWERABLE)?, line.flag("is_impossible")?, line.flag("answerable")?.map(|can| !can)];
    Ok(marks.contains(&Some(true)) || answers.iter().any(has_no_span))
}

fn junk(line: &Line) -> Result<Option<Junk>> {
    let parse = |part: String| {
        serde_json::from_value(part.trim().to_lowercase().into())
            .map_err(|_| line.bad_field("junk", r#""question" or "passages", or leave it out"#))
    };
    line.optional_text("junk")?.map(parse).transpose()
}

fn remedy(role: Role) -> String {
    format!("Name the field that has the {0} with --map {0}=NAME", role.word())
}

impl Record {
    /// A record without an id gets its `number` in the file.
    pub(super) fn parse(line: &Line, number: usize, wanted: Answers, map: &Map) -> Result<(Self, Origins)> {
        let [ids, questions, answered, given] = Role::ALL.map(|role| map.find(role, line));
        let found = [ids?, questions?, answered?, given?];
        let mut origins = found.each_ref().map(|found| found.iter().map(Found::name).collect::<Vec<_>>());
        let [ids, questions, answered, given] = &found;
        let bad = |one: &Found<'_>, expected: &str| line.bad_value(&one.name(), one.value, expected);

        let id = match ids.first().filter(|one| !one.value.is_null()) {
            None => number.to_string(),
            Some(one) => as_text(one.value).ok_or_else(|| bad(one, "text"))?,
        };
        let asked = questions.first().ok_or_else(|| line.missing("question", &remedy(Role::Question)))?;
        let question = question_in(asked.value).ok_or_else(|| bad(asked, "a question"))?;

        let (mut answers, unanswerable) = (Vec::new(), is_unanswerable(line, answered)?);
        for one in answered.iter().filter(|_| !unanswerable) {
            let texts = answers_in(one.value, map.separator.as_deref());
            // Where nothing is scored, a field such as "output" may hold anything.
            let texts = texts
                .or((wanted == Answers::Optional && one.value.is_object() && one.name() == "output")
                    .then(Vec::new));
            for text in texts.ok_or_else(|| bad(one, "text, or a whole list of texts"))? {
                if !answers.contains(&text) {
                    answers.push(text);
                }
            }
        }
        if answers.is_empty() && !unanswerable && wanted == Answers::Required {
            let expected = format!("at least one right answer, or set a field {UNANSWERABLE:?} to true");
            return Err(answered
                .first()
                .map_or_else(|| line.missing("answers", &remedy(Role::Answers)), |one| bad(one, &expected)));
        }

        let (title, mut passages) = (line.get("title").and_then(as_text).unwrap_or_default(), Vec::new());
        for one in given {
            passages.extend(
                passages::passages_in(one.value, &title).ok_or_else(|| bad(one, passages::EXPECTED))?,
            );
        }
        if given.is_empty() {
            (passages, origins[Role::Passages as usize]) = passages::scattered(line)?.unwrap_or_default();
        }

        let mut record = Self {
            query: Query { id, question, passages },
            answers,
            unanswerable,
            context_answer: line.texts("context_answer")?.into_iter().next(),
            junk: junk(line)?,
            line: line.clone(),
        };
        record.reshape(&origins);
        Ok((record, origins))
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
        for name in stale.iter().flat_map(|(role, names)| names.iter().filter(|name| *name != role.key())) {
            self.line.fields.shift_remove(name);
            if name == "positive_ctxs" {
                self.line.fields.shift_remove("negative_ctxs");
            }
        }
        for key in stale.iter().map(|(role, _)| role.key()).chain(self.unanswerable.then_some(UNANSWERABLE)) {
            if key != Role::Id.key() || !self.line.fields.contains_key(key) || origins[0] != [key] {
                self.line.set(key, own[key].take());
            }
        }
    }

    /// What was understood, and nothing else.
    pub fn as_read(&self) -> Value {
        let Query { id, question, passages } = &self.query;
        let mut fields = json!({"id": id, "question": question, "answers": self.answers, "ctxs": passages});
        let rare = [
            (UNANSWERABLE, json!(self.unanswerable.then_some(true))),
            ("context_answer", json!(self.context_answer)),
            ("junk", json!(self.junk)),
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

    pub fn lacks_answers(&self) -> bool {
        self.answers.is_empty() && !self.unanswerable
    }

    /// The answer that makes `shown`, its passages as the model sees them, Gold word for word.
    pub fn answer_in(&self, shown: &[String]) -> Option<&str> {
        self.context_answer
            .as_deref()
            .or_else(|| answers::alias_in(shown, &self.answers))
            .filter(|_| self.is_readable(shown))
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
        let Query { id, question, passages: all } = &self.query;
        Query {
            id: id.clone(),
            question: question.clone(),
            passages: all.iter().take(passages).cloned().collect(),
        }
    }
}

/// A passage as one text.
pub fn whole_text(passage: &Passage) -> String {
    format!("{} {}", passage.title, passage.text)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{
        data::nesting::unfold,
        testing::{json_value, seeded},
    };

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_record_that_was_read_is_read_alike_from_its_line(first in json_value(), second in json_value(), key in "question|Query|qas") {
            let map = Map::default();
            let parse = |line: &Line| Record::parse(line, 1, Answers::Optional, &map).map(|(record, _)| record);
            for value in [json!({&key: first, "more": second}), json!({&key: "Why?", "Answer": first, "context": second})] {
                let line = Line { place: String::new(), fields: value.as_object().unwrap().clone() };
                for record in unfold(line, &map).iter().flat_map(parse) {
                    prop_assert_eq!(parse(&record.line).unwrap().as_read(), record.as_read());
                }
            }
        }
    }
}
