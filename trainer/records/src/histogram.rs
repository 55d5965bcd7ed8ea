//! The spread of many small whole numbers, in little memory.

use std::{collections::BTreeMap, fmt};

#[derive(Default)]
pub struct Histogram(BTreeMap<usize, usize>);

impl Histogram {
    pub fn count(&self) -> usize {
        self.0.values().sum()
    }

    /// The least value that at least `share` of all are not above.
    pub fn quantile(&self, share: f64) -> Option<usize> {
        let (wanted, mut seen) = (share * self.count() as f64, 0);
        let reached = self.0.iter().find(|&(_, count)| {
            seen += count;
            seen as f64 >= wanted
        });
        reached.map(|(&value, _)| value)
    }
}

impl Extend<usize> for Histogram {
    fn extend<I: IntoIterator<Item = usize>>(&mut self, values: I) {
        values.into_iter().for_each(|value| *self.0.entry(value).or_default() += 1);
    }
}

impl fmt::Display for Histogram {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match [0.0, 0.5, 1.0].map(|share| self.quantile(share)) {
            [Some(least), Some(median), Some(most)] => write!(out, "median {median}, from {least} to {most}"),
            _ => out.write_str("none"),
        }
    }
}
