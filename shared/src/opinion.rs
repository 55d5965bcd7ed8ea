use serde::{Deserialize, Serialize};
use special::Beta;

use crate::{PerQuadrant, Quadrant};

/// K, the number of classes.
pub(crate) const CLASSES: f64 = Quadrant::ALL.len() as f64;

/// A Dirichlet distribution over the quadrants, read as beliefs and an uncertainty that sum to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Opinion {
    /// α = e + 1
    #[cfg_attr(feature = "schema", schema(value_type = Vec<f64>))]
    pub alpha: PerQuadrant,
    /// b = e / S
    #[cfg_attr(feature = "schema", schema(value_type = Vec<f64>))]
    pub belief: PerQuadrant,
    /// u = K / S
    pub uncertainty: f64,
}

impl Opinion {
    /// The opinion of a head whose logits are z, by Eq. 4: e = softplus(z).
    pub fn from_logits(logits: PerQuadrant) -> Self {
        Self::from_evidence(logits.map(softplus))
    }

    /// Eq. 5. `evidence` must not be negative.
    pub fn from_evidence(evidence: PerQuadrant) -> Self {
        let alpha = evidence.map(|e| e + 1.0);
        let strength: f64 = alpha.iter().sum();
        Self { alpha, belief: evidence.map(|e| e / strength), uncertainty: CLASSES / strength }
    }

    /// The limit of endless evidence in these proportions: b = p and u = 0. Its α is only large.
    pub(crate) fn dogmatic(probabilities: PerQuadrant) -> Self {
        Self { alpha: probabilities.map(|p| 1.0 + 1e6 * p), belief: probabilities, uncertainty: 0.0 }
    }

    /// Shafer's discounting: `doubt`, a share of each belief, becomes uncertainty.
    pub fn discounted(self, doubt: f64) -> Self {
        if doubt <= 0.0 {
            return self;
        }
        let uncertainty = self.uncertainty + doubt * (1.0 - self.uncertainty);
        Self::from_evidence(self.belief.map(|belief| CLASSES * belief * (1.0 - doubt) / uncertainty))
    }

    /// The S = Σα of Eq. 5.
    pub fn strength(&self) -> f64 {
        self.alpha.iter().sum()
    }

    /// The total belief in the quadrants that `include` picks.
    pub fn belief_in(&self, include: impl Fn(Quadrant) -> bool) -> f64 {
        Quadrant::ALL.into_iter().filter(|&q| include(q)).map(|q| self.belief[q.index()]).sum()
    }

    /// The expected probability of the quadrants that `include` picks.
    pub fn expected(&self, include: impl Fn(Quadrant) -> bool) -> f64 {
        self.alpha_in(include) / self.strength()
    }

    /// The density of that probability at `p`, strictly between 0 and 1. Merging a Dirichlet's classes
    /// into two leaves a Beta distribution.
    pub fn density(&self, include: impl Fn(Quadrant) -> bool, p: f64) -> f64 {
        let inside = self.alpha_in(include);
        let outside = self.strength() - inside;
        ((inside - 1.0) * p.ln() + (outside - 1.0) * (-p).ln_1p() - inside.ln_beta(outside)).exp()
    }

    fn alpha_in(&self, include: impl Fn(Quadrant) -> bool) -> f64 {
        Quadrant::ALL.into_iter().filter(|&q| include(q)).map(|q| self.alpha[q.index()]).sum()
    }
}

/// What an ordinary classifier makes of the same logits.
pub fn softmax(logits: PerQuadrant) -> PerQuadrant {
    logits.map(|own| logits.iter().map(|other| (other - own).exp()).sum::<f64>().recip())
}

/// ln(1 + eˣ), in a form that cannot overflow.
pub(crate) fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

/// The derivative of [`softplus`].
pub(crate) fn sigmoid(x: f64) -> f64 {
    (-softplus(-x)).exp()
}
