//! LoRA's share of a projection, as thin matrix products.

use burn_cubecl::BoolElement;

use super::{
    Backend, Gpu,
    launch::{raw, wrap},
    multiply, pointwise,
};
use crate::{Dropout, LoraPair};

type Rows<R, Bool> = crate::Rows<Backend<R, Bool>>;

pub struct Lora<R: Gpu, Bool: BoolElement> {
    pub pair: LoraPair<Backend<R, Bool>>,
    pub scale: f32,
}

fn dropped<R: Gpu, Bool: BoolElement>(x: Rows<R, Bool>, dropout: Option<Dropout<'_>>) -> Rows<R, Bool> {
    match dropout {
        Some(dropout) => wrap(pointwise::dropout(raw(x), dropout)),
        None => x,
    }
}

impl<R: Gpu, Bool: BoolElement> Lora<R, Bool> {
    fn low_rank(&self, dropped_input: Rows<R, Bool>) -> Rows<R, Bool> {
        multiply(dropped_input, self.pair.a.clone().transpose()) * self.scale
    }

    pub fn forward(&self, x: Rows<R, Bool>, dropout: Option<Dropout<'_>>) -> Rows<R, Bool> {
        multiply(self.low_rank(dropped(x, dropout)), self.pair.b.clone().transpose())
    }

    /// Its share of the gradient of `x`, and the gradients of A and B.
    pub fn backward(
        &self,
        grad: Rows<R, Bool>,
        x: Rows<R, Bool>,
        dropout: Option<Dropout<'_>>,
    ) -> (Rows<R, Bool>, LoraPair<Backend<R, Bool>>) {
        let x = dropped(x, dropout);
        let low_rank_grad = multiply(grad.clone(), self.pair.b.clone()) * self.scale;
        let a = multiply(low_rank_grad.clone().transpose(), x.clone());
        let b = multiply(self.low_rank(x).transpose(), grad).transpose();
        (dropped(multiply(low_rank_grad, self.pair.a.clone()), dropout), LoraPair { a, b })
    }
}
