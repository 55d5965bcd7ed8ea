//! The measures of conflict that can stand for κ in the weight w_ds. Each lies between 0 and 1.

use serde::{Deserialize, Serialize};

use crate::{
    Opinion, Quadrant,
    dempster::{self, Masses},
};

/// What a measure can know of a training pair.
#[derive(Clone, Copy, Debug)]
pub struct Sources<'a> {
    pub rag: &'a Opinion,
    pub param: &'a Opinion,
    /// The passages state an answer, and memory gives another.
    pub answers_differ: bool,
}

/// The values of the recipe key `loss.conflict`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Conflict {
    #[default]
    Kappa,
    Jousselme,
    Contradiction,
}

impl Conflict {
    pub fn between(self, sources: Sources<'_>) -> f64 {
        match self {
            Self::Kappa => dempster::kappa(sources.rag, sources.param),
            Self::Jousselme => jousselme(sources),
            Self::Contradiction => contradiction(sources),
        }
    }
}

/// √(½ ΔᵀDΔ) over the quadrants and Ω (Jousselme et al. 2001). D has the sets' Jaccard indices: ¼ between a quadrant and Ω.
fn jousselme(Sources { rag, param, .. }: Sources<'_>) -> f64 {
    let on_frame = rag.uncertainty - param.uncertainty;
    let on_quadrants = rag.belief.iter().zip(param.belief).map(|(mine, theirs)| mine - theirs);
    let square: f64 = on_quadrants.map(|gap| gap * gap + 2.0 * gap * on_frame / 4.0).sum();
    ((square + on_frame * on_frame) / 2.0).max(0.0).sqrt()
}

/// Dempster's conflict between the two answers, each with its head's belief as its mass.
fn contradiction(Sources { rag, param, answers_differ }: Sources<'_>) -> f64 {
    if answers_differ { param.belief_in(Quadrant::is_known) * Masses::from(rag).supported } else { 0.0 }
}
