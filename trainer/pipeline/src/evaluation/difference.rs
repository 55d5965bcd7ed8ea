//! The paired difference between two methods.

use std::fmt;

use serde::Serialize;
use shared::{
    bootstrap,
    metrics::{Metrics, Outcome},
};

/// ERA minus another method, paired by question.
#[derive(Serialize)]
pub struct Difference {
    overall_f1: Option<f64>,
    interval: Option<[f64; 2]>,
}

impl Difference {
    pub fn new(era: &[Outcome], other: &[Outcome], seed: u64) -> Self {
        let [ours, theirs] = [era, other].map(|outcomes| Metrics::of(outcomes.iter().copied()).overall_f1);
        Self {
            overall_f1: ours.zip(theirs).map(|(ours, theirs)| ours - theirs),
            interval: bootstrap::paired_difference(era, other, seed),
        }
    }

    pub fn write(&self, out: &mut fmt::Formatter<'_>, ours: &str, other: &str) -> fmt::Result {
        let (Some(lead), Some([low, high])) = (self.overall_f1, self.interval) else { return Ok(()) };
        writeln!(
            out,
            "{ours} minus {other}: {lead:+.3} Overall F1 (paired 95% interval {low:+.3} to {high:+.3})."
        )
    }
}
