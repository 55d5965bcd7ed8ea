//! Attention as matrix products around one masked softmax.

use burn::tensor::Tensor;
use burn_cubecl::BoolElement;

use super::{
    Backend, Gpu,
    launch::{raw, wrap},
    multiply, rowwise,
};
use crate::{
    Mask, Qkv, Rows,
    reference::{by_head, by_token},
};

/// A batch for each key-value head, with the query heads that share it stacked as extra rows.
pub struct Grouped<R: Gpu, Bool: BoolElement> {
    queries: Tensor<Backend<R, Bool>, 3>,
    keys: Tensor<Backend<R, Bool>, 3>,
    values: Tensor<Backend<R, Bool>, 3>,
    weights: Tensor<Backend<R, Bool>, 3>,
    tokens: usize,
    scale: f32,
}

impl<R: Gpu, Bool: BoolElement> Grouped<R, Bool> {
    pub fn new(inputs: Qkv<Backend<R, Bool>>, mask: &Mask<Backend<R, Bool>>, head_dim: usize) -> Self {
        let (tokens, kv_heads) = (inputs.queries.dims()[0], inputs.keys.dims()[1] / head_dim);
        let (bias, scale) = (mask.bias(&inputs.queries.device()), (head_dim as f32).sqrt().recip());
        let [keys, values] = [inputs.keys, inputs.values].map(|all| all.narrow(0, 0, mask.slots()));
        let [queries, keys, values] = [inputs.queries, keys, values].map(|x| by_head(x, kv_heads, head_dim));
        let scores = multiply(queries.clone(), keys.clone().transpose());
        let [weights, _] = rowwise::softmax(raw(scores), raw(bias), scale);
        Self { queries, keys, values, weights: wrap(weights), tokens, scale }
    }

    pub fn forward(self) -> Rows<Backend<R, Bool>> {
        by_token(multiply(self.weights, self.values), self.tokens)
    }

    pub fn backward(self, grad: Rows<Backend<R, Bool>>) -> Qkv<Backend<R, Bool>> {
        let [kv_heads, slots, head_dim] = self.keys.dims();
        let grad = by_head(grad, kv_heads, head_dim);
        let weights_grad = multiply(grad.clone(), self.values.transpose());
        let scores_grad =
            wrap(rowwise::softmax_backward(raw(weights_grad), raw(self.weights.clone()), self.scale));
        Qkv {
            queries: by_token(multiply(scores_grad.clone(), self.keys), self.tokens),
            keys: by_token(multiply(scores_grad.transpose(), self.queries), slots),
            values: by_token(multiply(self.weights.transpose(), grad), slots),
        }
    }
}
