//! The softmax along the last axis, with one cube for each row.

use burn::tensor::DType;
use burn_cubecl::{
    CubeRuntime,
    cubecl::{self, prelude::*},
    tensor::CubeTensor,
};

use super::{
    launch::{UNITS, array, cube, cubes, empty},
    rowwise::{BEYOND, across_cube, row_start},
};

pub const BITS: usize = u32::BITS as usize;

/// Which of the scores `[tiles, heads, tile, width]` count.
pub struct Visible<R: CubeRuntime> {
    /// `[tiles, tile, width]`, with each row in whole words.
    pub bits: CubeTensor<R>,
    pub tile: usize,
    pub heads: usize,
}

#[cube]
fn masked(score: f32, bits: &Array<u32>, first_word: usize, at: usize, #[comptime] is_masked: bool) -> f32 {
    if is_masked {
        select((bits[first_word + at / BITS] >> (at % BITS) as u32) & 1 == 1, score, f32::new(-BEYOND))
    } else {
        score
    }
}

#[cube(launch)]
fn softmax_kernel<E: Float>(
    scores: &Array<f32>,
    bits: &Array<u32>,
    out: &mut Array<E>,
    log_sums: &mut Array<f32>,
    width: usize,
    tile: usize,
    heads: usize,
    scale: f32,
    #[comptime] is_masked: bool,
    #[define(E)] _element: StorageType,
) {
    let start = row_start(scores.len(), width);
    let row = start / width;
    let word = (row / (heads * tile) * tile + row % tile) * width.div_ceil(BITS);
    let mut own = masked(scores[start] * scale, bits, word, 0, is_masked);
    for at in range_stepped(UNIT_POS as usize, width, UNITS) {
        own = f32::max(own, masked(scores[start + at] * scale, bits, word, at, is_masked));
    }
    let highest = across_cube(own, true);
    let mut sum = 0.0f32;
    for at in range_stepped(UNIT_POS as usize, width, UNITS) {
        sum += f32::exp(masked(scores[start + at] * scale, bits, word, at, is_masked) - highest);
    }
    let total = across_cube(sum, false);
    for at in range_stepped(UNIT_POS as usize, width, UNITS) {
        let score = masked(scores[start + at] * scale, bits, word, at, is_masked);
        out[start + at] = E::cast_from(f32::exp(score - highest) / total);
    }
    if UNIT_POS == 0 {
        log_sums[row] = highest + f32::ln(total);
    }
}

/// The softmax of `scale` · scores in `dtype`, and each row's ln Σ eᶻ.
pub fn forward<R: CubeRuntime>(
    scores: CubeTensor<R>,
    visible: Option<&Visible<R>>,
    scale: f32,
    dtype: DType,
) -> [CubeTensor<R>; 2] {
    let width = scores.meta.shape()[scores.meta.rank() - 1];
    let rows = scores.meta.num_elements() / width;
    let outputs = [empty(&scores, scores.meta.shape().clone(), dtype), empty(&scores, [rows, 1], DType::F32)];
    let [out, log_sums] = outputs.each_ref().map(array);
    let unused = Visible { bits: empty(&scores, [1], DType::U32), tile: 1, heads: 1 };
    let Visible { bits, tile, heads } = visible.unwrap_or(&unused);
    softmax_kernel::launch(
        &scores.client,
        cubes(&scores, rows),
        cube(),
        array(&scores),
        array(bits),
        out,
        log_sums,
        width,
        *tile,
        *heads,
        scale,
        visible.is_some(),
        dtype.into(),
    );
    outputs
}

#[cube(launch)]
fn softmax_backward_kernel<E: Float>(
    grad: &Array<f32>,
    weights: &Array<E>,
    out: &mut Array<E>,
    width: usize,
    scale: f32,
    #[define(E)] _element: StorageType,
) {
    let start = row_start(grad.len(), width);
    let mut dot = 0.0f32;
    let mut total = 0.0f32;
    for at in range_stepped(start + UNIT_POS as usize, start + width, UNITS) {
        dot += grad[at] * f32::cast_from(weights[at]);
        total += f32::cast_from(weights[at]);
    }
    // Rounded weights do not quite add up to 1, and a row's gradients must still cancel.
    let expected = across_cube(dot, false) / across_cube(total, false);
    for at in range_stepped(start + UNIT_POS as usize, start + width, UNITS) {
        out[at] = E::cast_from(f32::cast_from(weights[at]) * (grad[at] - expected) * scale);
    }
}

/// The gradient of the scores, `[batch, rows, width]`, from that of their softmax `weights`, and in their type.
pub fn backward<R: CubeRuntime>(grad: CubeTensor<R>, weights: &CubeTensor<R>, scale: f32) -> CubeTensor<R> {
    let (out, width) = (empty(&grad, grad.meta.shape().clone(), weights.dtype), grad.meta.shape()[2]);
    softmax_backward_kernel::launch(
        &grad.client,
        cubes(&grad, grad.meta.num_elements() / width),
        cube(),
        array(&grad),
        array(weights),
        array(&out),
        width,
        scale,
        weights.dtype.into(),
    );
    out
}
