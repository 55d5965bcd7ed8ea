//! What a layer's attention knows about a run of slots: how each is rotated, and which others it sees.

use std::ops::Range;

use burn::tensor::{Int, Tensor, TensorData};
use kernels::{Heads, Kernels, Mask, Rotation};

use crate::{Config, Forest, Rope, config::Attention};

pub(crate) struct Positions<B: Kernels> {
    rotation: Option<Rotation<B>>,
    /// Where only a part of each head turns. See [`Rope::order`].
    order: Option<Vec<usize>>,
    pub plan: B::AttentionPlan,
}

/// The last `count` slots of `runs`.
fn last(mut runs: Vec<Range<usize>>, mut count: usize) -> Vec<Range<usize>> {
    for run in runs.iter_mut().rev() {
        run.start = run.end - run.len().min(count);
        count -= run.len();
    }
    runs.retain(|run| !run.is_empty());
    runs
}

/// Each head's features, taken from the places in `order`.
fn reordered<B: Kernels>(x: B::Activations, order: &[usize]) -> B::Activations {
    let x = B::rows(x);
    let column = |at: usize| (at - at % order.len() + order[at % order.len()]) as i32;
    let columns: Vec<i32> = (0..x.dims()[1]).map(column).collect();
    let columns = Tensor::<B, 1, Int>::from_ints(&columns[..], &x.device());
    B::activations(x.select(1, columns))
}

impl<B: Kernels> Positions<B> {
    pub fn new(
        kind: &Attention,
        config: &Config,
        forest: &Forest,
        slots: Range<usize>,
        device: &B::Device,
    ) -> Self {
        let (nodes, half) = (&forest.nodes()[slots.clone()], config.head_dim / 2);
        let table = |rope: &Rope, wave: fn(f32) -> f32| {
            let mut turns: Vec<(f32, f32)> =
                rope.frequencies().map(|frequency| (frequency as f32, rope.amplitude)).collect();
            turns.resize(half, (0.0, 1.0));
            let row = |position: usize| {
                turns.iter().map(move |(frequency, amplitude)| amplitude * wave(position as f32 * frequency))
            };
            let values: Vec<f32> = nodes.iter().flat_map(|node| row(node.position)).collect();
            Tensor::from_data(TensorData::new(values, [nodes.len(), half]), device)
        };
        let heads = Heads { queries: config.heads, keys: config.kv_heads, size: config.head_dim };
        let mask =
            Mask(slots.map(|slot| last(forest.visible(slot), kind.span.unwrap_or(usize::MAX))).collect());
        Self {
            rotation: kind
                .rope
                .as_ref()
                .map(|rope| Rotation { cos: table(rope, f32::cos), sin: table(rope, f32::sin) }),
            order: kind.rope.as_ref().and_then(|rope| rope.order(config.head_dim)),
            plan: B::attention_plan(&mask, heads, device),
        }
    }

    /// Queries and keys are reordered alike, so their products stay.
    pub fn rotate(&self, queries_and_keys: [B::Activations; 2]) -> [B::Activations; 2] {
        let Some(rotation) = &self.rotation else { return queries_and_keys };
        queries_and_keys
            .map(|x| B::rope(self.order.iter().fold(x, |x, order| reordered::<B>(x, order)), rotation))
    }

    pub fn rotate_backward(&self, grads: [B::Activations; 2]) -> [B::Activations; 2] {
        let Some(back) = self.rotation.as_ref().map(Rotation::inverse) else { return grads };
        let undoing = self.order.as_ref().map(|order| {
            let mut places: Vec<usize> = (0..order.len()).collect();
            places.sort_by_key(|&place| order[place]);
            places
        });
        grads.map(|grad| undoing.iter().fold(B::rope(grad, &back), |grad, order| reordered::<B>(grad, order)))
    }
}
