//! The trainable part on a device: a LoRA pair on each linear layer of the blocks, and the heads.

use std::collections::HashMap;

use burn::tensor::{Tensor, TensorData};
use kernels::{Kernels, LoraPair, Rows};
use shared::PerQuadrant;

use crate::{
    AdapterShape, AdapterWeights, Error,
    adapter::{HEADS, Role},
    block::LoraGradients,
    projection::Projection,
    read_values,
};

/// A linear layer from the final state at a prompt's last token to a logit for each quadrant.
pub struct Head<B: Kernels> {
    /// `[4, hidden]`
    weight: Rows<B>,
    /// `[1, 4]`
    bias: Rows<B>,
}

impl<B: Kernels> Head<B> {
    pub async fn logits(&self, states: Rows<B>) -> Result<Vec<PerQuadrant>, Error> {
        let logits = B::product(states, self.weight.clone().transpose()) + self.bias.clone();
        Ok(read_values(logits).await?.as_chunks().0.iter().map(|row| row.map(f64::from)).collect())
    }

    /// The gradients of the states and of the head.
    pub fn backward(&self, states: Rows<B>, logit_grads: &[PerQuadrant]) -> (Rows<B>, Self) {
        let values: Vec<f32> = logit_grads.as_flattened().iter().map(|&value| value as f32).collect();
        let grad = Rows::<B>::from_data(TensorData::new(values, [logit_grads.len(), 4]), &states.device());
        let bias = [0, 1, 2, 3].map(|class| logit_grads.iter().map(|row| row[class]).sum::<f64>() as f32);
        let bias = Tensor::from_floats([bias], &states.device());
        let weight = B::product(grad.clone().transpose(), states);
        (B::product(grad, self.weight.clone()), Self { weight, bias })
    }
}

pub struct Adapter<B: Kernels> {
    shape: AdapterShape,
    pub(crate) blocks: Vec<HashMap<Projection, B::Lora>>,
    pub rag: Head<B>,
    pub param: Head<B>,
    /// Without one, memory has no opinion, and so nothing conflicts with it.
    pub(crate) has_param_head: bool,
}

impl<B: Kernels> Adapter<B> {
    pub fn new(weights: &AdapterWeights, device: &B::Device) -> Self {
        let [_, has_param_head] = weights.trained_heads();
        Self {
            has_param_head,
            ..Self::from_flat(weights.shape(), &Tensor::from_floats(weights.values(), device))
        }
    }

    /// `flat` is in the order of [`AdapterWeights::values`].
    pub fn from_flat(shape: &AdapterShape, flat: &Tensor<B, 1>) -> Self {
        let parts: HashMap<Role, _> = shape.parts.iter().map(|part| (part.role, part)).collect();
        let matrix = |role: Role| {
            let (range, columns) =
                (&parts[&role].range, *parts[&role].shape.last().expect("a part has a shape"));
            B::cut_out(flat, range.start, [range.len() / columns, columns])
        };
        let lora = |layer, which| {
            let pair =
                LoraPair { a: matrix(Role::LoraA(layer, which)), b: matrix(Role::LoraB(layer, which)) };
            (which, B::lora(pair, shape.scale()))
        };
        let blocks = (0..shape.layers)
            .map(|layer| shape.projections.iter().map(|&which| lora(layer, which)).collect())
            .collect();
        let [rag, param] = HEADS
            .map(|name| Head { weight: matrix(Role::HeadWeight(name)), bias: matrix(Role::HeadBias(name)) });
        Self { shape: shape.clone(), blocks, rag, param, has_param_head: true }
    }

    /// The gradients of each layer's LoRA and of the heads, in the order of [`Self::from_flat`].
    pub(crate) fn flat_gradient(
        &self,
        layers: Vec<(usize, LoraGradients<B>)>,
        heads: [Head<B>; 2],
    ) -> Tensor<B, 1> {
        let mut parts = HashMap::new();
        for (layer, loras) in layers {
            for (which, LoraPair { a, b }) in loras {
                parts.extend([(Role::LoraA(layer, which), a), (Role::LoraB(layer, which), b)]);
            }
        }
        for (name, Head { weight, bias }) in HEADS.into_iter().zip(heads) {
            parts.extend([(Role::HeadWeight(name), weight), (Role::HeadBias(name), bias)]);
        }
        B::concatenate(self.shape.parts.iter().map(|part| parts[&part.role].clone()).collect())
    }
}
