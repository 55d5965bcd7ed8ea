//! What a log's responses come to once they are checked: worst first, and by cause.

use std::path::Path;

use minijinja::context;
use serde::Serialize;
use shared::{
    Assessment, Query,
    check::{Verdict, declines},
    decision::is_supported,
};
use support::{Result, files};

use crate::{html, spreadsheet};

pub const FILES: [&str; 2] = ["audit.html", "audit.csv"];

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    StrayedFromPassages,
    PassagesLackAnswer,
    AbstainedNeedlessly,
    None,
}

impl Cause {
    pub const ALL: [Self; 4] =
        [Self::StrayedFromPassages, Self::PassagesLackAnswer, Self::AbstainedNeedlessly, Self::None];

    pub fn words(self) -> &'static str {
        match self {
            Self::StrayedFromPassages => "The response strayed from the passages",
            Self::PassagesLackAnswer => "The passages lacked the answer",
            Self::AbstainedNeedlessly => "It abstained, though the passages answer",
            Self::None => "Supported, or rightly abstained",
        }
    }
}

#[derive(Serialize)]
struct Finding {
    id: String,
    cause: Cause,
    verdict: Verdict,
    support: f64,
    question: String,
    response: String,
    passages_say: String,
    evidence: String,
    source: String,
}

#[derive(Default)]
pub struct Audit(Vec<Finding>);

impl Audit {
    /// A query with no response adds nothing.
    pub fn add(&mut self, query: &Query, assessment: Assessment) {
        let (Some(response), Some(check)) = (&query.response, assessment.check) else { return };
        let is_answered = is_supported(&assessment.rag);
        let cause = match check.verdict {
            Verdict::Supported => Cause::None,
            _ if declines(response) => Cause::AbstainedNeedlessly,
            _ if is_answered => Cause::StrayedFromPassages,
            _ => Cause::PassagesLackAnswer,
        };
        let evidence = assessment.evidence.filter(|_| is_answered);
        self.0.push(Finding {
            id: assessment.id,
            cause,
            verdict: check.verdict,
            support: html::rounded(check.support, 3),
            question: query.question.clone(),
            response: response.clone(),
            passages_say: assessment.context_answer.filter(|_| is_answered).unwrap_or_default(),
            source: evidence.as_ref().and_then(|it| it.origin.citation()).unwrap_or_default(),
            evidence: evidence.map(|it| it.text).unwrap_or_default(),
        });
    }

    pub fn count(&self, cause: Cause) -> usize {
        self.0.iter().filter(|finding| finding.cause == cause).count()
    }

    /// The share of the responses that give an answer which the passages do not bear out.
    pub fn failure_rate(&self) -> f64 {
        (self.count(Cause::StrayedFromPassages) + self.count(Cause::PassagesLackAnswer)) as f64
            / self.0.len().max(1) as f64
    }

    pub fn write(&mut self, log: &str, folder: &Path) -> Result<()> {
        self.0.sort_by(|a, b| a.cause.cmp(&b.cause).then(a.support.total_cmp(&b.support)));
        let group = |cause: Cause| {
            (cause.words(), self.0.iter().filter(|finding| finding.cause == cause).collect::<Vec<_>>())
        };
        let values = context! { log, responses => self.0.len(), rate => format!("{:.1}%", 100.0 * self.failure_rate()), groups => Cause::ALL.map(group) };
        files::write(&folder.join(FILES[0]), html::render(include_str!("page.html"), values).as_bytes())?;

        let row = |one: &Finding| {
            let [id, question, response, passages_say, evidence, source] =
                [&one.id, &one.question, &one.response, &one.passages_say, &one.evidence, &one.source]
                    .map(|cell| spreadsheet::as_text(cell));
            Finding { id, question, response, passages_say, evidence, source, ..*one }
        };
        spreadsheet::write(&folder.join(FILES[1]), self.0.iter().map(row))
    }
}
