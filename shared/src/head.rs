//! What a head's logits mean, and what it should find.

use serde::{Deserialize, Serialize};

use crate::{
    Opinion, PerQuadrant, Quadrant, edl,
    opinion::{CLASSES, sigmoid},
    softmax,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum HeadKind {
    #[default]
    Evidential,
    /// An ordinary classifier, trained by cross-entropy. It has no uncertainty.
    Softmax,
}

/// The part of an input that means nothing. A head that reads it is trained to have no evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Junk {
    Question,
    Passages,
}

/// What the `rag` and the `param` head should find. `None` is for a head that reads junk.
pub fn head_labels(quadrant: Quadrant, junk: Option<Junk>) -> [Option<Quadrant>; 2] {
    [junk.is_none().then_some(quadrant), (junk != Some(Junk::Question)).then_some(quadrant)]
}

impl HeadKind {
    pub fn opinion(self, logits: PerQuadrant) -> Opinion {
        match self {
            Self::Evidential => Opinion::from_logits(logits),
            Self::Softmax => Opinion::dogmatic(softmax(logits)),
        }
    }

    /// The chance of each quadrant.
    pub fn probabilities(self, logits: PerQuadrant) -> PerQuadrant {
        let opinion = self.opinion(logits);
        opinion.belief.map(|belief| belief + opinion.uncertainty / CLASSES)
    }

    /// One head's loss, and its gradient with respect to the logits. A `label` of `None` is junk.
    pub fn loss(self, logits: PerQuadrant, label: Option<Quadrant>, lambda: f64) -> (f64, PerQuadrant) {
        if self == Self::Softmax {
            return cross_entropy(logits, label);
        }
        let alpha = Opinion::from_logits(logits).alpha;
        let term = label.map_or_else(|| edl::vacuity(alpha), |label| edl::loss(alpha, label, lambda));
        (term.value, through_softplus(logits, term.gradient))
    }
}

/// Junk asks for the same chance of every quadrant.
fn cross_entropy(logits: PerQuadrant, label: Option<Quadrant>) -> (f64, PerQuadrant) {
    let wanted = Quadrant::ALL.map(|one| label.map_or(CLASSES.recip(), |label| f64::from(label == one)));
    let highest = logits.into_iter().fold(f64::MIN, f64::max);
    let log_sum = highest + logits.iter().map(|logit| (logit - highest).exp()).sum::<f64>().ln();
    let found = softmax(logits);
    ((0..4).map(|k| wanted[k] * (log_sum - logits[k])).sum(), std::array::from_fn(|k| found[k] - wanted[k]))
}

pub(crate) fn through_softplus(logits: PerQuadrant, alpha_gradient: PerQuadrant) -> PerQuadrant {
    std::array::from_fn(|k| alpha_gradient[k] * sigmoid(logits[k]))
}
