//! Kernels with one unit for each value.

use std::ops::Range;

use burn::tensor::DType;
use burn_cubecl::{
    CubeRuntime,
    cubecl::{self, prelude::*},
    tensor::CubeTensor,
};

use super::launch::{UNITS, array, cube, cubes, empty, empty_like, units};

#[cube(launch)]
fn rope_kernel(
    x: &Array<f32>,
    cos: &Array<f32>,
    sin: &Array<f32>,
    out: &mut Array<f32>,
    width: usize,
    half: usize,
) {
    let at = ABSOLUTE_POS;
    if at < out.len() {
        let angle = at / width * half + at % half;
        if at % (2 * half) < half {
            out[at] = x[at] * cos[angle] - x[at + half] * sin[angle];
        } else {
            out[at] = x[at] * cos[angle] + x[at - half] * sin[angle];
        }
    }
}

pub fn rope<R: CubeRuntime>(x: CubeTensor<R>, cos: CubeTensor<R>, sin: CubeTensor<R>) -> CubeTensor<R> {
    let (out, width, half) = (empty_like(&x), x.meta.shape()[1], cos.meta.shape()[1]);
    rope_kernel::launch(
        &x.client,
        units(&x),
        cube(),
        array(&x),
        array(&cos),
        array(&sin),
        array(&out),
        width,
        half,
    );
    out
}

#[cube]
fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + f32::exp(f32::min(-x, 80.0)))
}

#[cube(launch)]
fn swiglu_kernel(gate: &Array<f32>, up: &Array<f32>, out: &mut Array<f32>) {
    let at = ABSOLUTE_POS;
    if at < out.len() {
        out[at] = gate[at] * sigmoid(gate[at]) * up[at];
    }
}

pub fn swiglu<R: CubeRuntime>(gate: CubeTensor<R>, up: CubeTensor<R>) -> CubeTensor<R> {
    let out = empty_like(&up);
    swiglu_kernel::launch(&up.client, units(&up), cube(), array(&gate), array(&up), array(&out));
    out
}

#[cube(launch)]
fn swiglu_backward_kernel(
    grad: &Array<f32>,
    gate: &Array<f32>,
    up: &Array<f32>,
    gate_grad: &mut Array<f32>,
    up_grad: &mut Array<f32>,
) {
    let at = ABSOLUTE_POS;
    if at < grad.len() {
        let open = sigmoid(gate[at]);
        gate_grad[at] = grad[at] * up[at] * open * (1.0 + gate[at] * (1.0 - open));
        up_grad[at] = grad[at] * gate[at] * open;
    }
}

pub fn swiglu_backward<R: CubeRuntime>(
    grad: CubeTensor<R>,
    gate: CubeTensor<R>,
    up: CubeTensor<R>,
) -> [CubeTensor<R>; 2] {
    let grads = [empty_like(&up), empty_like(&up)];
    let [gate_grad, up_grad] = grads.each_ref().map(array);
    swiglu_backward_kernel::launch(
        &up.client,
        units(&up),
        cube(),
        array(&grad),
        array(&gate),
        array(&up),
        gate_grad,
        up_grad,
    );
    grads
}

#[cube(launch)]
fn add_kernel(x: &Array<f32>, other: &Array<f32>, out: &mut Array<f32>) {
    let at = ABSOLUTE_POS;
    if at < out.len() {
        out[at] = x[at] + other[at];
    }
}

pub fn add<R: CubeRuntime>(x: CubeTensor<R>, other: CubeTensor<R>) -> CubeTensor<R> {
    let out = empty_like(&x);
    add_kernel::launch(&x.client, units(&x), cube(), array(&x), array(&other), array(&out));
    out
}

#[cube(launch)]
fn copy_kernel(from: &Array<u32>, to: &mut Array<u32>, from_start: usize, to_start: usize, length: usize) {
    let at = ABSOLUTE_POS;
    if at < length {
        to[to_start + at] = from[from_start + at];
    }
}

/// The 32-bit values of `from` in `range`, to `start` in `to`.
pub fn copy<R: CubeRuntime>(from: &CubeTensor<R>, range: Range<usize>, to: &CubeTensor<R>, start: usize) {
    let count = cubes(to, range.len().div_ceil(UNITS));
    copy_kernel::launch(&to.client, count, cube(), array(from), array(to), range.start, start, range.len());
}

pub fn concatenate<R: CubeRuntime>(parts: Vec<CubeTensor<R>>) -> CubeTensor<R> {
    let length = |part: &CubeTensor<R>| part.meta.num_elements();
    let out = empty(&parts[0], [parts.iter().map(length).sum::<usize>()], DType::F32);
    parts.iter().fold(0, |start, part| {
        copy(part, 0..length(part), &out, start);
        start + length(part)
    });
    out
}
