//! What attention needs to know beside its operands.

use std::ops::Range;

/// For each token, the runs of key slots that it attends to, in order. Every token has at least one slot.
#[derive(Clone, Debug)]
pub struct Mask(pub Vec<Vec<Range<usize>>>);

impl Mask {
    /// One past the last slot that any token sees.
    pub(crate) fn slots(&self) -> usize {
        self.0.iter().flatten().map(|run| run.end).max().unwrap_or(0)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Heads {
    pub queries: usize,
    /// Each serves a group of consecutive query heads.
    pub keys: usize,
    /// The features of one head.
    pub size: usize,
}

impl Heads {
    pub(crate) fn group(self) -> usize {
        self.queries / self.keys
    }

    /// What the scores are multiplied by.
    pub(crate) fn scale(self) -> f32 {
        (self.size as f32).sqrt().recip()
    }
}
