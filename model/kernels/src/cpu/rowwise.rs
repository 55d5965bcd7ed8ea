//! The operations that edit each token's row on its own.

use std::sync::OnceLock;

use pulp::Simd;

use super::simd::{add_scaled, dot, exp, softmax, with_simd};
use crate::{Dropout, threads};

const VALUES_PER_TASK: usize = 32_768;

pub trait Edit: Sync {
    fn edit<S: Simd>(&self, simd: S, token: usize, row: &mut [f32]);
}

pub fn apply<E: Edit>(values: &mut [f32], width: usize, edit: E) {
    let (edit, task_rows) = (&edit, VALUES_PER_TASK.div_ceil(width));
    threads::for_chunks(values, task_rows * width, |task, rows| {
        let first = task * task_rows;
        with_simd!(<E: Edit> |simd, edit: &'a E, rows: &'a mut [f32], first: usize, width: usize| {
            for (offset, row) in rows.chunks_mut(width).enumerate() {
                edit.edit(simd, first + offset, row);
            }
        });
    });
}

#[inline(always)]
fn row_of(values: &[f32], token: usize, width: usize) -> &[f32] {
    &values[token * width..][..width]
}

pub struct Add<'a> {
    pub other: &'a [f32],
}

impl Edit for Add<'_> {
    #[inline(always)]
    fn edit<S: Simd>(&self, simd: S, token: usize, row: &mut [f32]) {
        add_scaled(simd, row, 1.0, row_of(self.other, token, row.len()));
    }
}

pub struct RmsNorm<'a> {
    pub norm_weight: &'a [f32],
    pub epsilon: f32,
}

impl RmsNorm<'_> {
    #[inline(always)]
    fn inverse_rms<S: Simd>(&self, simd: S, x: &[f32]) -> f32 {
        (dot(simd, x, x) / x.len() as f32 + self.epsilon).sqrt().recip()
    }
}

impl Edit for RmsNorm<'_> {
    #[inline(always)]
    fn edit<S: Simd>(&self, simd: S, _: usize, row: &mut [f32]) {
        for group in row.chunks_mut(self.norm_weight.len()) {
            let scale = self.inverse_rms(simd, group);
            for (x, norm_weight) in group.iter_mut().zip(self.norm_weight) {
                *x *= scale * norm_weight;
            }
        }
    }
}

pub struct RmsNormBackward<'a> {
    pub norm: RmsNorm<'a>,
    pub x: &'a [f32],
}

impl Edit for RmsNormBackward<'_> {
    #[inline(always)]
    fn edit<S: Simd>(&self, simd: S, token: usize, row: &mut [f32]) {
        let size = self.norm.norm_weight.len();
        let x = row_of(self.x, token, row.len());
        for (grad, x) in row.chunks_mut(size).zip(x.chunks(size)) {
            for (grad, norm_weight) in grad.iter_mut().zip(self.norm.norm_weight) {
                *grad *= norm_weight;
            }
            let scale = self.norm.inverse_rms(simd, x);
            let along = dot(simd, grad, x) * scale * scale / size as f32;
            for (grad, x) in grad.iter_mut().zip(x) {
                *grad = (*grad - x * along) * scale;
            }
        }
    }
}

pub struct Rope<'a> {
    pub cos: &'a [f32],
    pub sin: &'a [f32],
    pub half: usize,
}

impl Edit for Rope<'_> {
    #[inline(always)]
    fn edit<S: Simd>(&self, _: S, token: usize, row: &mut [f32]) {
        let (cos, sin) = (row_of(self.cos, token, self.half), row_of(self.sin, token, self.half));
        for head in row.chunks_mut(2 * self.half) {
            let (first, second) = head.split_at_mut(self.half);
            for ((a, b), (cos, sin)) in first.iter_mut().zip(second).zip(cos.iter().zip(sin)) {
                (*a, *b) = (*a * cos - *b * sin, *b * cos + *a * sin);
            }
        }
    }
}

#[inline(always)]
fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

/// row ⊙ silu(gate)
pub struct TimesSilu<'a> {
    pub gate: &'a [f32],
}

impl Edit for TimesSilu<'_> {
    #[inline(always)]
    fn edit<S: Simd>(&self, _: S, token: usize, row: &mut [f32]) {
        let gate = row_of(self.gate, token, row.len());
        for (value, &gate) in row.iter_mut().zip(gate) {
            *value *= gate * sigmoid(gate);
        }
    }
}

/// row ⊙ silu′(gate) ⊙ grad
pub struct TimesSiluSlope<'a> {
    pub gate: &'a [f32],
    pub grad: &'a [f32],
}

impl Edit for TimesSiluSlope<'_> {
    #[inline(always)]
    fn edit<S: Simd>(&self, _: S, token: usize, row: &mut [f32]) {
        let (gate, grad) = (row_of(self.gate, token, row.len()), row_of(self.grad, token, row.len()));
        for ((value, &gate), grad) in row.iter_mut().zip(gate).zip(grad) {
            let open = sigmoid(gate);
            *value *= grad * open * (1.0 + gate * (1.0 - open));
        }
    }
}

pub struct Softmax<'a> {
    pub log_sums: &'a [OnceLock<f32>],
}

impl Edit for Softmax<'_> {
    #[inline(always)]
    fn edit<S: Simd>(&self, simd: S, token: usize, row: &mut [f32]) {
        self.log_sums[token].set(softmax(simd, row)).expect("a row is edited once");
    }
}

impl Edit for Dropout<'_> {
    #[inline(always)]
    fn edit<S: Simd>(&self, _: S, token: usize, row: &mut [f32]) {
        self.apply(token, 0, row);
    }
}
