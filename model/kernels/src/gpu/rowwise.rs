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

/// Past any score, and finite, because WGSL has no literal for ∞.
pub const BEYOND: f32 = 1e30;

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
pub fn row_start(values: usize, width: usize) -> usize {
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

/// Each round finds the best value that ranks after the last round's.
#[cube(launch)]
fn highest_kernel(x: &Array<f32>, out: &mut Array<f32>, width: usize, count: usize) {
    let start = row_start(x.len(), width);
    let mut last = f32::new(BEYOND);
    let mut last_place = 0.0f32;
    for round in 0..count {
        let mut best = f32::new(-BEYOND);
        let mut place = 0.0f32;
        for at in range_stepped(UNIT_POS as usize, width, UNITS) {
            let value = x[start + at];
            if value > best && (value < last || (value == last && at as f32 > last_place)) {
                best = value;
                place = at as f32;
            }
        }
        last = across_cube(best, true);
        last_place = -across_cube(select(best == last, -place, f32::new(-BEYOND)), true);
        if UNIT_POS == 0 {
            out[start / width * 2 * count + round] = last;
            out[start / width * 2 * count + count + round] = last_place;
        }
    }
}

pub fn highest<R: CubeRuntime>(x: CubeTensor<R>, count: usize) -> CubeTensor<R> {
    let [rows, width] = x.meta.shape().dims();
    let out = empty(&x, [rows, 2 * count], DType::F32);
    highest_kernel::launch(&x.client, cubes(&x, rows), cube(), array(&x), array(&out), width, count);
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
