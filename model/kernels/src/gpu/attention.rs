//! Attention as matrix products around one masked softmax.

use burn::tensor::{Tensor, TensorData, backend::Backend as BurnBackend};
use burn_cubecl::BoolElement;

use super::{
    Backend, Gpu,
    launch::{raw, wrap},
    multiply, rowwise,
};
use crate::{Heads, Mask, Qkv, Rows};

/// Finite, because WGSL has no literal for −∞.
const HIDDEN: f32 = -1e30;

pub struct MemoryPlan<B: BurnBackend> {
    /// `[tokens, slots]`, to add to the scores.
    bias: Rows<B>,
    heads: Heads,
}

impl<B: BurnBackend> MemoryPlan<B> {
    pub fn new(mask: &Mask, heads: Heads, device: &B::Device) -> Self {
        let shape = [mask.0.len(), mask.slots()];
        let mut bias = vec![HIDDEN; shape[0] * shape[1]];
        for (row, runs) in bias.chunks_mut(shape[1]).zip(&mask.0) {
            runs.iter().for_each(|run| row[run.clone()].fill(0.0));
        }
        Self { bias: Tensor::from_data(TensorData::new(bias, shape), device), heads }
    }
}

/// `[tokens, heads · head_dim]` as `[kv_heads, group · tokens, head_dim]`.
fn by_head<B: BurnBackend>(x: Rows<B>, Heads { keys, size, .. }: Heads) -> Tensor<B, 3> {
    let [tokens, width] = x.dims();
    x.reshape([tokens, width / size, size]).swap_dims(0, 1).reshape([
        keys,
        tokens * width / size / keys,
        size,
    ])
}

fn by_token<B: BurnBackend>(x: Tensor<B, 3>, tokens: usize) -> Rows<B> {
    let [kv_heads, rows, head_dim] = x.dims();
    x.reshape([kv_heads * rows / tokens, tokens, head_dim]).swap_dims(0, 1).flatten(1, 2)
}

/// A batch for each key-value head, with the query heads that share it stacked as extra rows.
pub struct Grouped<R: Gpu, Bool: BoolElement> {
    queries: Tensor<Backend<R, Bool>, 3>,
    keys: Tensor<Backend<R, Bool>, 3>,
    values: Tensor<Backend<R, Bool>, 3>,
    weights: Tensor<Backend<R, Bool>, 3>,
    tokens: usize,
    heads: Heads,
}

impl<R: Gpu, Bool: BoolElement> Grouped<R, Bool> {
    pub fn new(inputs: Qkv<Rows<Backend<R, Bool>>>, plan: &MemoryPlan<Backend<R, Bool>>) -> Self {
        let ([tokens, slots], heads) = (plan.bias.dims(), plan.heads);
        let [keys, values] = [inputs.keys, inputs.values].map(|all| all.narrow(0, 0, slots));
        let [queries, keys, values] = [inputs.queries, keys, values].map(|x| by_head(x, heads));
        let scores = multiply(queries.clone(), keys.clone().transpose());
        let [weights, _] = rowwise::softmax(raw(scores), raw(plan.bias.clone()), heads.scale());
        Self { queries, keys, values, weights: wrap(weights), tokens, heads }
    }

    pub fn forward(self) -> Rows<Backend<R, Bool>> {
        by_token(multiply(self.weights, self.values), self.tokens)
    }

    pub fn backward(self, grad: Rows<Backend<R, Bool>>) -> Qkv<Rows<Backend<R, Bool>>> {
        let (slots, grad) = (self.keys.dims()[1], by_head(grad, self.heads));
        let weights_grad = multiply(grad.clone(), self.values.transpose());
        let scores_grad =
            wrap(rowwise::softmax_backward(raw(weights_grad), raw(self.weights.clone()), self.heads.scale()));
        Qkv {
            queries: by_token(multiply(scores_grad.clone(), self.keys), self.tokens),
            keys: by_token(multiply(scores_grad.transpose(), self.queries), slots),
            values: by_token(multiply(self.weights.transpose(), grad), slots),
        }
    }
}
