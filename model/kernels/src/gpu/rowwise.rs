//! Kernels with one cube for each row.
//!
//! WGSL allows no barrier under a condition, so a spare cube repeats the last row and does not leave early.

use burn::tensor::DType;
use burn_cubecl::{
    CubeRuntime,
    cubecl::{self, prelude::*},
    tensor::CubeTensor,
};

use super::launch::{UNITS, array, cube, cubes, empty, empty_like};

/// The sum or the largest of the cube's values, for every unit.
#[cube]
pub fn across_cube(value: f32, #[comptime] largest: bool) -> f32 {
    let mut values = SharedMemory::<f32>::new(UNITS);
    let unit = UNIT_POS as usize;
    values[unit] = value;
    sync_cube();
    #[unroll]
    for round in 0..comptime![UNITS.ilog2() as usize] {
        let reach = comptime![UNITS >> (round + 1)];
        if unit < reach {
            let other = values[unit + reach];
            values[unit] = if largest { f32::max(values[unit], other) } else { values[unit] + other };
        }
        sync_cube();
    }
    let total = values[0];
    // CubeCL may give this memory to the next call.
    sync_cube();
    total
}

#[cube]
fn row_start(values: usize, width: usize) -> usize {
    usize::min(CUBE_POS * width, values - width)
}

#[cube]
fn inverse_rms(x: &Array<f32>, start: usize, size: usize, epsilon: f32) -> f32 {
    let mut squares = 0.0f32;
    for at in range_stepped(start + UNIT_POS as usize, start + size, UNITS) {
        squares += x[at] * x[at];
    }
    1.0 / f32::sqrt(across_cube(squares, false) / size as f32 + epsilon)
}

#[cube(launch)]
fn rms_norm_kernel(x: &Array<f32>, norm_weight: &Array<f32>, out: &mut Array<f32>, epsilon: f32) {
    let start = row_start(x.len(), norm_weight.len());
    let scale = inverse_rms(x, start, norm_weight.len(), epsilon);
    for at in range_stepped(UNIT_POS as usize, norm_weight.len(), UNITS) {
        out[start + at] = x[start + at] * scale * norm_weight[at];
    }
}

pub fn rms_norm<R: CubeRuntime>(x: CubeTensor<R>, norm_weight: CubeTensor<R>, epsilon: f32) -> CubeTensor<R> {
    let (out, rows) = (empty_like(&x), cubes(&x, x.meta.num_elements() / norm_weight.meta.num_elements()));
    rms_norm_kernel::launch(&x.client, rows, cube(), array(&x), array(&norm_weight), array(&out), epsilon);
    out
}

#[cube(launch)]
fn rms_norm_backward_kernel(
    grad: &Array<f32>,
    x: &Array<f32>,
    norm_weight: &Array<f32>,
    out: &mut Array<f32>,
    epsilon: f32,
) {
    let start = row_start(x.len(), norm_weight.len());
    let scale = inverse_rms(x, start, norm_weight.len(), epsilon);
    let mut dot = 0.0f32;
    for at in range_stepped(UNIT_POS as usize, norm_weight.len(), UNITS) {
        dot += grad[start + at] * norm_weight[at] * x[start + at];
    }
    let along = across_cube(dot, false) * scale * scale / norm_weight.len() as f32;
    for at in range_stepped(UNIT_POS as usize, norm_weight.len(), UNITS) {
        out[start + at] = (grad[start + at] * norm_weight[at] - x[start + at] * along) * scale;
    }
}

pub fn rms_norm_backward<R: CubeRuntime>(
    grad: CubeTensor<R>,
    x: CubeTensor<R>,
    norm_weight: CubeTensor<R>,
    epsilon: f32,
) -> CubeTensor<R> {
    let (out, rows) = (empty_like(&x), cubes(&x, x.meta.num_elements() / norm_weight.meta.num_elements()));
    rms_norm_backward_kernel::launch(
        &x.client,
        rows,
        cube(),
        array(&grad),
        array(&x),
        array(&norm_weight),
        array(&out),
        epsilon,
    );
    out
}

#[cube(launch)]
fn softmax_kernel(
    scores: &Array<f32>,
    bias: &Array<f32>,
    out: &mut Array<f32>,
    log_sums: &mut Array<f32>,
    width: usize,
    scale: f32,
) {
    let start = row_start(scores.len(), width);
    let bias_start = start % bias.len();
    let mut own = scores[start] * scale + bias[bias_start];
    for at in range_stepped(UNIT_POS as usize, width, UNITS) {
        own = f32::max(own, scores[start + at] * scale + bias[bias_start + at]);
    }
    let highest = across_cube(own, true);
    let mut sum = 0.0f32;
    for at in range_stepped(UNIT_POS as usize, width, UNITS) {
        sum += f32::exp(scores[start + at] * scale + bias[bias_start + at] - highest);
    }
    let total = across_cube(sum, false);
    for at in range_stepped(UNIT_POS as usize, width, UNITS) {
        out[start + at] = f32::exp(scores[start + at] * scale + bias[bias_start + at] - highest) / total;
    }
    if UNIT_POS == 0 {
        log_sums[start / width] = highest + f32::ln(total);
    }
}

/// The softmax of `scale` · scores + bias along the last axis, and each row's ln Σ eᶻ. The rows of `bias` repeat.
pub fn softmax<R: CubeRuntime>(scores: CubeTensor<R>, bias: CubeTensor<R>, scale: f32) -> [CubeTensor<R>; 2] {
    let width = bias.meta.shape()[1];
    let rows = scores.meta.num_elements() / width;
    let outputs = [empty_like(&scores), empty(&scores, [rows, 1], DType::F32)];
    let [out, log_sums] = outputs.each_ref().map(array);
    softmax_kernel::launch(
        &bias.client,
        cubes(&bias, rows),
        cube(),
        array(&scores),
        array(&bias),
        out,
        log_sums,
        width,
        scale,
    );
    outputs
}

#[cube(launch)]
fn softmax_backward_kernel(
    grad: &Array<f32>,
    weights: &Array<f32>,
    out: &mut Array<f32>,
    width: usize,
    scale: f32,
) {
    let start = row_start(grad.len(), width);
    let mut dot = 0.0f32;
    for at in range_stepped(start + UNIT_POS as usize, start + width, UNITS) {
        dot += grad[at] * weights[at];
    }
    let expected = across_cube(dot, false);
    for at in range_stepped(start + UNIT_POS as usize, start + width, UNITS) {
        out[at] = weights[at] * (grad[at] - expected) * scale;
    }
}

/// The gradient of the scores, `[batch, rows, width]`, from that of their softmax `weights`.
pub fn softmax_backward<R: CubeRuntime>(
    grad: CubeTensor<R>,
    weights: CubeTensor<R>,
    scale: f32,
) -> CubeTensor<R> {
    let (out, width) = (empty_like(&grad), grad.meta.shape()[2]);
    let rows = cubes(&grad, grad.meta.num_elements() / width);
    softmax_backward_kernel::launch(
        &grad.client,
        rows,
        cube(),
        array(&grad),
        array(&weights),
        array(&out),
        width,
        scale,
    );
    out
}

#[cube(launch)]
fn squares_kernel(x: &Array<f32>, sums: &mut Array<f32>) {
    let mut squares = 0.0f32;
    for at in range_stepped(ABSOLUTE_POS, x.len(), sums.len() * UNITS) {
        squares += x[at] * x[at];
    }
    let total = across_cube(squares, false);
    if UNIT_POS == 0 {
        sums[CUBE_POS] = total;
    }
}

pub fn sums_of_squares<R: CubeRuntime>(x: CubeTensor<R>) -> CubeTensor<R> {
    let count = x.meta.num_elements().div_ceil(16 * UNITS).min(1024);
    let sums = empty(&x, [count], DType::F32);
    squares_kernel::launch(&x.client, CubeCount::new_1d(count as u32), cube(), array(&x), array(&sums));
    sums
}
