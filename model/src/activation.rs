//! What the MLP's gate goes through before it multiplies `up`.

use kernels::{Kernels, Rows};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activation {
    Silu,
    /// The tanh approximation. It has no kernel of its own.
    Gelu,
}

/// gelu(x) = x · σ(SLOPE · (x + CUBIC · x³)), since 1 + tanh(z) = 2σ(2z).
const SLOPE: f32 = 1.595_769;
const CUBIC: f32 = 0.044_715;

fn gelu_gate<B: Kernels>(x: Rows<B>) -> Rows<B> {
    let inner = (x.clone() * x.clone() * CUBIC + 1.0) * x * SLOPE;
    (inner.neg().clamp_max(80.0).exp() + 1.0).recip()
}

impl Activation {
    pub fn forward<B: Kernels>(self, gate: B::Activations, up: B::Activations) -> B::Activations {
        if self == Self::Silu {
            return B::swiglu(gate, up);
        }
        let x = B::rows(gate);
        B::activations(gelu_gate(x.clone()) * x * B::rows(up))
    }

    /// The gradients of `gate` and `up`.
    pub fn backward<B: Kernels>(
        self,
        grad: B::Activations,
        gate: B::Activations,
        up: B::Activations,
    ) -> [B::Activations; 2] {
        if self == Self::Silu {
            return B::swiglu_backward(grad, gate, up);
        }
        let (grad, x) = (B::rows(grad), B::rows(gate));
        let open = gelu_gate(x.clone());
        let (gelu, inner_slope) = (x.clone() * open.clone(), (x.clone() * x * (3.0 * CUBIC) + 1.0) * SLOPE);
        let slope = open.clone() + gelu.clone() * (open.neg() + 1.0) * inner_slope;
        [grad.clone() * B::rows(up) * slope, grad * gelu].map(B::activations)
    }
}
