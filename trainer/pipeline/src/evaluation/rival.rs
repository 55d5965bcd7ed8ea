//! `era eval --against`: another adapter's predictions, and paired differences from them.

use std::{fmt, path::Path};

use records::{Line, Record, read_lines};
use serde::{Deserialize, Serialize};
use shared::{Assessment, Quadrant, metrics::Outcome};
use support::{Result, refuse};

use super::{
    difference::Difference,
    signals::{self, Case, Signal},
};
use crate::{matcher::Matcher, run_folder::PREDICTIONS};

/// For each test question. The quadrants are its own, since another backbone knows other things.
pub struct Rival(Vec<(Quadrant, Assessment)>);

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
            let assessment = line.get("assessment").and_then(|value| Assessment::deserialize(value).ok());
            Ok((
                line.quadrant()?,
                assessment.ok_or_else(|| line.bad_field("assessment", "`era eval` writes it"))?,
            ))
        };
        lines.into_iter().map(parse).collect::<Result<_>>().map(Self)
    }

    pub fn compare(
        &self,
        ours: &[Case<'_>],
        outcomes: &[Outcome],
        matcher: &Matcher,
        seed: u64,
    ) -> Result<Comparison> {
        let theirs: Vec<Case<'_>> = ours
            .iter()
            .zip(&self.0)
            .map(|(case, (quadrant, era))| Case { quadrant: *quadrant, era, ..*case })
            .collect();
        let right = matcher.accepted(theirs.iter().map(|case| (case.record, case.era.answer.as_deref())))?;
        let marked = |(case, right): (&Case<'_>, bool)| {
            Outcome::marked(case.quadrant, case.era.answer.as_deref(), right)
        };
        let their_outcomes: Vec<Outcome> = theirs.iter().zip(right).map(marked).collect();
        Ok(Comparison {
            difference: Difference::new(outcomes, &their_outcomes, seed),
            signals: signals::differences(ours, &theirs, seed),
        })
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.difference.write(out, "This adapter", "the other adapter")?;
        writeln!(out, "{}", signals::table(&self.signals))
    }
}
