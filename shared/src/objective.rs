//! ERA's loss for one preference pair, with its analytic gradient:
//!
//! L = w_ds · L_DPO + edl_weight · (L_EDL(rag) + L_EDL(param)) + sft_weight · L_SFT

use serde::{Deserialize, Serialize};

use crate::{
    Opinion, PerQuadrant, Quadrant, dempster, edl,
    opinion::{sigmoid, softplus},
};

/// The objective's coefficients. The default is the paper's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Objective {
    pub beta: f64,
    pub gamma: f64,
    pub edl_weight: f64,
    pub sft_weight: f64,
    /// Treat w_ds as a constant. Otherwise the heads can lower the loss by hiding conflict.
    pub detach_weight: bool,
}

impl Default for Objective {
    fn default() -> Self {
        Self { beta: 0.1, gamma: 1.0, edl_weight: 0.1, sft_weight: 1.0, detach_weight: true }
    }
}

/// Log-probabilities of a pair's answers, each summed over its tokens, the stop token included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogProbs {
    pub chosen: f64,
    pub rejected: f64,
}

/// What the model in training gives for a pair, or the loss's gradient with respect to that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outputs {
    pub policy: LogProbs,
    pub rag_logits: PerQuadrant,
    pub param_logits: PerQuadrant,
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

/// One head's loss, and its gradient with respect to the logits.
pub fn head_loss(logits: PerQuadrant, label: Option<Quadrant>, lambda: f64) -> (f64, PerQuadrant) {
    let alpha = Opinion::from_logits(logits).alpha;
    let term = label.map_or_else(|| edl::vacuity(alpha), |label| edl::loss(alpha, label, lambda));
    (term.value, through_softplus(logits, term.gradient))
}

fn through_softplus(logits: PerQuadrant, alpha_gradient: PerQuadrant) -> PerQuadrant {
    std::array::from_fn(|k| alpha_gradient[k] * sigmoid(logits[k]))
}

/// What is fixed about a pair.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    pub quadrant: Quadrant,
    pub junk: Option<Junk>,
    /// From the backbone with the adapter off.
    pub reference: LogProbs,
    pub chosen_tokens: usize,
}

/// The loss, its unweighted terms, and the signals behind w_ds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Terms {
    pub loss: f64,
    pub dpo: f64,
    pub sft: f64,
    pub edl_rag: f64,
    pub edl_param: f64,
    pub u_rag: f64,
    pub u_param: f64,
    pub kappa: f64,
    pub w_ds: f64,
}

impl Terms {
    pub fn mean(all: &[Self]) -> Self {
        let mean = |field: fn(&Self) -> f64| all.iter().map(field).sum::<f64>() / all.len().max(1) as f64;
        Self {
            loss: mean(|terms| terms.loss),
            dpo: mean(|terms| terms.dpo),
            sft: mean(|terms| terms.sft),
            edl_rag: mean(|terms| terms.edl_rag),
            edl_param: mean(|terms| terms.edl_param),
            u_rag: mean(|terms| terms.u_rag),
            u_param: mean(|terms| terms.u_param),
            kappa: mean(|terms| terms.kappa),
            w_ds: mean(|terms| terms.w_ds),
        }
    }
}

impl Objective {
    /// The terms for one pair and the gradient of their total, with the KL terms weighted by `lambda`.
    pub fn evaluate(&self, outputs: &Outputs, target: &Target, lambda: f64) -> (Terms, Outputs) {
        let (policy, reference) = (outputs.policy, target.reference);
        let margin =
            self.beta * ((policy.chosen - reference.chosen) - (policy.rejected - reference.rejected));
        let dpo = softplus(-margin);
        let tokens = target.chosen_tokens.max(1) as f64;
        let sft = -policy.chosen / tokens;

        let rag = Opinion::from_logits(outputs.rag_logits);
        let param = Opinion::from_logits(outputs.param_logits);
        let [rag_label, param_label] = head_labels(target.quadrant, target.junk);
        let (edl_rag, edl_rag_gradient) = head_loss(outputs.rag_logits, rag_label, lambda);
        let (edl_param, edl_param_gradient) = head_loss(outputs.param_logits, param_label, lambda);
        let w_ds = dempster::conflict_weight(&rag, &param, self.gamma);

        let terms = Terms {
            loss: w_ds * dpo + self.edl_weight * (edl_rag + edl_param) + self.sft_weight * sft,
            dpo,
            sft,
            edl_rag,
            edl_param,
            u_rag: rag.uncertainty,
            u_param: param.uncertainty,
            kappa: dempster::kappa(&rag, &param),
            w_ds,
        };

        let pull = w_ds * self.beta * sigmoid(-margin);
        let through_weight = if self.detach_weight { 0.0 } else { dpo };
        let [weight_rag, weight_param] = dempster::conflict_weight_gradients(&rag, &param, self.gamma);
        let head_gradient = |logits: PerQuadrant, edl: PerQuadrant, weight: PerQuadrant| {
            let weight = through_softplus(logits, weight);
            std::array::from_fn(|k| self.edl_weight * edl[k] + through_weight * weight[k])
        };
        let gradient = Outputs {
            policy: LogProbs { chosen: -pull - self.sft_weight / tokens, rejected: pull },
            rag_logits: head_gradient(outputs.rag_logits, edl_rag_gradient, weight_rag),
            param_logits: head_gradient(outputs.param_logits, edl_param_gradient, weight_param),
        };
        (terms, gradient)
    }
}
