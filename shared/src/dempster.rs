//! Dempster-Shafer theory on the frame {Supported, Unsupported}, and on the frame of candidate answers.

use crate::{Opinion, PerQuadrant, Quadrant, answers};

/// A mass function, which Eq. 10 and 11 make of an [`Opinion`]. The three masses sum to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Masses {
    pub supported: f64,
    pub unsupported: f64,
    /// The mass on Ω, the whole frame.
    pub either: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the two sources contradict each other completely (κ = 1), so Dempster's rule is not defined")]
pub struct TotalConflict;

impl From<&Opinion> for Masses {
    fn from(opinion: &Opinion) -> Self {
        Self {
            supported: opinion.belief_in(Quadrant::is_gold),
            unsupported: opinion.belief_in(|quadrant| !quadrant.is_gold()),
            either: opinion.uncertainty,
        }
    }
}

impl Masses {
    /// Eq. 12: κ, the mass that the two sources put on opposite verdicts.
    pub fn conflict(&self, other: &Self) -> f64 {
        self.supported * other.unsupported + self.unsupported * other.supported
    }

    /// Dempster's rule of combination. The paper uses only its κ.
    pub fn combine(&self, other: &Self) -> Result<Self, TotalConflict> {
        let agreeing = |mine: f64, theirs: f64| mine * theirs + (mine * other.either + self.either * theirs);
        let supported = agreeing(self.supported, other.supported);
        let unsupported = agreeing(self.unsupported, other.unsupported);
        let either = self.either * other.either;
        // This is 1 − κ, without the cancellation that the subtraction has near κ = 1.
        let kept = supported + unsupported + either;
        if kept <= 0.0 {
            return Err(TotalConflict);
        }
        Ok(Self { supported: supported / kept, unsupported: unsupported / kept, either: either / kept })
    }
}

/// The conflict between two [`Claim`]s from which it is worth a warning.
pub const CONTRADICTION_WARNING: f64 = 0.25;

/// A source that puts `mass` on one answer and the rest on Ω. With no answer, all is on Ω.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Claim<'a> {
    pub answer: Option<&'a str>,
    pub mass: f64,
}

impl Claim<'_> {
    /// The mass on pairs of answers that differ.
    pub fn conflict(&self, other: &Self) -> f64 {
        match self.answer.zip(other.answer) {
            Some((mine, theirs)) if answers::differ(mine, theirs) => self.mass * other.mass,
            _ => 0.0,
        }
    }
}

/// Eq. 12 for the two heads.
pub fn kappa(rag: &Opinion, param: &Opinion) -> f64 {
    Masses::from(rag).conflict(&param.into())
}

/// Eq. 13: w_ds = 1 + γ · κ · (1 − u_rag), the weight of a pair's DPO term.
pub fn conflict_weight(rag: &Opinion, param: &Opinion, gamma: f64) -> f64 {
    weight_of(kappa(rag, param), rag.uncertainty, gamma)
}

/// Eq. 13, from its three numbers.
pub fn weight_of(kappa: f64, rag_uncertainty: f64, gamma: f64) -> f64 {
    1.0 + gamma * kappa * (1.0 - rag_uncertainty)
}

/// The gradients of Eq. 13 with respect to α_rag and α_param.
pub(crate) fn conflict_weight_gradients(rag: &Opinion, param: &Opinion, gamma: f64) -> [PerQuadrant; 2] {
    let kappa = kappa(rag, param);
    let kappa_gradient = |own: &Opinion, other: &Opinion| {
        let other = Masses::from(other);
        Quadrant::ALL.map(|quadrant| {
            let opposed = if quadrant.is_gold() { other.unsupported } else { other.supported };
            (opposed - kappa) / own.strength()
        })
    };
    let certainty = 1.0 - rag.uncertainty;
    let certainty_gradient = rag.uncertainty / rag.strength();
    [
        kappa_gradient(rag, param).map(|dk| gamma * (dk * certainty + kappa * certainty_gradient)),
        kappa_gradient(param, rag).map(|dk| gamma * dk * certainty),
    ]
}
