//! What is measured on questions that an adapter was not trained on: how far to trust its memory and its answers,
//! and which confidence keeps its errors below a limit.

use serde::{Deserialize, Serialize};
use special::Beta;

use crate::{
    Opinion, Quadrant,
    logistic::{self, chance, log_odds},
    metrics::Response,
    selective::Scored,
};

/// With fewer answers, one early error would fail every threshold.
pub const FIRST_ANSWERS: usize = 100;
const USUAL_PASSAGES: usize = 3;
const MORE_ANSWERS: usize = 50;
const CONFIDENCE_LEVEL: f64 = 0.9;
const FEWEST_TO_FIT: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Calibration {
    pub memory: MemoryTrust,
    /// Without it, an Assessment has no `confidence`, and the thresholds are on its raw score.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answers: Option<AnswerTrust>,
    /// How many questions the thresholds were measured on.
    pub questions: usize,
    /// From the strictest.
    pub thresholds: Vec<Threshold>,
    /// The most that one of those questions had. See [`Self::most_passages`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passages: Option<usize>,
}

/// How the answers with at least this confidence went.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Threshold {
    pub confidence: f64,
    pub answered: usize,
    pub errors: usize,
}

impl Threshold {
    /// The exact binomial upper bound on the error rate, at 90% confidence.
    pub fn error_bound(&self) -> f64 {
        if self.errors >= self.answered {
            return 1.0;
        }
        let (p, q) = (self.errors as f64 + 1.0, (self.answered - self.errors) as f64);
        CONFIDENCE_LEVEL.inv_inc_beta(p, q, p.ln_beta(q))
    }
}

impl Calibration {
    /// Measures the thresholds that answer 100, 150, 200 and so on of `scored`, and the one that answers all.
    pub fn new(memory: MemoryTrust, scored: &[Scored]) -> Self {
        let mut answers: Vec<&Scored> =
            scored.iter().filter(|one| one.outcome.response != Response::Abstained).collect();
        answers.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        let threshold = |count: usize| {
            let confidence = answers[count.min(answers.len()) - 1].confidence;
            let given = &answers[..answers.partition_point(|one| one.confidence >= confidence)];
            let errors = given.iter().filter(|one| !one.outcome.is_hit()).count();
            Threshold { confidence, answered: given.len(), errors }
        };
        let end = if answers.len() < FIRST_ANSWERS { 0 } else { answers.len() + MORE_ANSWERS };
        let mut thresholds: Vec<Threshold> =
            (FIRST_ANSWERS..end).step_by(MORE_ANSWERS).map(threshold).collect();
        thresholds.dedup();
        Self { memory, answers: None, questions: scored.len(), thresholds, passages: None }
    }

    /// How many passages may be read under a limit on errors. More would bring errors that were never measured.
    pub fn most_passages(&self) -> usize {
        self.passages.unwrap_or(USUAL_PASSAGES)
    }

    /// The most permissive threshold that keeps to `max_error`. Stopping at the first failure is what
    /// lets several be tested without weakening the bound.
    pub fn threshold_for(&self, max_error: f64) -> Option<Threshold> {
        self.thresholds.iter().take_while(|one| one.error_bound() <= max_error).last().copied()
    }
}

/// What hints that a closed-book answer is right.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recall {
    /// The `param` head's expected probability of Known.
    pub known: f64,
    /// The answer's own probability.
    pub probability: f64,
}

impl Recall {
    pub fn new(param: &Opinion, probability: f64) -> Self {
        Self { known: param.expected(Quadrant::is_known), probability }
    }

    /// The chance that the answer is right. With no calibration, both hints are taken at face value.
    pub fn trust(self, calibration: Option<&Calibration>) -> f64 {
        calibration.map_or(self.known * self.probability, |it| chance(it.memory.weights(), self.features()))
    }

    fn features(self) -> [f64; 3] {
        [1.0, log_odds(self.known), log_odds(self.probability)]
    }
}

/// A logistic regression on the log-odds of a [`Recall`]'s two hints.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MemoryTrust {
    pub bias: f64,
    pub known: f64,
    pub probability: f64,
}

impl MemoryTrust {
    /// From closed-book answers, each with whether it was right.
    pub fn fit(answers: &[(Recall, bool)]) -> Self {
        let rows: Vec<_> = answers.iter().map(|&(recall, right)| (recall.features(), right)).collect();
        let [bias, known, probability] = logistic::fit(&rows);
        Self { bias, known, probability }
    }

    fn weights(&self) -> [f64; 3] {
        [self.bias, self.known, self.probability]
    }
}

/// Platt's scaling of an answer's raw score. It keeps the answers' order, so the same questions can measure the thresholds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AnswerTrust {
    pub bias: f64,
    pub slope: f64,
}

impl AnswerTrust {
    /// `None` if there are too few answers, or if a higher score is no better.
    pub fn fit(scored: &[Scored]) -> Option<Self> {
        let answers = scored.iter().filter(|one| one.outcome.response != Response::Abstained);
        let rows: Vec<_> =
            answers.map(|one| ([1.0, log_odds(one.confidence)], one.outcome.is_hit())).collect();
        let [bias, slope] = logistic::fit(&rows);
        (rows.len() >= FEWEST_TO_FIT && slope > 0.0).then_some(Self { bias, slope })
    }

    /// That an answer with this raw score is right.
    pub fn chance(self, score: f64) -> f64 {
        chance([self.bias, self.slope], [1.0, log_odds(score)])
    }
}
