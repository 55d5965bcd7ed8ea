//! The `matching` section of a recipe.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Matching {
    pub answers: AnswerMatcher,
    pub passages: PassageMatcher,
    pub min_f1: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AnswerMatcher {
    /// The same words for a short answer, and the same facts for a sentence
    Mixed,
    /// The same words, as in the paper
    Exact,
    /// One holds the other
    Contains,
    /// A token F1 of at least matching.min_f1
    F1,
    /// The recipe's judge decides
    Judge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PassageMatcher {
    Auto,
    Contains,
    Overlap,
    Judge,
}
