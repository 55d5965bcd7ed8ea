//! Which field holds a record's question, its answers and its passages.

use serde::Serialize;
use serde_json::Value;
use support::{Error, Result, refuse};

use crate::{
    Line,
    formats::{self, ReadingHints, Row, VITAL},
    line::{Fields, as_text, plain},
};

const NESTED_LEVELS: usize = 3;

const RESPONSES: [&str; 2] = ["response", "actual_output"];
const LOGGED_RESPONSES: [&str; 6] =
    ["generated_answer", "model_answer", "prediction", "completion", "answer", "output"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Role {
    Id,
    Question,
    Answers,
    Passages,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Id, Self::Question, Self::Answers, Self::Passages];

    /// In ERA's own records.
    pub fn key(self) -> &'static str {
        ["id", "question", "answers", "ctxs"][self as usize]
    }

    /// In `--map`.
    pub fn word(self) -> &'static str {
        ["id", "question", "answers", "passages"][self as usize]
    }

    /// For a record in which no field has the role.
    pub(crate) fn remedy(self) -> String {
        format!("Name the field that has the {0} with --map {0}=NAME", self.word())
    }

    /// The surest first: beside a ground truth, "answer" is what some system said.
    #[rustfmt::skip]
    pub(super) fn names(self) -> &'static [&'static str] {
        match self {
            Self::Id => &["id", "questionid", "qid", "queryid"],
            Self::Question => &[
                "question", "questiontext", "qtext", "userinput", "userquestion", "query", "querytext", "userquery",
                "questions", "utterance", "q", "prompt", "input", "instruction",
            ],
            Self::Answers => &[
                "answers", "goldenanswers", "goldanswers", "groundtruth", "groundtruths", "groundtruthanswer",
                "groundtruthanswers", "reference", "referenceanswer", "referenceanswers", "expectedanswer",
                "expectedanswers", "correctanswer", "correctanswers", "goldenanswer", "goldanswer", "possibleanswers",
                "shortanswers", "shortanswer", "expectedoutput", "expected", "answer", "answertext", "answerstext", 
                "targets", "target", "a", "output",
            ],
            Self::Passages => &[
                "ctxs", "contexts", "retrievedcontexts", "retrievedcontext", "retrievalcontext", "passages",
                "retrievedpassages", "documents", "retrieveddocuments", "retrieveddocs", "docs", "retrievalresult",
                "retrievalresults", "topcontexts", "context", "passage", "document", "referencecontexts",
                "searchresults", "paragraphs", "paragraph", "evidence", "chunks", "ctx", "doc",
            ],
        }
    }

    /// Lower is surer. "Passage 2" and "Answer 2" count, and "question 2" does not.
    pub fn rank(self, key: &str) -> Option<usize> {
        let name = plain(key.split('(').next().unwrap_or_default());
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let name = if self >= Self::Answers { stem } else { &name };
        self.names().iter().position(|known| *known == name)
    }
}

/// A field, with the keys that lead to it.
pub struct NamedField<'a> {
    pub path: Vec<&'a str>,
    pub value: &'a Value,
}

impl NamedField<'_> {
    pub fn name(&self) -> String {
        self.path.join(".")
    }
}

/// What `--map` says.
#[derive(Clone, Debug, Default, Serialize)]
pub struct FieldMap {
    columns: Vec<(Role, String)>,
    pub sheet: Option<String>,
    /// Between the answers in one text. Empty where each text is one answer.
    pub separator: Option<String>,
    /// The field with another model's answer.
    #[serde(skip)]
    response: Option<String>,
    /// Every record has such an answer, so a field that could also be the right answer is taken for it.
    #[serde(skip)]
    pub is_log: bool,
}

impl FieldMap {
    pub fn parse(entries: &[String]) -> Result<Self> {
        let mut map = Self::default();
        for entry in entries {
            let (what, name) = entry.split_once('=').unwrap_or_default();
            let (what, name) = (plain(what), name.trim().to_owned());
            match Role::ALL.into_iter().find(|role| role.rank(&what).is_some()) {
                Some(role) if !name.is_empty() => map.columns.push((role, name)),
                None if what == "response" && !name.is_empty() => map.response = Some(name),
                None if what == "sheet" && !name.is_empty() => map.sheet = Some(name),
                None if what == "separator" && plain(&name) == "none" => map.separator = Some(String::new()),
                None if what == "separator" && !name.is_empty() => map.separator = Some(name),
                _ => refuse!(
                    "--map {entry} is not understood. Write question=, answers=, passages=, response= or id= and then a \
                     column's name, or sheet=NAME, or separator=; for a cell with several answers"
                ),
            }
        }
        Ok(map)
    }

    pub fn mapped(&self, role: Role) -> impl Iterator<Item = &str> {
        self.columns.iter().filter(move |(of, _)| *of == role).map(|(_, name)| name.as_str())
    }

    fn response_names(&self) -> impl Iterator<Item = &str> {
        let usual = RESPONSES.into_iter().chain(LOGGED_RESPONSES.into_iter().filter(|_| self.is_log));
        self.response.as_deref().into_iter().chain(usual.filter(|_| self.response.is_none()))
    }

    /// What another model answered. In a log, an empty one is an abstention.
    pub(super) fn response(&self, line: &Line) -> Result<Option<String>> {
        let is_needed = self.is_log || self.response.is_some();
        match self.response_names().find_map(|name| at_path(&line.fields, name)) {
            None if is_needed => Err(line.missing(
                self.response.as_deref().unwrap_or("response"),
                "Name the field that has the response with --map response=NAME",
            )),
            None => Ok(None),
            Some(found) if found.value.is_null() => Ok(is_needed.then(String::new)),
            Some(found) => match as_text(found.value) {
                None if is_needed => Err(line.bad_value(&found.name(), found.value, "text")),
                text => Ok(text),
            },
        }
    }

    /// Of a cell in a header.
    pub fn weight(&self, cell: &str) -> usize {
        let is_named = |role: &Role| {
            role.rank(cell).is_some() || self.mapped(*role).any(|name| plain(name) == plain(cell))
        };
        match Role::ALL.into_iter().filter(|_| cell.len() < 200).find(is_named) {
            Some(Role::Question) => VITAL,
            other => other.is_some().into(),
        }
    }

    /// Whether a number under this key is text, to be kept as it was written.
    pub fn is_text(&self, key: &str) -> bool {
        let is_mapped = |name: &str| name.rsplit('.').next().is_some_and(|last| plain(last) == plain(key));
        let has = |role: Role| role.rank(key).is_some() || self.mapped(role).any(is_mapped);
        // FlashRAG's "output" has the passages, with their scores.
        key != "output" && [Role::Id, Role::Question, Role::Answers].into_iter().any(has)
            || ["contextanswer", "chosen", "rejected"].contains(&plain(key).as_str())
            || key != "output" && self.response_names().any(|name| plain(name) == plain(key))
    }

    /// Gives each row of `source` to `take`, and then says what kind of file it was.
    pub fn read_rows(&self, source: &str, take: &mut dyn FnMut(Row) -> Result<()>) -> Result<String> {
        let (weight, is_text) = (|cell: &str| self.weight(cell), |key: &str| self.is_text(key));
        formats::read_rows(
            source,
            ReadingHints { weight: &weight, sheet: self.sheet.as_deref(), is_text: &is_text },
            take,
        )
    }

    pub(super) fn has_question(&self, fields: &Fields) -> bool {
        self.mapped(Role::Question).any(|name| at_path(fields, name).is_some())
            || fields.keys().any(|key| Role::Question.rank(key).is_some())
    }

    /// Every field that has the role. A map also serves files of ERA's own shape, as a test set may be.
    pub(super) fn find<'a>(&self, role: Role, line: &'a Line) -> Result<Vec<NamedField<'a>>> {
        let mapped: Vec<_> = self.mapped(role).map(|name| at_path(&line.fields, name).ok_or(name)).collect();
        match (mapped.into_iter().collect::<std::result::Result<Vec<_>, _>>(), line.fields.get(role.key())) {
            (Ok(found), _) if found.is_empty() => {
                let mut found = by_name(role, line)?;
                found.retain(|one| !self.columns.iter().any(|(_, name)| plain(name) == plain(&one.name())));
                Ok(found)
            }
            (Ok(found), _) => Ok(found),
            (Err(_), Some(value)) => Ok(vec![NamedField { path: vec![role.key()], value }]),
            (Err(name), None) => Err(line.missing(name, &format!("Correct --map {}=", role.word()))),
        }
    }
}

/// `name` is a key, or keys joined by full stops.
fn at_path<'a>(fields: &'a Fields, name: &str) -> Option<NamedField<'a>> {
    let entry = |name: &str| {
        fields.get_key_value(name).or_else(|| fields.iter().find(|(key, _)| plain(key) == plain(name)))
    };
    if let Some((key, value)) = entry(name) {
        return Some(NamedField { path: vec![key], value });
    }
    let (first, rest) = name.split_once('.')?;
    let (key, inner) = entry(first)?;
    let NamedField { path, value } = at_path(inner.as_object()?, rest)?;
    Some(NamedField { path: [vec![key.as_str()], path].concat(), value })
}

/// The shallowest field with a usual name, and those numbered like it.
fn by_name(role: Role, line: &Line) -> Result<Vec<NamedField<'_>>> {
    let mut level: Vec<NamedField<'_>> =
        line.fields.iter().map(|(key, value)| NamedField { path: vec![key], value }).collect();
    // Beside a B, an A is a choice and not the answer.
    level.retain(|one| !one.path[0].eq_ignore_ascii_case("a") || line.get("b").is_none());
    for _ in 0..if role == Role::Id { 1 } else { NESTED_LEVELS } {
        let rank = |one: &NamedField<'_>| role.rank(one.path.last()?);
        // An empty ground truth must not give way to a system's answer, but empty passages may to others.
        let is_spare = |one: &NamedField<'_>| role == Role::Passages && one.value.is_null();
        if let Some((_, best)) = level.iter().filter_map(|one| Some((is_spare(one), rank(one)?))).min() {
            level.retain(|one| rank(one) == Some(best));
            level.sort_by_cached_key(|one| {
                one.name().replace(|c: char| !c.is_ascii_digit(), "").parse::<u64>().ok()
            });
            let first = &level[0];
            // "Answer 2" goes with "Answer", and "Answer (GPT-4)" does not.
            let letters = |one: &NamedField<'_>| plain(&one.name()).replace(char::is_numeric, "");
            let is_rival = |one: &&NamedField<'_>| {
                role < Role::Answers || parent(one) != parent(first) || letters(one) != letters(first)
            };
            if let Some(rival) = level[1..].iter().find(is_rival) {
                let (first, rival, word) = (first.name(), rival.name(), role.word());
                let cause = format!(
                    "both {first:?} and {rival:?} could be the {word}. Choose with --map {word}=NAME"
                );
                return Err(Error::Input(cause).at(&line.place));
            }
            return Ok(level);
        }
        level = level.iter().flat_map(children).collect();
    }
    Ok(Vec::new())
}

fn parent<'a>(found: &'a NamedField<'_>) -> &'a [&'a str] {
    &found.path[..found.path.len() - 1]
}

fn children<'a>(found: &NamedField<'a>) -> Vec<NamedField<'a>> {
    let fields = found.value.as_object().into_iter().flatten();
    fields.map(|(key, value)| NamedField { path: [&found.path[..], &[key]].concat(), value }).collect()
}
