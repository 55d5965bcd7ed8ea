//! Each operation in plain tensor code: the definition that faster forms are tested against.

use burn::tensor::{Int, Tensor, TensorData, activation, backend::Backend};

use crate::{Dropout, Mask, Qkv, Rotation, Rows, Weights};

pub fn matrix<B: Backend>(weights: &Weights, device: &B::Device) -> Rows<B> {
    let values: Vec<f32> = (0..weights.shape[0]).flat_map(|row| weights.row(row)).collect();
    Tensor::from_data(TensorData::new(values, weights.shape), device)
}

pub fn embed<B: Backend>(matrix: &Rows<B>, ids: &[u32]) -> Rows<B> {
    let ids = Tensor::<B, 1, Int>::from_data(TensorData::new(ids.to_vec(), [ids.len()]), &matrix.device());
    matrix.clone().select(0, ids)
}

pub fn product<B: Backend>(sum: Option<Rows<B>>, left: Rows<B>, right: Rows<B>) -> Rows<B> {
    let product = left.matmul(right);
    match sum {
        Some(sum) => sum + product,
        None => product,
    }
}

/// `[tokens, groups · size]` as `[tokens, groups, size]`.
fn split<B: Backend>(x: Rows<B>, size: usize) -> Tensor<B, 3> {
    let [tokens, width] = x.dims();
    x.reshape([tokens, width / size, size])
}

fn root_mean_square<B: Backend>(x: Tensor<B, 3>, epsilon: f32) -> Tensor<B, 3> {
    ((x.clone() * x).mean_dim(2) + epsilon).sqrt()
}

pub fn rms_norm<B: Backend>(x: Rows<B>, gain: Tensor<B, 1>, epsilon: f32) -> Rows<B> {
    let x = split(x, gain.dims()[0]);
    (x.clone() / root_mean_square(x, epsilon) * gain.unsqueeze()).flatten(1, 2)
}

pub fn rms_norm_backward<B: Backend>(grad: Rows<B>, x: Rows<B>, gain: Tensor<B, 1>, epsilon: f32) -> Rows<B> {
    let [size] = gain.dims();
    let (grad, x) = (split(grad, size) * gain.unsqueeze(), split(x, size));
    let rms = root_mean_square(x.clone(), epsilon);
    let unit = x / rms.clone();
    let along = (grad.clone() * unit.clone()).mean_dim(2);
    ((grad - unit * along) / rms).flatten(1, 2)
}

pub fn rope<B: Backend>(x: Rows<B>, rotation: &Rotation<B>) -> Rows<B> {
    let [_, half] = rotation.cos.dims();
    let (cos, sin) = (split(rotation.cos.clone(), half), split(rotation.sin.clone(), half));
    let heads = split(x, 2 * half);
    let (first, second) = (heads.clone().narrow(2, 0, half), heads.narrow(2, half, half));
    let rotated =
        vec![first.clone() * cos.clone() - second.clone() * sin.clone(), second * cos + first * sin];
    Tensor::cat(rotated, 2).flatten(1, 2)
}

fn sigmoid<B: Backend>(x: Rows<B>) -> Rows<B> {
    (x.neg().clamp_max(80.0).exp() + 1.0).recip()
}

pub fn swiglu<B: Backend>(gate: Rows<B>, up: Rows<B>) -> Rows<B> {
    sigmoid(gate.clone()) * gate * up
}

pub fn swiglu_backward<B: Backend>(grad: Rows<B>, gate: Rows<B>, up: Rows<B>) -> [Rows<B>; 2] {
    let open = sigmoid(gate.clone());
    let silu = gate * open.clone();
    let slope = open.clone() + silu.clone() * (open.neg() + 1.0);
    [grad.clone() * up * slope, grad * silu]
}

/// Attention's operands with a batch for each key-value head. The query heads that share one are
/// stacked as extra rows, so keys and values are never repeated.
struct Grouped<B: Backend> {
    /// `[kv_heads, group · tokens, head_dim]`
    queries: Tensor<B, 3>,
    /// `[kv_heads, slots, head_dim]`
    keys: Tensor<B, 3>,
    values: Tensor<B, 3>,
    /// `[kv_heads, group · tokens, slots]`
    weights: Tensor<B, 3>,
    scale: f32,
}

impl<B: Backend> Grouped<B> {
    fn new(inputs: Qkv<B>, mask: &Mask<B>, head_dim: usize) -> Self {
        let ([tokens, width], slots) = (inputs.queries.dims(), mask.slots());
        let kv_heads = inputs.keys.dims()[1] / head_dim;
        let bias = mask.bias(&inputs.queries.device());
        let queries = by_head(inputs.queries, kv_heads, head_dim);
        let keys = by_head(inputs.keys.narrow(0, 0, slots), kv_heads, head_dim);
        let values = by_head(inputs.values.narrow(0, 0, slots), kv_heads, head_dim);
        let scale = (head_dim as f32).sqrt().recip();
        let scores = queries.clone().matmul(keys.clone().transpose()) * scale;
        let shape = scores.dims();
        let weights =
            activation::softmax(scores.reshape([width / head_dim, tokens, slots]) + bias.unsqueeze(), 2);
        Self { queries, keys, values, weights: weights.reshape(shape), scale }
    }
}

/// `[tokens, heads · head_dim]` as `[kv_heads, group · tokens, head_dim]`.
pub fn by_head<B: Backend>(x: Rows<B>, kv_heads: usize, head_dim: usize) -> Tensor<B, 3> {
    let [tokens, width] = x.dims();
    split(x, head_dim).swap_dims(0, 1).reshape([kv_heads, tokens * width / head_dim / kv_heads, head_dim])
}

pub fn by_token<B: Backend>(x: Tensor<B, 3>, tokens: usize) -> Rows<B> {
    let [kv_heads, rows, head_dim] = x.dims();
    x.reshape([kv_heads * rows / tokens, tokens, head_dim]).swap_dims(0, 1).flatten(1, 2)
}

pub fn attend<B: Backend>(inputs: Qkv<B>, mask: &Mask<B>, head_dim: usize) -> Rows<B> {
    let [tokens, _] = inputs.queries.dims();
    let grouped = Grouped::new(inputs, mask, head_dim);
    by_token(grouped.weights.matmul(grouped.values), tokens)
}

pub fn attend_backward<B: Backend>(grad: Rows<B>, inputs: Qkv<B>, mask: &Mask<B>, head_dim: usize) -> Qkv<B> {
    let [tokens, _] = grad.dims();
    let Grouped { queries, keys, values, weights, scale } = Grouped::new(inputs, mask, head_dim);
    let grad = by_head(grad, keys.dims()[0], head_dim);
    let weighted = grad.clone().matmul(values.transpose()) * weights.clone();
    let scores_grad = (weighted.clone() - weights.clone() * weighted.sum_dim(2)) * scale;
    Qkv {
        queries: by_token(scores_grad.clone().matmul(keys), tokens),
        keys: by_token(scores_grad.transpose().matmul(queries), mask.slots()),
        values: by_token(weights.transpose().matmul(grad), mask.slots()),
    }
}

pub fn dropout<B: Backend>(x: Rows<B>, dropout: Dropout<'_>) -> Rows<B> {
    let [tokens, width] = x.dims();
    let mut scales = vec![1.0f32; tokens * width];
    scales.chunks_mut(width).enumerate().for_each(|(token, row)| dropout.apply(token, row));
    let scales = Tensor::from_data(TensorData::new(scales, [tokens, width]), &x.device());
    x * scales
}
