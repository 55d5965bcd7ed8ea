//! A record's right answers, in the shapes that files give them.

use std::collections::HashSet;

use serde_json::{Value, json};
use shared::{Passage, answers};
use support::{Error, Result};

use crate::{
    FieldMap, Line,
    cell::unpacked,
    line::{as_text, field},
    names::{NamedField, Role},
    sentences::is_sentence,
    whole_text,
};

pub(super) const UNANSWERABLE: &str = "unanswerable";
pub(crate) const MARKING: &str = "If the question has none, set a field \"unanswerable\" to true";
/// What a command needs of a file's answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answers {
    Required,
    /// As `Required`, for a record that has a field for them.
    IfNamed,
    /// A record may have none.
    Optional,
    /// They are not used, or an earlier stage has checked them.
    Unchecked,
}

/// `None` where `value` is not answers.
pub(super) fn answers_in(value: &Value) -> Option<Vec<String>> {
    Some(aliases(&*unpacked(value)?)?.into_iter().filter(|text| !text.trim().is_empty()).collect())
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

/// The mark that may part several answers in this one text. In a sentence it is punctuation.
pub(super) fn doubtful_separator(value: &Value) -> Option<char> {
    let text = value.as_str().filter(|_| unpacked(value).is_some_and(|inner| inner.is_string()))?;
    let parts_it =
        |&mark: &char| text.split(mark).filter(|part| part.contains(char::is_alphanumeric)).count() > 1;
    [';', '|'].into_iter().filter(parts_it).find(|&mark| mark == '|' || !is_sentence(text))
}

pub(crate) fn is_written_in(passages: &[Passage], answer: &str) -> bool {
    passages
        .iter()
        .map(whole_text)
        .any(|text| text.contains(answer.trim()) && answers::contains(&text, answer))
}

/// What the record says on whether it has an answer, if anything.
pub(super) fn is_unanswerable(line: &Line, answers: &[NamedField<'_>]) -> Result<Option<bool>> {
    // Hugging Face's SQuAD v2 says so with empty spans alone.
    let has_no_span = |one: &NamedField<'_>| {
        unpacked(one.value).is_some_and(|value| value.get("answer_start") == Some(&json!([])))
    };
    let marks =
        [line.flag(UNANSWERABLE)?, line.flag("is_impossible")?, line.flag("answerable")?.map(|can| !can)];
    Ok(marks.into_iter().flatten().chain(answers.iter().any(has_no_span).then_some(true)).max())
}

impl Line {
    /// One text or a list of them, without the blank ones. A missing field has none.
    pub fn texts(&self, name: &str) -> Result<Vec<String>> {
        let texts = self.get(name).map_or(Some(Vec::new()), answers_in);
        texts.ok_or_else(|| self.bad_field(name, "text or a list of texts"))
    }

    /// The right answers in a row of predictions.
    pub fn answers(&self) -> Result<Vec<String>> {
        let (value, texts) = (self.get("answers"), self.texts("answers")?);
        if value.is_some_and(|value| doubtful_separator(value).is_some()) {
            return Err(self.bad_field(
                "answers",
                r#"a list, as in ["Paris", "Lyon"], since it may be one answer or several"#,
            ));
        }
        Ok(texts)
    }
}

/// The answers of a record that is not marked unanswerable.
pub(super) struct AnswerFields<'a> {
    pub line: &'a Line,
    pub fields: &'a [NamedField<'a>],
    pub passages: &'a [Passage],
}

impl AnswerFields<'_> {
    pub fn answers(&self, wanted: Answers, map: &FieldMap) -> Result<Vec<String>> {
        let each = self.fields.iter().map(|one| self.texts(one, wanted, map));
        let (mut answers, mut seen) = (each.collect::<Result<Vec<_>>>()?.concat(), HashSet::new());
        answers.retain(|text| seen.insert(text.clone()));

        let Some(first) = self.fields.first() else {
            return match wanted {
                Answers::Required => Err(self.line.missing("answers", &Role::Answers.remedy())),
                _ => Ok(answers),
            };
        };
        if answers.is_empty() && matches!(wanted, Answers::Required | Answers::IfNamed) {
            return Err(self.bad(first, &format!("at least one right answer. {MARKING}")));
        }
        Ok(answers)
    }

    fn bad(&self, one: &NamedField<'_>, expected: &str) -> Error {
        self.line.bad_value(&one.name(), one.value, expected)
    }

    fn texts(&self, one: &NamedField<'_>, wanted: Answers, map: &FieldMap) -> Result<Vec<String>> {
        // Where nothing is scored, a field such as "output" may hold anything.
        let may_be_other = wanted != Answers::Required && one.value.is_object() && one.name() == "output";
        let texts = answers_in(one.value).or(may_be_other.then(Vec::new));
        let texts = texts.ok_or_else(|| self.bad(one, "text, or a whole list of texts"))?;
        match (map.separator.as_deref(), doubtful_separator(one.value)) {
            (Some(separator), _) if one.value.is_string() && !separator.is_empty() => {
                let parts = texts.iter().flat_map(|text| text.split(separator)).map(str::trim);
                Ok(parts.filter(|part| !part.is_empty()).map(str::to_owned).collect())
            }
            (None, Some(mark))
                if wanted != Answers::Unchecked && !is_written_in(self.passages, &texts[0]) =>
            {
                let cause = format!(
                    "{:?} is {:.60}, which may be several answers or one. Give --map 'separator={mark}' to split \
                     such texts, or --map separator=none to keep them whole",
                    one.name(),
                    one.value.to_string()
                );
                Err(Error::Input(cause).at(&self.line.place))
            }
            _ => Ok(texts),
        }
    }
}
