//! The evidential loss, L_EDL = L_fit + λ · L_KL, and its gradient with respect to α.

use special::Gamma;

use crate::{PerQuadrant, Quadrant, opinion::CLASSES};

/// A loss and its gradient with respect to α.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub value: f64,
    pub gradient: PerQuadrant,
}

/// L_fit = ψ(S) − ψ(α_y), the expected cross-entropy under Dir(α).
pub fn fit(alpha: PerQuadrant, label: Quadrant) -> Term {
    let strength: f64 = alpha.iter().sum();
    let mut gradient = [strength.trigamma(); 4];
    gradient[label.index()] -= alpha[label.index()].trigamma();
    Term { value: strength.digamma() - alpha[label.index()].digamma(), gradient }
}

/// L_KL = KL[Dir(α̃) ‖ Dir(1)], where α̃ is α without the evidence for the label.
pub fn kl(mut alpha: PerQuadrant, label: Quadrant) -> Term {
    alpha[label.index()] = 1.0;
    let mut term = vacuity(alpha);
    term.gradient[label.index()] = 0.0;
    term
}

/// KL[Dir(α) ‖ Dir(1)], the loss for junk, on which any evidence is misleading.
pub fn vacuity(alpha: PerQuadrant) -> Term {
    let strength: f64 = alpha.iter().sum();
    let per_class = |a: f64| (a - 1.0) * (a.digamma() - strength.digamma()) - ln_gamma(a);
    let value = ln_gamma(strength) - ln_gamma(CLASSES) + alpha.into_iter().map(per_class).sum::<f64>();
    let gradient = alpha.map(|a| (a - 1.0) * a.trigamma() - (strength - CLASSES) * strength.trigamma());
    Term { value, gradient }
}

/// L_EDL with the KL term weighted by `lambda`.
pub fn loss(alpha: PerQuadrant, label: Quadrant, lambda: f64) -> Term {
    let (fit, kl) = (fit(alpha, label), kl(alpha, label));
    Term {
        value: fit.value + lambda * kl.value,
        gradient: std::array::from_fn(|k| fit.gradient[k] + lambda * kl.gradient[k]),
    }
}

/// λ_t = `final_lambda` · min(1, t / `anneal_steps`).
pub fn annealed_lambda(step: usize, anneal_steps: usize, final_lambda: f64) -> f64 {
    if step >= anneal_steps { final_lambda } else { final_lambda * step as f64 / anneal_steps as f64 }
}

fn ln_gamma(x: f64) -> f64 {
    Gamma::ln_gamma(x).0
}
