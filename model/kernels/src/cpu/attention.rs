//! Attention that visits only the slots a token can see, so packing costs nothing.

use std::ops::Range;

use pulp::Simd;

use super::{
    simd::{Gathered, add_scaled, add_weighted, dot, dots, exp, sum, with_simd},
    threads,
};

const TOKENS_PER_TASK: usize = 4;

#[derive(Clone, Copy)]
pub struct Attention<'a> {
    pub queries: &'a [f32],
    pub keys: &'a [f32],
    pub values: &'a [f32],
    pub visible: &'a [Vec<Range<usize>>],
    pub heads: usize,
    pub kv_heads: usize,
    pub head_dim: usize,
}

/// One query head's share of the gradients, each `[tokens or slots, head_dim]`.
struct HeadGradients {
    queries: Vec<f32>,
    keys: Vec<f32>,
    values: Vec<f32>,
}

impl Attention<'_> {
    #[inline(always)]
    fn query_at(&self, token: usize, head: usize) -> Range<usize> {
        self.run(token * self.heads + head)
    }

    #[inline(always)]
    fn key_at(&self, slot: usize, kv_head: usize) -> Range<usize> {
        self.run(slot * self.kv_heads + kv_head)
    }

    #[inline(always)]
    fn kv_head(&self, head: usize) -> usize {
        head / (self.heads / self.kv_heads)
    }

    #[inline(always)]
    fn run(&self, index: usize) -> Range<usize> {
        index * self.head_dim..(index + 1) * self.head_dim
    }

    #[inline(always)]
    fn scale(&self) -> f32 {
        (self.head_dim as f32).sqrt().recip()
    }

    /// Where the rows of the slots that `token` sees begin, in a matrix of rows of `width`.
    #[inline(always)]
    fn list_starts(&self, token: usize, width: usize, starts: &mut Vec<usize>) {
        starts.clear();
        self.visible[token].iter().for_each(|run| starts.extend(run.clone().map(|slot| slot * width)));
    }

    /// The keys and the values that `head` reads, in the rows that begin at `starts`.
    #[inline(always)]
    fn gather<'s>(&'s self, head: usize, starts: &'s [usize]) -> [Gathered<'s>; 2] {
        [self.keys, self.values]
            .map(|all| Gathered { values: &all[self.kv_head(head) * self.head_dim..], starts })
    }

    /// The softmax weights that `query` gives to `keys`.
    #[inline(always)]
    fn weigh<S: Simd>(&self, simd: S, query: &[f32], keys: Gathered<'_>, weights: &mut Vec<f32>) {
        dots(simd, query, keys, weights);
        let (highest, scale) = (weights.iter().copied().fold(f32::MIN, f32::max), self.scale());
        // The floor keeps the weights and their products clear of subnormal numbers, which are slow.
        for score in weights.iter_mut() {
            *score = exp(((*score - highest) * scale).clamp(-40.0, 0.0));
        }
        let share = sum(simd, weights).recip();
        for weight in weights.iter_mut() {
            *weight *= share;
        }
    }

    pub fn forward(&self) -> Vec<f32> {
        let mut output = vec![0.0; self.queries.len()];
        threads::for_chunks(&mut output, TOKENS_PER_TASK * self.heads * self.head_dim, |task, rows| {
            let (this, first) = (*self, task * TOKENS_PER_TASK);
            with_simd!(<> |simd, this: Attention<'a>, first: usize, rows: &'a mut [f32]| {
                this.attend(simd, first, rows);
            });
        });
        output
    }

    #[inline(always)]
    fn attend<S: Simd>(&self, simd: S, first_token: usize, rows: &mut [f32]) {
        let (mut starts, mut weights) = (Vec::new(), Vec::new());
        for (token, row) in (first_token..).zip(rows.chunks_mut(self.heads * self.head_dim)) {
            self.list_starts(token, self.kv_heads * self.head_dim, &mut starts);
            for (head, output) in row.chunks_mut(self.head_dim).enumerate() {
                let [keys, values] = self.gather(head, &starts);
                self.weigh(simd, &self.queries[self.query_at(token, head)], keys, &mut weights);
                add_weighted(simd, output, &weights, values);
            }
        }
    }

    /// The gradients of the queries, keys and values.
    pub fn backward(&self, grad: &[f32]) -> [Vec<f32>; 3] {
        let (tokens, slots) = (self.visible.len(), self.keys.len() / (self.kv_heads * self.head_dim));
        let by_head = threads::map(self.heads, |head| {
            let zeros = |rows: usize| vec![0.0; rows * self.head_dim];
            let mut gradients =
                HeadGradients { queries: zeros(tokens), keys: zeros(slots), values: zeros(slots) };
            let (this, sums) = (*self, &mut gradients);
            with_simd!(<> |simd, this: Attention<'a>, head: usize, grad: &'a [f32], sums: &'a mut HeadGradients| {
                this.head_backward(simd, head, grad, sums);
            });
            gradients
        });

        let [mut queries, mut keys, mut values] =
            [self.queries, self.keys, self.values].map(|x| vec![0.0; x.len()]);
        let add = |total: &mut [f32], part: &[f32]| {
            total.iter_mut().zip(part).for_each(|(total, part)| *total += part)
        };
        for (head, gradients) in by_head.iter().enumerate() {
            for token in 0..tokens {
                add(&mut queries[self.query_at(token, head)], &gradients.queries[self.run(token)]);
            }
            for slot in 0..slots {
                let at = self.key_at(slot, self.kv_head(head));
                add(&mut keys[at.clone()], &gradients.keys[self.run(slot)]);
                add(&mut values[at], &gradients.values[self.run(slot)]);
            }
        }
        [queries, keys, values]
    }

    #[inline(always)]
    fn head_backward<S: Simd>(&self, simd: S, head: usize, grad: &[f32], sums: &mut HeadGradients) {
        let (mut starts, mut weights, mut score_grads) = (Vec::new(), Vec::new(), Vec::new());
        for token in 0..self.visible.len() {
            let (query, grad) =
                (&self.queries[self.query_at(token, head)], &grad[self.query_at(token, head)]);
            self.list_starts(token, self.kv_heads * self.head_dim, &mut starts);
            let [keys, values] = self.gather(head, &starts);
            self.weigh(simd, query, keys, &mut weights);
            dots(simd, grad, values, &mut score_grads);
            let (expected, scale) = (dot(simd, &weights, &score_grads), self.scale());
            for (score_grad, weight) in score_grads.iter_mut().zip(&weights) {
                *score_grad = weight * (*score_grad - expected) * scale;
            }
            add_weighted(simd, &mut sums.queries[self.run(token)], &score_grads, keys);
            let slots = self.visible[token].iter().cloned().flatten();
            for (slot, (&weight, &score_grad)) in slots.zip(weights.iter().zip(&score_grads)) {
                add_scaled(simd, &mut sums.keys[self.run(slot)], score_grad, query);
                add_scaled(simd, &mut sums.values[self.run(slot)], weight, grad);
            }
        }
    }
}
