//! LoRA's thin products, which stay in f32.

use pulp::Simd;

use super::{
    gemm::{self, Strided},
    output::Block,
    rowwise,
    simd::{add_scaled, with_simd},
};
use crate::{Dropout, threads};

/// Tokens in one task. A multiple of every tile's height.
const TASK_TOKENS: usize = 48;

pub struct Lora {
    /// `[rank, inputs]`
    pub(super) a: Vec<f32>,
    /// `[rank, outputs]`, so that both have long rows.
    pub(super) b_transposed: Vec<f32>,
    pub(super) rank: usize,
    pub(super) scale: f32,
}

/// What [`Lora::backward`] gives.
pub struct Gradients {
    /// `[tokens, rank]`
    pub low_rank: Vec<f32>,
    pub a: Vec<f32>,
    pub b_transposed: Vec<f32>,
}

fn with_dropout<T>(
    x: &[f32],
    width: usize,
    dropout: Option<Dropout<'_>>,
    read: impl FnOnce(&[f32]) -> T,
) -> T {
    let Some(dropout) = dropout else { return read(x) };
    let mut dropped = x.to_vec();
    rowwise::apply(&mut dropped, width, dropout);
    read(&dropped)
}

impl Lora {
    /// scale · dropout(x) · Aᵀ, `[tokens, rank]`
    pub(super) fn low_rank(&self, x: &[f32], dropout: Option<Dropout<'_>>) -> Vec<f32> {
        with_dropout(x, self.a.len() / self.rank, dropout, |x| self.dots(x, &self.a))
    }

    /// Adds to `block` its part of low_rank · Bᵀ.
    pub(super) fn add_output(&self, block: &mut Block<'_>, low_rank: &[f32]) {
        self.add_rows(block, low_rank, &self.b_transposed, None);
    }

    pub(super) fn backward(&self, grad: &[f32], x: &[f32], dropout: Option<Dropout<'_>>) -> Gradients {
        let (inputs, outputs) = (self.a.len() / self.rank, self.b_transposed.len() / self.rank);
        // A task reads its tokens twice, the second time from its core's cache.
        let shares = with_dropout(x, inputs, dropout, |x| {
            let tasks: Vec<_> =
                grad.chunks(TASK_TOKENS * outputs).zip(x.chunks(TASK_TOKENS * inputs)).collect();
            threads::map(tasks.len(), |task| {
                let (grad, x) = tasks[task];
                let (low_rank_grad, low_rank) = (self.dots(grad, &self.b_transposed), self.dots(x, &self.a));
                let a = self.sum_over_tokens(&low_rank_grad, x);
                Gradients { a, b_transposed: self.sum_over_tokens(&low_rank, grad), low_rank: low_rank_grad }
            })
        });
        let total = shares.into_iter().reduce(|mut total, share| {
            total.low_rank.extend(share.low_rank);
            for (sums, values) in [(&mut total.a, share.a), (&mut total.b_transposed, share.b_transposed)] {
                sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
            }
            total
        });
        total.expect("there are tokens")
    }

    /// Adds to `block` its part of dropout(low_rank_grad · A).
    pub(super) fn add_input_grad(
        &self,
        block: &mut Block<'_>,
        low_rank_grad: &[f32],
        dropout: Option<Dropout<'_>>,
    ) {
        self.add_rows(block, low_rank_grad, &self.a, dropout);
    }

    /// scale · x · rowsᵀ, for `rank` rows.
    fn dots(&self, x: &[f32], rows: &[f32]) -> Vec<f32> {
        let (rank, width) = (self.rank, rows.len() / self.rank);
        let mut dots = vec![0.0; x.len() / width * rank];
        threads::for_chunks(&mut dots, TASK_TOKENS * rank, |task, dots| {
            let (lora, x) = (self, &x[task * TASK_TOKENS * width..][..dots.len() / rank * width]);
            with_simd!(<> |simd, lora: &'a Lora, x: &'a [f32], rows: &'a [f32], dots: &'a mut [f32], width: usize| {
                for (x, dots) in x.chunks(3 * width).zip(dots.chunks_mut(3 * lora.rank)) {
                    match x.len() / width {
                        3 => lora.dots_of::<S, 3>(simd, x, rows, dots),
                        2 => lora.dots_of::<S, 2>(simd, x, rows, dots),
                        _ => lora.dots_of::<S, 1>(simd, x, rows, dots),
                    }
                }
            });
        });
        dots
    }

    /// Four rows at a time. Each dot product is summed in the same order whatever `TOKENS` is.
    #[inline(always)]
    fn dots_of<S: Simd, const TOKENS: usize>(&self, simd: S, x: &[f32], rows: &[f32], dots: &mut [f32]) {
        let width = x.len() / TOKENS;
        let vectors = width / S::F32_LANES;
        let split = |all, at: usize| split_row::<S>(all, at, width, vectors);
        let x: [_; TOKENS] = std::array::from_fn(|token| split(x, token));
        for first in (0..self.rank).step_by(4) {
            let four: [_; 4] = std::array::from_fn(|at| split(rows, (first + at).min(self.rank - 1)));
            let mut sums = [[simd.splat_f32s(0.0); 4]; TOKENS];
            for at in 0..vectors {
                for row in 0..4 {
                    for token in 0..TOKENS {
                        sums[token][row] =
                            simd.mul_add_e_f32s(x[token].0[at], four[row].0[at], sums[token][row]);
                    }
                }
            }
            for (token, sums) in sums.into_iter().enumerate() {
                for (row, sum) in sums.into_iter().enumerate().take(self.rank - first) {
                    let rest: f32 = x[token].1.iter().zip(four[row].1).map(|(x, weight)| x * weight).sum();
                    dots[token * self.rank + first + row] = (simd.reduce_sum_f32s(sum) + rest) * self.scale;
                }
            }
        }
    }

    /// low_rankᵀ · x
    fn sum_over_tokens(&self, low_rank: &[f32], x: &[f32]) -> Vec<f32> {
        let left = Strided::row_major(low_rank, self.rank).transposed();
        let right = Strided::row_major(x, x.len() / left.shape[1]);
        let ([_, width], mut sum) = (right.shape, vec![0.0; self.rank * right.shape[1]]);
        gemm::add_product(&mut Block::within(&mut sum, width, [self.rank, width]), left, &right);
        sum
    }

    /// Adds to `block` its part of dropout(low_rank · rows).
    fn add_rows(&self, block: &mut Block<'_>, low_rank: &[f32], rows: &[f32], dropout: Option<Dropout<'_>>) {
        let (left, right) =
            (Strided::row_major(low_rank, self.rank), Strided::row_major(rows, rows.len() / self.rank));
        let Some(dropout) = dropout else { return gemm::add_product(block, left, &right) };
        let block = block.reborrow();
        with_simd!(<> |simd, block: Block<'a>, left: Strided<'a>, right: Strided<'a>, dropout: Dropout<'a>| {
            let (columns, [rank, width], mut block) = (block.columns(), right.shape, block);
            let mut sum = vec![0.0; columns.len()];
            for token in block.rows() {
                sum.fill(0.0);
                for (&weight, row) in left.values[token * rank..].iter().zip(right.values.chunks(width)) {
                    add_scaled(simd, &mut sum, weight, &row[columns.clone()]);
                }
                dropout.apply(token, columns.start, &mut sum);
                add_scaled(simd, block.row(token), 1.0, &sum);
            }
        });
    }
}

/// A row's whole vectors, and the rest of it.
#[inline(always)]
fn split_row<S: Simd>(all: &[f32], row: usize, width: usize, vectors: usize) -> (&[S::f32s], &[f32]) {
    let (whole, rest) = S::as_simd_f32s(&all[row * width..][..width]);
    (&whole[..vectors], rest)
}
