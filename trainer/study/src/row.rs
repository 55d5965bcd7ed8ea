//! A finished row: what one method said to each test question, in a small file.

use std::{path::Path, rc::Rc};

use pipeline::html::rounded;
use pipeline::matcher::Matcher;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use shared::{
    Opinion, PerQuadrant, Quadrant, answers,
    metrics::{Outcome, Response},
    objective::HeadKind,
    selective::Scored,
};
use support::{Error, Result, files, refuse};

use crate::questions::{Part, Questions};

pub const FORMAT_VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub struct Row {
    format_version: u64,
    /// Of a method with a trained head.
    pub heads: Option<HeadKind>,
    pub held_out_f1: f64,
    /// Steps, each with the mean loss since the last.
    pub loss: Vec<[f64; 2]>,
    /// For each test set. An outside system may leave one empty.
    pub sets: Vec<Vec<Answered>>,
}

/// With a row for each seed.
pub struct Method {
    pub name: String,
    pub rows: Vec<Row>,
    pub first_seed: u32,
    pub questions: Rc<Questions>,
}

impl Method {
    /// The rows to compare with `other`. A trained method meets only its own seeds, or the luck of the
    /// rest would count as its effect.
    pub fn rows_beside(&self, other: &Self) -> &[Row] {
        self.rows.get(..other.rows.len()).filter(|_| other.is_trained_here()).unwrap_or(&self.rows)
    }

    pub fn is_trained_here(&self) -> bool {
        !self.rows[0].loss.is_empty()
    }
}

/// What a method says to one question.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub answer: Option<String>,
    /// Higher is surer.
    pub confidence: f64,
    /// Of the `rag` head and then the `param` head, as far as the method has them.
    pub logits: Vec<PerQuadrant>,
}

/// Stored as an array, since the names would be most of the file.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Answered {
    pub outcome: Outcome,
    pub said: Reply,
}

type Stored = (Quadrant, Response, Option<String>, f64, Vec<PerQuadrant>);

impl From<Stored> for Answered {
    fn from((quadrant, response, answer, confidence, logits): Stored) -> Self {
        Self { outcome: Outcome { quadrant, response }, said: Reply { answer, confidence, logits } }
    }
}

impl From<Answered> for Stored {
    fn from(Answered { outcome, said }: Answered) -> Self {
        (outcome.quadrant, outcome.response, said.answer, said.confidence, said.logits)
    }
}

impl Answered {
    /// Of the `rag` head and then the `param` head, as far as the method has them.
    pub fn opinions(&self, kind: Option<HeadKind>) -> Vec<Opinion> {
        self.said.logits.iter().filter_map(|&logits| Some(kind?.opinion(logits))).collect()
    }

    /// Of each quadrant, by the head at this place in `logits`.
    pub fn chances(&self, kind: HeadKind, head: usize) -> Option<PerQuadrant> {
        self.said.logits.get(head).map(|&logits| kind.probabilities(logits))
    }

    pub fn scored(&self) -> Scored {
        Scored { outcome: self.outcome, confidence: self.said.confidence }
    }
}

pub fn mark(matcher: &Matcher, part: &Part<'_>, said: Vec<Reply>) -> Result<Vec<Answered>> {
    let right = matcher.accepted(part.records.iter().zip(said.iter().map(|one| one.answer.as_deref())))?;
    let answered = |((said, right), &quadrant): ((Reply, bool), &Quadrant)| Answered {
        outcome: Outcome::marked(quadrant, said.answer.as_deref(), right),
        said: Reply {
            answer: said.answer.filter(|text| !answers::is_abstention(text)),
            confidence: rounded(said.confidence, 5),
            logits: said.logits.iter().map(|logits| logits.map(|logit| rounded(logit, 2))).collect(),
        },
    };
    Ok(said.into_iter().zip(right).zip(&part.quadrants).map(answered).collect())
}

/// `None` if there is no such file.
pub fn read_file<T: DeserializeOwned>(path: &Path, fits: impl Fn(&T) -> bool) -> Result<Option<T>> {
    if !path.is_file() {
        return Ok(None);
    }
    match model::parse_versioned(&path.display().to_string(), &files::read(path)?, FORMAT_VERSION) {
        Ok(value) if fits(&value) => Ok(Some(value)),
        Err(newer @ model::Error::NewerFormat { .. }) => Err(newer.into()),
        _ => refuse!("{} is damaged. Copy it again, or delete it to have it made anew", path.display()),
    }
}

pub fn vanished(path: &Path) -> Error {
    Error::Failure(format!("{} was removed while the study ran. Run it again", path.display()))
}

impl Row {
    pub fn new(sets: Vec<Vec<Answered>>) -> Self {
        Self { format_version: FORMAT_VERSION, heads: None, held_out_f1: 0.0, loss: Vec::new(), sets }
    }

    pub fn read(path: &Path, questions: &Questions) -> Result<Option<Self>> {
        read_file(path, |row: &Self| {
            row.sets.iter().map(Vec::len).eq(questions.sets.iter().map(|(_, records)| records.len()))
        })
    }

    /// Of a file that this process or another has just made.
    pub fn read_made(path: &Path, questions: &Questions) -> Result<Self> {
        Self::read(path, questions)?.ok_or_else(|| vanished(path))
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        files::write(path, files::json_line(self).as_bytes())
    }
}
