//! Who decides between an answer and an abstention.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Opinion, dempster::Masses, words::words};

/// From here a mass is more likely than not.
pub const LIKELY: f64 = 0.5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Decoding {
    /// The model says what it finds likeliest, whatever its heads believe.
    #[default]
    Plain,
    /// The heads decide. Where [`is_supported`], the model quotes the passages or says yes or no. Otherwise it
    /// abstains, unless its memory is trusted.
    Guided,
}

impl Decoding {
    pub fn is_plain(&self) -> bool {
        *self == Self::Plain
    }
}

/// Whether the `rag` head finds it more likely than not that the passages state an answer.
pub fn is_supported(rag: &Opinion) -> bool {
    Masses::from(rag).supported >= LIKELY
}

/// The bytes at which a quotation of `line` may start, and those at which it may end: a word's edge, or any of the signs
/// that touch it, as in "$5" and "(50%)".
pub fn quotable_edges(line: &str) -> [Vec<usize>; 2] {
    let spans: Vec<Range<usize>> = words(line).into_iter().map(|word| word.span).collect();
    let is_sign = |&(_, c): &(usize, char)| crate::words::is_sign(c);
    let (mut starts, mut ends) = (Vec::new(), Vec::new());
    for Range { start, end } in spans {
        let before = line[..start].char_indices().rev().take_while(is_sign);
        starts.extend(before.map(|(at, _)| at).chain([start]));
        let after = line[end..].char_indices().take_while(is_sign);
        ends.extend(after.map(|(at, sign)| end + at + sign.len_utf8()).chain([end]));
    }
    [starts, ends].map(|mut edges| {
        edges.sort_unstable();
        edges.dedup();
        edges
    })
}
