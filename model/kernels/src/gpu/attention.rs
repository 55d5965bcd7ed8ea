//! Attention as matrix products around one masked softmax. Each tile of queries meets only the slots that it sees.

use std::ops::Range;

use burn_cubecl::tensor::CubeTensor;

use super::{
    Gpu,
    launch::upload,
    product::{multiply, transposed},
    softmax::{self, BITS, Visible},
    tiles::Tiles,
};
use crate::{Heads, Mask, Qkv};

pub struct Plan<R: Gpu> {
    queries: Tiles<R>,
    slots: Tiles<R>,
    visible: Visible<R>,
    heads: Heads,
}

fn seen_by(tokens: &[Vec<Range<usize>>], slots: usize) -> Vec<usize> {
    let mut seen = vec![false; slots];
    tokens.iter().flatten().for_each(|run| seen[run.clone()].fill(true));
    (0..slots).filter(|&slot| seen[slot]).collect()
}

impl<R: Gpu> Plan<R> {
    pub fn new(mask: &Mask, heads: Heads, device: &R::Device) -> Self {
        let (tokens, slot_count): (Vec<usize>, _) = ((0..mask.0.len()).collect(), mask.slots());
        let asking: Vec<Vec<usize>> = tokens.chunks(R::QUERY_TILE).map(<[_]>::to_vec).collect();
        let seen: Vec<Vec<usize>> =
            mask.0.chunks(R::QUERY_TILE).map(|tile| seen_by(tile, slot_count)).collect();
        let queries = Tiles::new(&asking, [heads.queries, heads.size], device);
        let slots = Tiles::new(&seen, [heads.keys, heads.size], device);

        let words = slots.width().div_ceil(BITS);
        let mut bits = vec![0; asking.len() * queries.width() * words];
        for (token, (row, runs)) in bits.chunks_mut(words).zip(&mask.0).enumerate() {
            for run in runs {
                let first = seen[token / R::QUERY_TILE].partition_point(|&slot| slot < run.start);
                (first..first + run.len()).for_each(|place| row[place / BITS] |= 1 << (place % BITS));
            }
        }
        let visible = Visible { bits: upload(&bits, device), tile: queries.width(), heads: heads.queries };
        Self { queries, slots, visible, heads }
    }

    /// A batch for each tile and key-value head, with the query heads that share it stacked as extra rows.
    fn tiled(&self, inputs: Qkv<CubeTensor<R>>) -> (Qkv<CubeTensor<R>>, CubeTensor<R>) {
        let [keys, values] = [inputs.keys, inputs.values].map(|x| self.slots.gather(&x, 1));
        let queries = self.queries.gather(&inputs.queries, self.heads.group());
        let scores = multiply(&queries, transposed(keys.clone()));
        let [weights, _] = softmax::forward(scores, Some(&self.visible), self.heads.scale(), R::OPERAND);
        (Qkv { queries, keys, values }, weights)
    }

    pub fn forward(&self, inputs: Qkv<CubeTensor<R>>) -> CubeTensor<R> {
        let (tiled, weights) = self.tiled(inputs);
        self.queries.scatter(multiply(&weights, tiled.values))
    }

    pub fn backward(&self, grad: CubeTensor<R>, inputs: Qkv<CubeTensor<R>>) -> Qkv<CubeTensor<R>> {
        let ((tiled, weights), grad) = (self.tiled(inputs), self.queries.gather(&grad, self.heads.group()));
        let scores_grad =
            softmax::backward(multiply(&grad, transposed(tiled.values)), &weights, self.heads.scale());
        Qkv {
            queries: self.queries.scatter(multiply(&scores_grad, tiled.keys)),
            keys: self.slots.scatter(multiply(&transposed(scores_grad), tiled.queries)),
            values: self.slots.scatter(multiply(&transposed(weights), grad)),
        }
    }
}
