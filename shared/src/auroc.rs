//! How well a signal tells two kinds of input apart.

/// With fewer of either kind, an AUROC says more about those cases than about the signal.
pub const FEWEST_CASES: usize = 5;

/// The chance that a positive case has a higher signal than a negative one, with ties as half. `None`
/// unless there are both kinds.
pub fn auroc(cases: impl IntoIterator<Item = (f64, bool)>) -> Option<f64> {
    let mut cases: Vec<(f64, bool)> = cases.into_iter().collect();
    cases.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut positives, mut negatives, mut wins) = (0.0, 0.0, 0.0);
    for tied in cases.chunk_by(|a, b| a.0 == b.0) {
        let positive = tied.iter().filter(|case| case.1).count() as f64;
        let negative = tied.len() as f64 - positive;
        wins += positive * (negatives + negative / 2.0);
        positives += positive;
        negatives += negative;
    }
    (positives * negatives > 0.0).then(|| wins / (positives * negatives))
}
