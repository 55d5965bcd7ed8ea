//! Answering only above a confidence threshold.

use serde::{Deserialize, Serialize};

use crate::metrics::{Metrics, Outcome, Response};

const MAX_CURVE_POINTS: usize = 100;

/// An outcome with the confidence behind its answer. Higher is surer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scored {
    pub outcome: Outcome,
    pub confidence: f64,
}

impl Scored {
    /// The outcome when answers below `threshold` are withheld.
    pub fn at(&self, threshold: Option<f64>) -> Outcome {
        match threshold {
            Some(threshold) if self.confidence < threshold => {
                Outcome { response: Response::Abstained, ..self.outcome }
            }
            _ => self.outcome,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RiskCoverage {
    pub threshold: f64,
    /// Answered questions over all questions.
    pub coverage: f64,
    /// 1 − answer precision.
    pub risk: f64,
}

/// The threshold with the best Overall F1, and that F1. `None` withholds nothing, and wins ties.
pub fn best_threshold(scored: &[Scored]) -> (Option<f64>, f64) {
    let levels = confidence_levels(scored);
    let between = levels.windows(2).rev().map(|pair| Some((pair[0] + pair[1]) / 2.0));
    let with_f1 = |threshold| (threshold, metrics_at(scored, threshold).overall_f1.unwrap_or(0.0));
    between.map(with_f1).fold(with_f1(None), |best, next| if next.1 > best.1 { next } else { best })
}

/// Risk against coverage as the threshold falls, in at most 100 points. It ends at every answer given.
pub fn risk_coverage(scored: &[Scored]) -> Vec<RiskCoverage> {
    let levels = confidence_levels(scored);
    let points = levels.len().min(MAX_CURVE_POINTS);
    (1..=points)
        .filter_map(|point| {
            let threshold = levels[point * levels.len() / points - 1];
            let metrics = metrics_at(scored, Some(threshold));
            let coverage = metrics.counts.answered as f64 / scored.len() as f64;
            Some(RiskCoverage { threshold, coverage, risk: 1.0 - metrics.answer_precision? })
        })
        .collect()
}

fn metrics_at(scored: &[Scored], threshold: Option<f64>) -> Metrics {
    Metrics::of(scored.iter().map(|one| one.at(threshold)))
}

/// The answers' distinct confidences, highest first.
fn confidence_levels(scored: &[Scored]) -> Vec<f64> {
    let answered = scored.iter().filter(|one| one.outcome.response != Response::Abstained);
    let mut levels: Vec<f64> = answered.map(|one| one.confidence).collect();
    levels.sort_by(|a, b| b.total_cmp(a));
    levels.dedup();
    levels
}
