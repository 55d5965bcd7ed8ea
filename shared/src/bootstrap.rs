//! Percentile bootstrap 95% intervals, resampling questions.

use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

use crate::metrics::{self, Metrics, Outcome};

const RESAMPLES: usize = 2000;

/// The low and high ends, or `None` where Overall F1 is not defined.
pub fn overall_f1(outcomes: &[Outcome], seed: u64) -> Option<[f64; 2]> {
    interval(outcomes.len(), seed, |picks| f1_of(outcomes, picks))
}

/// The interval of `first` minus `second`. Both hold the same questions in the same order.
pub fn paired_difference(first: &[Outcome], second: &[Outcome], seed: u64) -> Option<[f64; 2]> {
    if first.len() != second.len() {
        return None;
    }
    interval(first.len(), seed, |picks| Some(f1_of(first, picks)? - f1_of(second, picks)?))
}

/// The interval of [`crate::auroc`].
pub fn auroc(cases: &[(f64, bool)], seed: u64) -> Option<[f64; 2]> {
    interval(cases.len(), seed, |picks| crate::auroc(picks.iter().map(|&pick| cases[pick])))
}

/// The interval of the share that is true.
pub fn share(cases: &[bool], seed: u64) -> Option<[f64; 2]> {
    interval(cases.len(), seed, |picks| {
        metrics::share(picks.iter().filter(|&&pick| cases[pick]).count(), picks.len())
    })
}

fn f1_of(outcomes: &[Outcome], picks: &[usize]) -> Option<f64> {
    Metrics::of(picks.iter().map(|&pick| outcomes[pick])).overall_f1
}

/// The interval of any `statistic` of the questions that it is given, by number.
pub fn interval(
    questions: usize,
    seed: u64,
    statistic: impl Fn(&[usize]) -> Option<f64>,
) -> Option<[f64; 2]> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut values: Vec<f64> = (0..RESAMPLES)
        .filter_map(|_| {
            statistic(&(0..questions).map(|_| rng.random_range(0..questions)).collect::<Vec<_>>())
        })
        .collect();
    values.sort_by(f64::total_cmp);
    let last = values.len().checked_sub(1)?;
    Some([0.025, 0.975].map(|level| values[(level * last as f64).round() as usize]))
}
