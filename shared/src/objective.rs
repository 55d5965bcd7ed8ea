//! ERA's loss for one preference pair, with its analytic gradient:
//!
//! L = w_ds · L_DPO + edl_weight · (L_EDL(rag) + L_EDL(param)) + sft_weight · L_SFT
//!
//! This is Eq. 16, which omits the weights, with Eq. 9 for the two heads. Its ablations, DTA and distillation are settings of it.

use serde::{Deserialize, Serialize};

pub use crate::head::{HeadKind, Junk, head_labels};
use crate::{
    Opinion, PerQuadrant, Quadrant,
    conflict::{Conflict, Sources},
    dempster, edl,
    head::through_softplus,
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
    pub dpo_weight: f64,
    pub heads: HeadKind,
    /// Without it there is no conflict, and w_ds = 1.
    pub param_head: bool,
    /// Weight DPO by 1 + σ(g) for one learned g, in place of w_ds.
    pub learned_weight: bool,
    /// Of a teacher's opinion, beside the `rag` head's own loss.
    pub teacher_opinion_weight: f64,
    /// Of a teacher's token distributions.
    pub teacher_token_weight: f64,
    /// What stands for κ in w_ds. Only κ itself passes a gradient.
    #[serde(default)]
    pub conflict: Conflict,
}

impl Default for Objective {
    fn default() -> Self {
        Self {
            beta: 0.1,
            gamma: 1.0,
            edl_weight: 0.1,
            sft_weight: 1.0,
            detach_weight: true,
            dpo_weight: 1.0,
            heads: HeadKind::Evidential,
            param_head: true,
            learned_weight: false,
            teacher_opinion_weight: 1.0,
            teacher_token_weight: 1.0,
            conflict: Conflict::Kappa,
        }
    }
}

/// Log-probabilities of a pair's answers, each summed over its tokens, the stop token included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LogProbs {
    pub chosen: f64,
    pub rejected: f64,
}

/// What the model in training gives for a pair, or the loss's gradient with respect to that.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Outputs {
    pub policy: LogProbs,
    pub rag_logits: PerQuadrant,
    pub param_logits: PerQuadrant,
    /// Σ q · ln p over the tokens to which a teacher gives the chances q, along the chosen answer.
    pub taught: f64,
    /// The g of [`Objective::learned_weight`].
    pub gate: f64,
}

/// What is fixed about a pair.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    pub quadrant: Quadrant,
    pub junk: Option<Junk>,
    /// From the backbone with the adapter off.
    pub reference: LogProbs,
    pub chosen_tokens: usize,
    /// A teacher's α of Supported and of Unsupported.
    pub teacher: Option<[f64; 2]>,
}

/// What a pair's weight may depend on, beside the heads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Weighting {
    /// The pair's own weight, which replaces w_ds.
    pub given: Option<f64>,
    /// As in [`Sources`].
    pub answers_differ: bool,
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
    pub teacher_opinion: f64,
    pub teacher_tokens: f64,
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
            teacher_opinion: mean(|terms| terms.teacher_opinion),
            teacher_tokens: mean(|terms| terms.teacher_tokens),
        }
    }
}

/// One head's loss.
#[derive(Clone, Copy, Debug, Default)]
struct HeadLoss {
    total: f64,
    /// Of `total`, with respect to the logits.
    gradient: PerQuadrant,
    own: f64,
    teacher: f64,
}

impl Objective {
    /// Only an evidential head can learn a `teacher`'s opinion.
    fn head_loss(
        &self,
        logits: PerQuadrant,
        label: Option<Quadrant>,
        teacher: Option<[f64; 2]>,
        lambda: f64,
    ) -> HeadLoss {
        let (own, gradient) = self.heads.loss(logits, label, lambda);
        let Some(teacher) = teacher.filter(|_| self.heads == HeadKind::Evidential) else {
            return HeadLoss { total: own, gradient, own, teacher: 0.0 };
        };
        let (weight, term) =
            (self.teacher_opinion_weight, edl::distillation(Opinion::from_logits(logits).alpha, teacher));
        let taught = through_softplus(logits, term.gradient);
        HeadLoss {
            total: own + weight * term.value,
            gradient: std::array::from_fn(|k| gradient[k] + weight * taught[k]),
            own,
            teacher: term.value,
        }
    }

    /// The weight of the DPO term, and its gradient.
    fn weight(&self, outputs: &Outputs, sources: Sources<'_>) -> (f64, Outputs) {
        let (Sources { rag, param, .. }, mut gradient) = (sources, Outputs::default());
        if self.learned_weight {
            gradient.gate = sigmoid(outputs.gate) * sigmoid(-outputs.gate);
            return (1.0 + sigmoid(outputs.gate), gradient);
        }
        let gamma = if self.param_head { self.gamma } else { 0.0 };
        if !self.detach_weight && self.heads == HeadKind::Evidential && self.conflict == Conflict::Kappa {
            let [by_rag, by_param] = dempster::conflict_weight_gradients(rag, param, gamma);
            gradient.rag_logits = through_softplus(outputs.rag_logits, by_rag);
            gradient.param_logits = through_softplus(outputs.param_logits, by_param);
        }
        (dempster::weight_of(self.conflict.between(sources), rag.uncertainty, gamma), gradient)
    }

    /// The terms for one pair and the gradient of their total, with the KL terms weighted by `lambda`.
    pub fn evaluate(&self, outputs: &Outputs, target: &Target, lambda: f64) -> (Terms, Outputs) {
        self.evaluate_weighted(outputs, target, lambda, Weighting::default())
    }

    pub fn evaluate_weighted(
        &self,
        outputs: &Outputs,
        target: &Target,
        lambda: f64,
        Weighting { given, answers_differ }: Weighting,
    ) -> (Terms, Outputs) {
        let (policy, reference) = (outputs.policy, target.reference);
        let margin =
            self.beta * ((policy.chosen - reference.chosen) - (policy.rejected - reference.rejected));
        // Eq. 14: −ln σ(margin).
        let dpo = softplus(-margin);
        let tokens = target.chosen_tokens.max(1) as f64;
        // Eq. 15, on the chosen answer and on a teacher's tokens.
        let (sft, teacher_tokens) = (-policy.chosen / tokens, -outputs.taught / tokens);

        let [rag, param] =
            [outputs.rag_logits, outputs.param_logits].map(|logits| self.heads.opinion(logits));
        let [rag_label, param_label] = head_labels(target.quadrant, target.junk);
        let rag_loss = self.head_loss(outputs.rag_logits, rag_label, target.teacher, lambda);
        let param_loss = match self.param_head {
            true => self.head_loss(outputs.param_logits, param_label, None, lambda),
            false => HeadLoss::default(),
        };
        let (w_ds, by_weight) = match given {
            Some(given) => (given, Outputs::default()),
            None => self.weight(outputs, Sources { rag: &rag, param: &param, answers_differ }),
        };

        let terms = Terms {
            loss: self.dpo_weight * w_ds * dpo
                + self.edl_weight * (rag_loss.total + param_loss.total)
                + self.sft_weight * sft
                + self.teacher_token_weight * teacher_tokens,
            dpo,
            sft,
            edl_rag: rag_loss.own,
            edl_param: param_loss.own,
            u_rag: rag.uncertainty,
            u_param: param.uncertainty,
            kappa: dempster::kappa(&rag, &param),
            w_ds,
            teacher_opinion: rag_loss.teacher,
            teacher_tokens,
        };

        let (pull, through_weight) =
            (self.dpo_weight * w_ds * self.beta * sigmoid(-margin), self.dpo_weight * dpo);
        let head_gradient = |loss: HeadLoss, weight: PerQuadrant| {
            std::array::from_fn(|k| self.edl_weight * loss.gradient[k] + through_weight * weight[k])
        };
        let gradient = Outputs {
            policy: LogProbs { chosen: -pull - self.sft_weight / tokens, rejected: pull },
            rag_logits: head_gradient(rag_loss, by_weight.rag_logits),
            param_logits: head_gradient(param_loss, by_weight.param_logits),
            taught: -self.teacher_token_weight / tokens,
            gate: through_weight * by_weight.gate,
        };
        (terms, gradient)
    }
}
