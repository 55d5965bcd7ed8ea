//! `era eval --against`: another adapter's predictions, and paired differences from them.

use std::{fmt, path::Path};

use records::{Line, Record, read_lines};
use serde::{Deserialize, Serialize};
use shared::{Assessment, Quadrant, metrics::Outcome};
use support::{Result, refuse};

use super::{
    difference::Difference,
    score::answer_of,
    signals::{self, Case, Signal},
};
use crate::{matcher::Matcher, run_folder::PREDICTIONS};

/// For each test question. The quadrants are its own, since another backbone knows other things.
pub struct Rival(Vec<Said>);

struct Said {
    quadrant: Quadrant,
    answer: Option<String>,
    /// A model with no heads has none.
    assessment: Option<Assessment>,
}

/// This adapter minus the rival.
#[derive(Serialize)]
pub struct Comparison {
    #[serde(flatten)]
    difference: Difference,
    signals: Vec<Signal>,
}

impl Rival {
    /// `path` is a file of predictions, or the folder that has it.
    pub fn read(path: &Path, test: &[Record]) -> Result<Self> {
        let file = if path.is_dir() { path.join(PREDICTIONS) } else { path.to_owned() };
        let all = read_lines(&file.to_string_lossy())?;
        let is_of = |line: &Line, record: &Record| {
            line.get("id").is_some_and(|id| *id == record.query.id)
                && line.get("question").is_some_and(|question| *question == record.query.question)
        };
        // It may have more, which this adapter was trained on.
        let mut later = all.iter();
        let lines: Vec<&Line> =
            test.iter().map_while(|record| later.find(|line| is_of(line, record))).collect();
        if lines.len() != test.len() {
            refuse!(
                "{} does not answer these {} test questions. Evaluate both adapters with the same --test and data settings",
                file.display(),
                test.len()
            );
        }
        let parse = |line: &Line| {
            let assessment = line.get("assessment").map(Assessment::deserialize).transpose();
            let assessment =
                assessment.map_err(|_| line.bad_field("assessment", "as `era eval` writes it"))?;
            Ok(Said { quadrant: line.quadrant()?, answer: answer_of(line)?, assessment })
        };
        lines.into_iter().map(parse).collect::<Result<_>>().map(Self)
    }

    pub fn compare(
        &self,
        ours: &[Case<'_>],
        has_heads: bool,
        outcomes: &[Outcome],
        matcher: &Matcher,
        seed: u64,
    ) -> Result<Comparison> {
        let both = || ours.iter().zip(&self.0);
        let right = matcher.accepted(both().map(|(case, said)| (case.record, said.answer.as_deref())))?;
        let marked =
            |(said, right): (&Said, bool)| Outcome::marked(said.quadrant, said.answer.as_deref(), right);
        let their_outcomes: Vec<Outcome> = self.0.iter().zip(right).map(marked).collect();
        let theirs: Option<Vec<Case<'_>>> = both()
            .map(|(case, said)| {
                Some(Case { quadrant: said.quadrant, era: said.assessment.as_ref()?, ..*case })
            })
            .collect();
        Ok(Comparison {
            difference: Difference::new(outcomes, &their_outcomes, seed),
            signals: theirs
                .filter(|_| has_heads)
                .map_or(Vec::new(), |theirs| signals::differences(ours, &theirs, seed)),
        })
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.difference.write(out, "This adapter", "the other adapter")?;
        writeln!(out, "{}", signals::table(&self.signals))
    }
}
