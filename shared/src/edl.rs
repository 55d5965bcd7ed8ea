//! The evidential loss, L_EDL = L_fit + λ · L_KL, and its gradient with respect to α.

use special::Gamma;

use crate::{PerQuadrant, Quadrant, opinion::CLASSES};

/// A loss and its gradient with respect to α.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub value: f64,
    pub gradient: PerQuadrant,
}

/// Eq. 6: L_fit = ψ(S) − ψ(α_y), the expected cross-entropy under Dir(α).
pub fn fit(alpha: PerQuadrant, label: Quadrant) -> Term {
    let strength: f64 = alpha.iter().sum();
    let mut gradient = [strength.trigamma(); 4];
    gradient[label.index()] -= alpha[label.index()].trigamma();
    Term { value: strength.digamma() - alpha[label.index()].digamma(), gradient }
}

/// Eq. 7: L_KL = KL[Dir(α̃) ‖ Dir(1)], where α̃ = y + (1 − y) ⊙ α is α without the evidence for the label.
/// The paper omits that plus.
pub fn kl(mut alpha: PerQuadrant, label: Quadrant) -> Term {
    alpha[label.index()] = 1.0;
    let mut term = vacuity(alpha);
    term.gradient[label.index()] = 0.0;
    term
}

/// KL[Dir(α) ‖ Dir(1)], the loss for junk, on which any evidence is misleading.
pub fn vacuity(alpha: PerQuadrant) -> Term {
    let strength: f64 = alpha.iter().sum();
    let gradient = alpha.map(|a| (a - 1.0) * a.trigamma() - (strength - CLASSES) * strength.trigamma());
    Term { value: divergence(alpha, [1.0; 4]), gradient }
}

/// KL[teacher ‖ student] between the Dirichlets that are left when the quadrants are merged into
/// Supported and Unsupported. What a teacher knows closed-book stays out of it.
pub fn distillation(alpha: PerQuadrant, teacher: [f64; 2]) -> Term {
    let student = reduced(alpha);
    let (mine, theirs) = (expected_logs(student), expected_logs(teacher));
    let side = |quadrant: Quadrant| usize::from(!quadrant.is_gold());
    Term {
        value: divergence(teacher, student),
        gradient: Quadrant::ALL.map(|quadrant| mine[side(quadrant)] - theirs[side(quadrant)]),
    }
}

/// The α of Supported and of Unsupported, the two sets of Eq. 10.
pub fn reduced(alpha: PerQuadrant) -> [f64; 2] {
    let side = |gold: bool| Quadrant::ALL.into_iter().filter(move |quadrant| quadrant.is_gold() == gold);
    [true, false].map(|gold| side(gold).map(|quadrant| alpha[quadrant.index()]).sum())
}

/// KL[Dir(from) ‖ Dir(to)]
fn divergence<const K: usize>(from: [f64; K], to: [f64; K]) -> f64 {
    let ln_beta =
        |alpha: [f64; K]| alpha.into_iter().map(ln_gamma).sum::<f64>() - ln_gamma(alpha.iter().sum());
    let logs = expected_logs(from);
    ln_beta(to) - ln_beta(from) + (0..K).map(|k| (from[k] - to[k]) * logs[k]).sum::<f64>()
}

/// E[ln p] under Dir(α).
fn expected_logs<const K: usize>(alpha: [f64; K]) -> [f64; K] {
    let of_all = alpha.iter().sum::<f64>().digamma();
    alpha.map(|own| own.digamma() - of_all)
}

/// Eq. 8: L_EDL, with the KL term weighted by `lambda`.
pub fn loss(alpha: PerQuadrant, label: Quadrant, lambda: f64) -> Term {
    let (fit, kl) = (fit(alpha, label), kl(alpha, label));
    Term {
        value: fit.value + lambda * kl.value,
        gradient: std::array::from_fn(|k| fit.gradient[k] + lambda * kl.gradient[k]),
    }
}

/// The λ_t of Eq. 8:  `final_lambda` · min(1, t / `anneal_steps`).
pub fn annealed_lambda(step: usize, anneal_steps: usize, final_lambda: f64) -> f64 {
    if step >= anneal_steps { final_lambda } else { final_lambda * step as f64 / anneal_steps as f64 }
}

fn ln_gamma(x: f64) -> f64 {
    Gamma::ln_gamma(x).0
}
