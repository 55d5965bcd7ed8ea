//! Passing Burn's tensors to kernels. They go as arrays, since CubeCL uploads the shape of a tensor at each launch.

use burn::tensor::{DType, Shape, Tensor, TensorPrimitive};
use burn_cubecl::{
    BoolElement, CubeRuntime,
    cubecl::{calculate_cube_count_elemwise, prelude::*},
    kernel::into_contiguous,
    tensor::CubeTensor,
};

use super::Backend;

/// Units in a cube: WebGPU's default limit.
pub const UNITS: usize = 256;

/// The values in one wide store: WGSL's longest vector.
pub const QUAD: usize = 4;
pub type Quad<E> = Vector<E, Const<QUAD>>;

pub fn raw<R: CubeRuntime, Bool: BoolElement, const D: usize>(
    tensor: Tensor<Backend<R, Bool>, D>,
) -> CubeTensor<R> {
    tensor.into_primitive().tensor()
}

pub fn wrap<R: CubeRuntime, Bool: BoolElement, const D: usize>(
    tensor: CubeTensor<R>,
) -> Tensor<Backend<R, Bool>, D> {
    Tensor::from_primitive(TensorPrimitive::Float(tensor))
}

/// The values in row-major order.
pub fn array<R: CubeRuntime>(tensor: &CubeTensor<R>) -> ArrayArg<R> {
    into_contiguous(tensor.clone()).into_array_arg()
}

/// A row-major tensor for a kernel to fill, on the device of `beside`.
pub fn empty<R: CubeRuntime>(beside: &CubeTensor<R>, shape: impl Into<Shape>, dtype: DType) -> CubeTensor<R> {
    let shape = shape.into();
    let handle = beside.client.empty(shape.num_elements() * dtype.size());
    CubeTensor::new_contiguous(beside.client.clone(), beside.device.clone(), shape, handle, dtype)
}

pub fn empty_like<R: CubeRuntime>(tensor: &CubeTensor<R>) -> CubeTensor<R> {
    empty(tensor, tensor.meta.shape().clone(), DType::F32)
}

pub fn upload<R: CubeRuntime>(words: &[u32], device: &R::Device) -> CubeTensor<R> {
    let client = R::client(device);
    let handle = client.create_from_slice(bytemuck::cast_slice(words));
    CubeTensor::new_contiguous(client, device.clone(), [words.len()].into(), handle, DType::U32)
}

pub fn cube() -> CubeDim {
    CubeDim::new_1d(UNITS as u32)
}

/// At least `count` cubes. Past a device's limit for one axis there may be a few more.
pub fn cubes<R: CubeRuntime>(beside: &CubeTensor<R>, count: usize) -> CubeCount {
    calculate_cube_count_elemwise(&beside.client, count, CubeDim::new_1d(1))
}

/// At least one unit for each value.
pub fn units<R: CubeRuntime>(tensor: &CubeTensor<R>) -> CubeCount {
    cubes(tensor, tensor.meta.num_elements().div_ceil(UNITS))
}

/// At least one unit for each [`Quad`].
pub fn quads<R: CubeRuntime>(tensor: &CubeTensor<R>) -> CubeCount {
    cubes(tensor, tensor.meta.num_elements().div_ceil(QUAD * UNITS))
}
