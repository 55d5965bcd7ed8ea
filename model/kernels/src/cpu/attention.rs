//! Attention as matrix products over only the slots that a tile of queries sees, so packing costs nothing.
//!
//! Each query is a lane. A slot that it cannot see adds exactly 0, so in f32 its result does not depend on its tile.

use std::array;

use super::{
    bf16,
    gemm::{self, LANES, Lane, Strided},
    output::Block,
    simd::{exp_below, with_simd},
    tiles::Tile,
    transpose::transpose,
};
use crate::{Heads, threads};

/// The backward pass sums a key head's gradients in this many parts, whatever the number of threads.
const PARTS: usize = 4;

#[derive(Clone, Copy)]
pub struct Attention<'a> {
    pub queries: &'a [f32],
    pub keys: &'a [f32],
    pub values: &'a [f32],
    pub tiles: &'a [Tile],
    pub heads: Heads,
    /// Without it the products are f32.
    pub bf16: Option<bf16::Unit>,
}

/// One tile of one key head.
#[derive(Clone, Copy)]
struct Part<'a> {
    of: &'a Attention<'a>,
    tile: &'a Tile,
    kv_head: usize,
}

impl Attention<'_> {
    fn part(&self, tile: usize, kv_head: usize) -> Part<'_> {
        Part { of: self, tile: &self.tiles[tile], kv_head }
    }

    pub fn forward(&self) -> Vec<f32> {
        let parts = threads::map(self.tiles.len() * self.heads.keys, |task| {
            let part = self.part(task / self.heads.keys, task % self.heads.keys);
            let weights = part.weights(part.at_slots(self.keys, &mut Vec::new()));
            (part, part.mix(part.at_slots(self.values, &mut Vec::new()), &weights))
        });
        let mut output = vec![0.0; self.queries.len()];
        parts.iter().for_each(|(part, lanes)| part.store(lanes, &mut output));
        output
    }

    /// The gradients of the queries, keys and values.
    pub fn backward(&self, grad: &[f32]) -> [Vec<f32>; 3] {
        let shares = threads::map(self.heads.keys * PARTS, |task| {
            let mut sums = [(); 2].map(|()| vec![0.0; self.keys.len() / self.heads.keys]);
            let parts =
                (task % PARTS..self.tiles.len()).step_by(PARTS).map(|tile| self.part(tile, task / PARTS));
            let queries: Vec<_> = parts.map(|part| (part, part.backward(grad, &mut sums))).collect();
            (queries, sums)
        });
        let [mut queries, mut keys, mut values] =
            [self.queries, self.keys, self.values].map(|x| vec![0.0; x.len()]);
        for (task, (parts, sums)) in shares.iter().enumerate() {
            parts.iter().for_each(|(part, lanes)| part.store(lanes, &mut queries));
            for (total, sum) in [&mut keys, &mut values].into_iter().zip(sums) {
                let rows = total.chunks_mut(self.heads.size).skip(task / PARTS).step_by(self.heads.keys);
                for (total, sum) in rows.zip(sum.chunks(self.heads.size)) {
                    total.iter_mut().zip(sum).for_each(|(total, sum)| *total += sum);
                }
            }
        }
        [queries, keys, values]
    }
}

impl Part<'_> {
    fn lanes(&self) -> usize {
        self.tile.queries.len()
    }

    /// Whole vectors are quicker than the exact lanes.
    fn vector_lanes(&self) -> usize {
        self.lanes().next_power_of_two().max(if cfg!(target_arch = "x86_64") { 8 } else { 4 })
    }

    /// Where each lane's head begins, in a matrix shaped like the queries.
    fn starts(&self) -> impl Iterator<Item = usize> {
        let (Heads { queries: heads, size: head_dim, .. }, kv_head) = (self.of.heads, self.kv_head);
        let group = self.of.heads.group();
        self.tile
            .queries
            .clone()
            .map(move |query| (query / group * heads + kv_head * group + query % group) * head_dim)
    }

    fn store(&self, lanes: &[Lane], all: &mut [f32]) {
        for (lane, start) in self.starts().enumerate() {
            all[start..].iter_mut().zip(lanes).for_each(|(value, lanes)| *value = lanes[lane]);
        }
    }

    /// This head's keys or values at the tile's slots, `[slots, head_dim]`. Only scattered slots need `copy`.
    fn at_slots<'a>(&self, all: &'a [f32], copy: &'a mut Vec<f32>) -> Strided<'a> {
        let (Heads { keys: kv_heads, size: head_dim, .. }, slots) = (self.of.heads, &self.tile.slots);
        let from = |slot: usize| &all[(slot * kv_heads + self.kv_head) * head_dim..];
        if slots[slots.len() - 1] - slots[0] < slots.len() {
            return Strided {
                values: from(slots[0]),
                shape: [slots.len(), head_dim],
                strides: [kv_heads * head_dim, 1],
            };
        }
        copy.reserve(slots.len() * head_dim);
        slots.iter().for_each(|&slot| copy.extend_from_slice(&from(slot)[..head_dim]));
        Strided::row_major(copy, head_dim)
    }

    /// Adds left · panel to the first `columns` of rows that are `width` apart in `sum`.
    fn add_product(&self, sum: &mut [f32], width: usize, left: Strided<'_>, panel: &[Lane], columns: usize) {
        let block = &mut Block::within(sum, width, [left.shape[0], columns]);
        match self.of.bf16 {
            Some(unit) => unit.add_panel(block, left, panel),
            None => gemm::add_panel(block, left, panel),
        }
    }

    fn times_lanes(&self, left: Strided<'_>, right: &[Lane]) -> Vec<Lane> {
        let mut product = vec![[0.0; LANES]; left.shape[0]];
        self.add_product(product.as_flattened_mut(), LANES, left, right, self.vector_lanes());
        product
    }

    /// The dot product of each slot's row with each lane's head of `all`.
    fn dots(&self, rows: Strided<'_>, all: &[f32]) -> Vec<Lane> {
        let head_dim = self.of.heads.size;
        let mut heads = vec![[0.0; LANES]; head_dim];
        let (part, lanes) = (*self, &mut heads[..]);
        with_simd!(<> |simd, part: Part<'a>, all: &'a [f32], lanes: &'a mut [Lane]| {
            let mut square = [[0.0; LANES]; LANES];
            for (first, lanes) in (0..).step_by(LANES).zip(lanes.chunks_mut(LANES)) {
                for (row, start) in square.iter_mut().zip(part.starts()) {
                    row[..lanes.len()].copy_from_slice(&all[start + first..][..lanes.len()]);
                }
                transpose(simd, &square, lanes);
            }
        });
        self.times_lanes(rows, &heads)
    }

    /// Each lane's weighted sum of the slots' rows.
    fn mix(&self, rows: Strided<'_>, weights: &[Lane]) -> Vec<Lane> {
        self.times_lanes(rows.transposed(), weights)
    }

    /// The softmax weight that each lane gives to each slot.
    fn weights(&self, keys: Strided<'_>) -> Vec<Lane> {
        let mut weights = self.dots(keys, self.of.queries);
        let (part, scores) = (*self, &mut weights[..]);
        with_simd!(<> |_simd, part: Part<'a>, scores: &'a mut [Lane]| {
            let (seen_by, scale) = (&part.tile.seen_by, part.of.heads.scale());
            match part.vector_lanes() {
                4 => softmax_down::<4>(scores, seen_by, scale),
                8 => softmax_down::<8>(scores, seen_by, scale),
                16 => softmax_down::<16>(scores, seen_by, scale),
                _ => softmax_down::<LANES>(scores, seen_by, scale),
            }
        });
        weights
    }

    /// Adds to each slot's row of `sums` the lanes' heads of `all`, as the slot weighs them.
    fn spread(&self, weights: &[Lane], all: &[f32], sums: &mut [f32]) {
        let head_dim = self.of.heads.size;
        for first in (0..head_dim).step_by(LANES) {
            let (columns, mut panel) = (LANES.min(head_dim - first), vec![[0.0; LANES]; self.lanes()]);
            for (lane, start) in panel.iter_mut().zip(self.starts()) {
                lane[..columns].copy_from_slice(&all[start + first..][..columns]);
            }
            let mut rest = weights.as_flattened();
            for run in self.tile.slots.chunk_by(|slot, next| slot + 1 == *next) {
                let left = Strided { values: rest, shape: [run.len(), self.lanes()], strides: [LANES, 1] };
                self.add_product(&mut sums[run[0] * head_dim + first..], head_dim, left, &panel, columns);
                rest = &rest[run.len() * LANES..];
            }
        }
    }

    /// Adds to the gradients of this head's keys and values, and returns those of the queries.
    fn backward(&self, grad: &[f32], [key_sums, value_sums]: &mut [Vec<f32>; 2]) -> Vec<Lane> {
        let mut copy = Vec::new();
        let keys = self.at_slots(self.of.keys, &mut copy);
        let (weights, mut score_grads) =
            (self.weights(keys), self.dots(self.at_slots(self.of.values, &mut Vec::new()), grad));
        let (chances, grads, scale) = (&weights[..], &mut score_grads[..], self.of.heads.scale());
        with_simd!(<> |_simd, chances: &'a [Lane], grads: &'a mut [Lane], scale: f32| {
            let mut expected = [0.0; LANES];
            for (grads, chances) in grads.iter().zip(chances) {
                for lane in 0..LANES {
                    expected[lane] += grads[lane] * chances[lane];
                }
            }
            for (grads, chances) in grads.iter_mut().zip(chances) {
                for lane in 0..LANES {
                    grads[lane] = chances[lane] * (grads[lane] - expected[lane]) * scale;
                }
            }
        });
        self.spread(&score_grads, self.of.queries, key_sums);
        self.spread(&weights, grad, value_sums);
        self.mix(keys, &score_grads)
    }
}

/// The softmax of `scale` · scores over the slots, in each of the first `USED` lanes.
#[inline(always)]
fn softmax_down<const USED: usize>(scores: &mut [Lane], seen_by: &[u32], scale: f32) {
    let bits: [u32; USED] = array::from_fn(|lane| 1 << lane);
    let (mut highest, mut total) = ([f32::MIN; USED], [0.0; USED]);
    for (scores, seen_by) in scores.iter().zip(seen_by) {
        for lane in 0..USED {
            let score = if seen_by & bits[lane] == 0 { f32::MIN } else { scores[lane] };
            highest[lane] = if score > highest[lane] { score } else { highest[lane] };
        }
    }
    for (scores, seen_by) in scores.iter_mut().zip(seen_by) {
        for lane in 0..USED {
            let weight = exp_below((scores[lane] - highest[lane]) * scale);
            scores[lane] =
                f32::from_bits(weight.to_bits() & u32::from(seen_by & bits[lane] != 0).wrapping_neg());
            total[lane] += scores[lane];
        }
    }
    // A lane past the tile's last query sees nothing.
    let shares = total.map(|total: f32| total.max(1.0).recip());
    for scores in scores {
        for lane in 0..USED {
            scores[lane] *= shares[lane];
        }
    }
}
