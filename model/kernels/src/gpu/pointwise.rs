//! Kernels with one unit for each value.

use burn_cubecl::{
    CubeRuntime,
    cubecl::{self, prelude::*},
    tensor::CubeTensor,
};

use super::launch::{array, cube, empty_like, units, upload};
use crate::{Dropout, dropout::MIXERS};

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

/// [`crate::mix`]
#[cube]
fn mix(key: u32, value: u32) -> u32 {
    let mut hash = key ^ ((value + 1) * comptime![MIXERS[0]]);
    hash = (hash ^ (hash >> 16)) * comptime![MIXERS[1]];
    hash = (hash ^ (hash >> 13)) * comptime![MIXERS[2]];
    hash ^ (hash >> 16)
}

#[cube(launch)]
fn dropout_kernel(
    x: &Array<f32>,
    keys: &Array<u32>,
    out: &mut Array<f32>,
    width: usize,
    cutoff: u32,
    scale: f32,
) {
    let at = ABSOLUTE_POS;
    if at < out.len() {
        out[at] = select(mix(keys[at / width], (at % width) as u32) < cutoff, 0.0, x[at] * scale);
    }
}

pub fn dropout<R: CubeRuntime>(x: CubeTensor<R>, dropout: Dropout<'_>) -> CubeTensor<R> {
    let keys: Vec<u32> = (0..x.meta.shape()[0]).map(|token| dropout.key(token)).collect();
    let (keys, out, width) = (upload::<R>(&keys, &x.device), empty_like(&x), x.meta.shape()[1]);
    let (cutoff, scale) = (dropout.cutoff(), dropout.scale());
    dropout_kernel::launch(
        &x.client,
        units(&x),
        cube(),
        array(&x),
        array(&keys),
        array(&out),
        width,
        cutoff,
        scale,
    );
    out
}
