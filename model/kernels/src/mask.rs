use std::{cell::OnceCell, ops::Range};

use burn::tensor::{Tensor, TensorData, backend::Backend};

/// Finite, because WGSL has no literal for −∞.
const HIDDEN: f32 = -1e30;

/// For each token, the key slots that it attends to. Every token attends to at least one.
#[derive(Debug)]
pub struct Mask<B: Backend> {
    visible: Vec<Vec<Range<usize>>>,
    slots: usize,
    bias: OnceCell<Tensor<B, 2>>,
}

impl<B: Backend> Mask<B> {
    pub fn new(visible: Vec<Vec<Range<usize>>>) -> Self {
        let slots = visible.iter().flatten().map(|run| run.end).max().unwrap_or(0);
        Self { visible, slots, bias: OnceCell::new() }
    }

    pub(crate) fn visible(&self) -> &[Vec<Range<usize>>] {
        &self.visible
    }

    /// One past the last slot that any token sees.
    pub(crate) fn slots(&self) -> usize {
        self.slots
    }

    /// `[tokens, slots]`, to add to the scores. It is uploaded once for all layers.
    pub(crate) fn bias(&self, device: &B::Device) -> Tensor<B, 2> {
        let upload = || {
            let mut bias = vec![HIDDEN; self.visible.len() * self.slots];
            for (row, runs) in bias.chunks_mut(self.slots).zip(&self.visible) {
                runs.iter().for_each(|run| row[run.clone()].fill(0.0));
            }
            Tensor::from_data(TensorData::new(bias, [self.visible.len(), self.slots]), device)
        };
        self.bias.get_or_init(upload).clone()
    }
}
