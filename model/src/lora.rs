//! The trainable part on a device: a LoRA pair on each linear layer of the blocks, and the heads.

use burn::tensor::{Tensor, TensorData};
use kernels::{Dropout, Kernels, Rows};
use shared::PerQuadrant;

use crate::{AdapterShape, AdapterWeights, Error, block::Projection, read_values};

/// Adds scale · x · Aᵀ · Bᵀ to a frozen layer's output. W + BA is never formed.
pub(crate) struct Lora<B: Kernels> {
    /// `lora_A`, `[rank, inputs]`
    a: Rows<B>,
    /// `lora_B`, `[outputs, rank]`
    b: Rows<B>,
    /// α / r
    scale: f32,
}

fn dropped<B: Kernels>(x: Rows<B>, dropout: Option<Dropout<'_>>) -> Rows<B> {
    match dropout {
        Some(dropout) => B::dropout(x, dropout),
        None => x,
    }
}

impl<B: Kernels> Lora<B> {
    fn narrowed(&self, dropped_input: Rows<B>) -> Rows<B> {
        B::product(None, dropped_input, self.a.clone().transpose()) * self.scale
    }

    pub fn forward(&self, base: Rows<B>, input: Rows<B>, dropout: Option<Dropout<'_>>) -> Rows<B> {
        B::product(Some(base), self.narrowed(dropped(input, dropout)), self.b.clone().transpose())
    }

    /// `sum` plus this path's share of the input's gradient, and the gradients of A and B.
    pub fn backward(
        &self,
        sum: Rows<B>,
        grad: Rows<B>,
        input: Rows<B>,
        dropout: Option<Dropout<'_>>,
    ) -> (Rows<B>, Self) {
        let input = dropped(input, dropout);
        let narrow_grad = B::product(None, grad.clone(), self.b.clone()) * self.scale;
        let a = B::product(None, narrow_grad.clone().transpose(), input.clone());
        let b = B::product(None, self.narrowed(input).transpose(), grad).transpose();
        let sum = match dropout {
            Some(dropout) => sum + B::dropout(B::product(None, narrow_grad, self.a.clone()), dropout),
            None => B::product(Some(sum), narrow_grad, self.a.clone()),
        };
        (sum, Self { a, b, scale: self.scale })
    }
}

/// A linear layer from the final state at a prompt's last token to a logit for each quadrant.
pub struct Head<B: Kernels> {
    /// `[4, hidden]`
    weight: Rows<B>,
    /// `[1, 4]`
    bias: Rows<B>,
}

impl<B: Kernels> Head<B> {
    pub async fn logits(&self, states: Rows<B>) -> Result<Vec<PerQuadrant>, Error> {
        let logits = B::product(None, states, self.weight.clone().transpose()) + self.bias.clone();
        Ok(read_values(logits).await?.as_chunks().0.iter().map(|row| row.map(f64::from)).collect())
    }

    /// The gradients of the states and of the head.
    pub fn backward(&self, states: Rows<B>, logit_grads: &[PerQuadrant]) -> (Rows<B>, Self) {
        let values: Vec<f32> = logit_grads.as_flattened().iter().map(|&value| value as f32).collect();
        let grad = Rows::<B>::from_data(TensorData::new(values, [logit_grads.len(), 4]), &states.device());
        let bias = [0, 1, 2, 3].map(|class| logit_grads.iter().map(|row| row[class]).sum::<f64>() as f32);
        let bias = Tensor::from_floats([bias], &states.device());
        let weight = B::product(None, grad.clone().transpose(), states);
        (B::product(None, grad, self.weight.clone()), Self { weight, bias })
    }
}

/// The trainable weights, or their gradients.
pub struct Adapter<B: Kernels> {
    pub(crate) blocks: Vec<Vec<Lora<B>>>,
    pub rag: Head<B>,
    pub param: Head<B>,
}

impl<B: Kernels> Adapter<B> {
    pub fn new(weights: &AdapterWeights, device: &B::Device) -> Self {
        Self::from_flat(weights.shape(), &Tensor::from_floats(weights.values(), device))
    }

    /// `flat` is in the order of [`AdapterWeights::values`].
    pub fn from_flat(shape: &AdapterShape, flat: &Tensor<B, 1>) -> Self {
        let mut parts = shape.parts.iter().map(|part| {
            let columns = *part.shape.last().expect("a part has a shape");
            flat.clone()
                .narrow(0, part.range.start, part.range.len())
                .reshape([part.range.len() / columns, columns])
        });
        let mut next = || parts.next().expect("the shape lists every part");
        let scale = shape.alpha / shape.rank as f32;
        let mut block = || Projection::ALL.iter().map(|_| Lora { a: next(), b: next(), scale }).collect();
        let blocks = (0..shape.layers).map(|_| block()).collect();
        let [rag, param] = [(); 2].map(|()| Head { weight: next(), bias: next() });
        Self { blocks, rag, param }
    }

    /// The inverse of [`Self::from_flat`].
    pub fn into_flat(self) -> Tensor<B, 1> {
        let loras = self.blocks.into_iter().flatten().flat_map(|lora| [lora.a, lora.b]);
        let heads = [self.rag, self.param].into_iter().flat_map(|head| [head.weight, head.bias]);
        Tensor::cat(loras.chain(heads).map(|part| part.flatten(0, 1)).collect(), 0)
    }
}
