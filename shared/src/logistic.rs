//! Logistic regression on a few features.

use crate::opinion::sigmoid;

const FITTING_ROUNDS: usize = 2000;

/// Kept finite at 0 and at 1.
pub fn log_odds(p: f64) -> f64 {
    let p = p.clamp(1e-4, 1.0 - 1e-4);
    (p / (1.0 - p)).ln()
}

pub fn chance<const N: usize>(weights: [f64; N], features: [f64; N]) -> f64 {
    sigmoid(weights.iter().zip(features).map(|(weight, feature)| weight * feature).sum())
}

/// A standard normal prior keeps the weights finite when every outcome is the same.
pub fn fit<const N: usize>(rows: &[([f64; N], bool)]) -> [f64; N] {
    let mut weights = [0.0; N];
    for at in (0..N).cycle().take(N * FITTING_ROUNDS) {
        let slope: f64 =
            rows.iter().map(|&(row, held)| (chance(weights, row) - f64::from(held)) * row[at]).sum();
        // The loss curves no more than this, so the step never overshoots.
        let curvature: f64 = rows.iter().map(|(row, _)| row[at] * row[at] / 4.0).sum();
        weights[at] -= (slope + weights[at]) / (curvature + 1.0);
    }
    weights
}
