//! How far a head's probabilities can be believed, and how far two heads are apart. The paper's analyses use both, and
//! give no equation.

use crate::PerQuadrant;

const BINS: usize = 10;

/// Over ten bins of equal width: the gap between confidence and accuracy, weighted by each bin's share.
/// A case is a confidence and whether it was right.
pub fn expected_calibration_error(cases: impl IntoIterator<Item = (f64, bool)>) -> Option<f64> {
    let (mut gaps, mut count) = ([0.0; BINS], 0);
    for (confidence, right) in cases {
        gaps[((confidence * BINS as f64) as usize).min(BINS - 1)] += confidence - f64::from(right);
        count += 1;
    }
    (count > 0).then(|| gaps.iter().map(|gap| gap.abs()).sum::<f64>() / f64::from(count))
}

/// The Jensen-Shannon divergence, in nats.
pub fn jensen_shannon(first: PerQuadrant, second: PerQuadrant) -> f64 {
    let part = |own: f64, other: f64| if own > 0.0 { own * (2.0 * own / (own + other)).ln() } else { 0.0 };
    first.into_iter().zip(second).map(|(p, q)| (part(p, q) + part(q, p)) / 2.0).sum()
}
