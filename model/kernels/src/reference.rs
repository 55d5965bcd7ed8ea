//! Each operation in plain tensor code: the definition that faster forms are tested against.

use burn::tensor::{Int, Tensor, TensorData, activation, backend::Backend};

use crate::{Dropout, Heads, LoraPair, Mask, Qkv, Rotation, Rows, Weights};

pub fn matrix<B: Backend>(weights: &Weights, device: &B::Device) -> Rows<B> {
    let values: Vec<f32> = (0..weights.shape[0]).flat_map(|row| weights.row(row)).collect();
    Tensor::from_data(TensorData::new(values, weights.shape), device)
}

pub fn embed<B: Backend>(matrix: &Rows<B>, ids: &[u32]) -> Rows<B> {
    let ids = Tensor::<B, 1, Int>::from_data(TensorData::new(ids.to_vec(), [ids.len()]), &matrix.device());
    matrix.clone().select(0, ids)
}

/// A frozen matrix with a LoRA pair and its scale.
pub struct Linear<'a, B: Backend> {
    pub matrix: Rows<B>,
    pub lora: Option<(LoraPair<B>, f32)>,
    pub dropout: Option<Dropout<'a>>,
}

impl<B: Backend> Linear<'_, B> {
    pub fn forward(&self, x: Rows<B>) -> Rows<B> {
        let base = x.clone().matmul(self.matrix.clone().transpose());
        let Some((LoraPair { a, b }, scale)) = self.lora.clone() else { return base };
        base + self.dropped(x).matmul(b.matmul(a).transpose()) * scale
    }

    pub fn backward(&self, grad: Rows<B>, x: Rows<B>) -> (Rows<B>, Option<LoraPair<B>>) {
        let base = grad.clone().matmul(self.matrix.clone());
        let Some((LoraPair { a, b }, scale)) = self.lora.clone() else { return (base, None) };
        let update_grad = grad.clone().transpose().matmul(self.dropped(x)) * scale;
        let pair = LoraPair {
            a: b.clone().transpose().matmul(update_grad.clone()),
            b: update_grad.matmul(a.clone().transpose()),
        };
        (base + self.dropped(grad.matmul(b.matmul(a)) * scale), Some(pair))
    }

    fn dropped(&self, x: Rows<B>) -> Rows<B> {
        let Some(dropout) = self.dropout else { return x };
        let [tokens, width] = x.dims();
        let mut scales = vec![1.0f32; tokens * width];
        scales.chunks_mut(width).enumerate().for_each(|(token, row)| dropout.apply(token, 0, row));
        let scales = Tensor::from_data(TensorData::new(scales, [tokens, width]), &x.device());
        x * scales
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

pub fn rms_norm<B: Backend>(x: Rows<B>, norm_weight: Tensor<B, 1>, epsilon: f32) -> Rows<B> {
    let x = split(x, norm_weight.dims()[0]);
    (x.clone() / root_mean_square(x, epsilon) * norm_weight.unsqueeze()).flatten(1, 2)
}

pub fn rms_norm_backward<B: Backend>(
    grad: Rows<B>,
    x: Rows<B>,
    norm_weight: Tensor<B, 1>,
    epsilon: f32,
) -> Rows<B> {
    let [size] = norm_weight.dims();
    let (grad, x) = (split(grad, size) * norm_weight.unsqueeze(), split(x, size));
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

/// Attention with a batch for each query head, and its key head repeated.
pub struct Attention<B: Backend> {
    /// `[heads, tokens, head_dim]`
    queries: Tensor<B, 3>,
    /// `[heads, slots, head_dim]`
    keys: Tensor<B, 3>,
    values: Tensor<B, 3>,
    /// `[heads, tokens, slots]`
    weights: Tensor<B, 3>,
    heads: Heads,
}

fn by_token<B: Backend>(x: Tensor<B, 3>) -> Rows<B> {
    x.swap_dims(0, 1).flatten(1, 2)
}

impl<B: Backend> Attention<B> {
    pub fn new(inputs: Qkv<Rows<B>>, mask: &Mask, heads: Heads) -> Self {
        let (device, shape) = (inputs.queries.device(), [1, mask.0.len(), mask.slots()]);
        let key_heads: Vec<i32> = (0..heads.queries).map(|head| (head / heads.group()) as i32).collect();
        let [keys, values] = [inputs.keys, inputs.values].map(|x| {
            split(x, heads.size).swap_dims(0, 1).select(0, Tensor::from_ints(&key_heads[..], &device))
        });
        let queries = split(inputs.queries, heads.size).swap_dims(0, 1);
        let bias = mask.0.iter().flat_map(|runs| {
            (0..shape[2]).map(|slot| if runs.iter().any(|run| run.contains(&slot)) { 0.0 } else { -1e30f32 })
        });
        let bias = Tensor::from_data(TensorData::new(bias.collect(), shape), &device);
        let scores = queries.clone().matmul(keys.clone().transpose()) / (heads.size as f32).sqrt();
        Self { queries, keys, values, weights: activation::softmax(scores + bias, 2), heads }
    }

    pub fn forward(&self) -> Rows<B> {
        by_token(self.weights.clone().matmul(self.values.clone()))
    }

    pub fn backward(self, grad: Rows<B>) -> Qkv<Rows<B>> {
        let Self { queries, keys, values, weights, heads } = self;
        let (grad, [_, slots, _]) = (split(grad, heads.size).swap_dims(0, 1), keys.dims());
        let weighted = grad.clone().matmul(values.transpose()) * weights.clone();
        let scores_grad =
            (weighted.clone() - weights.clone() * weighted.sum_dim(2)) / (heads.size as f32).sqrt();
        let by_key_head = |x: Tensor<B, 3>| {
            by_token(x.reshape([heads.keys, heads.group(), slots, heads.size]).sum_dim(1).squeeze_dim(1))
        };
        Qkv {
            queries: by_token(scores_grad.clone().matmul(keys)),
            keys: by_key_head(scores_grad.transpose().matmul(queries)),
            values: by_key_head(weights.transpose().matmul(grad)),
        }
    }
}
