//! The CubeCL forms. CUDA and WebGPU share every kernel but the matrix product.
//!
//! The kernels need no plane operation, no f16 and no more than WebGPU's default limits, and one
//! compiled kernel serves every shape.

mod attention;
mod launch;
mod matrix;
mod pointwise;
mod product;
mod rowwise;
#[cfg(feature = "wgpu")]
mod tiled;

use std::ops::Range;

use burn::tensor::{DType, Tensor};
use burn_cubecl::{BoolElement, CubeBackend, CubeRuntime, cubecl::stream_id::StreamId, tensor::CubeTensor};

use self::{
    launch::{raw, wrap},
    matrix::Matrix,
    product::multiply,
};
use crate::{Dropout, Kernels, Mask, Qkv, Rotation, Rows, Weights};

type Backend<R, Bool> = CubeBackend<R, f32, i32, Bool>;

pub trait Gpu: CubeRuntime {
    /// What a product's operands are rounded to. Its sums are always f32.
    const OPERAND: DType;
    /// Their sides are padded to a multiple of this. Tensor cores load 16 bytes at a time, and every other
    /// alignment would be a slower kernel to compile and tune.
    const ALIGNMENT: usize = 8;

    /// Of two matrices, or of two batches of them.
    fn product(left: CubeTensor<Self>, right: CubeTensor<Self>) -> CubeTensor<Self>;
}

#[cfg(feature = "cuda")]
impl Gpu for burn_cubecl::cubecl::cuda::CudaRuntime {
    const OPERAND: DType = DType::BF16;

    fn product(left: CubeTensor<Self>, right: CubeTensor<Self>) -> CubeTensor<Self> {
        // Tuning compiles a dozen kernels, at a second each. Only the large layers repay that.
        let (left_shape, right_shape, rank) = (left.meta.shape(), right.meta.shape(), left.meta.rank());
        let large = rank == 2
            && left_shape[0] * left_shape[1] * right_shape[1] >= crate::LARGE_PRODUCT.iter().product();
        tuned::product(left, right, large)
    }
}

#[cfg(feature = "wgpu")]
impl Gpu for burn_wgpu::WgpuRuntime {
    const OPERAND: DType = DType::F32;
    // It needs no padding. Natively it keeps CUDA's, so that the tests on Vulkan cover that.
    #[cfg(target_arch = "wasm32")]
    const ALIGNMENT: usize = 1;

    fn product(left: CubeTensor<Self>, right: CubeTensor<Self>) -> CubeTensor<Self> {
        tiled::product(left, right)
    }
}

impl<R: Gpu, Bool: BoolElement> Kernels for Backend<R, Bool> {
    type Matrix = Matrix<R>;

    fn run<T: Send>(work: impl FnOnce() -> T + Send) -> T {
        // Each new thread would otherwise get a stream, and with it a memory pool, of its own.
        StreamId { value: 0 }.executes(work)
    }

    fn reserved_bytes(device: &R::Device) -> Option<u64> {
        R::client(device).memory_usage().ok().map(|usage| usage.bytes_reserved)
    }

    fn matrix(weights: Weights, device: &R::Device) -> Matrix<R> {
        Matrix::upload(weights, device)
    }

    fn part(matrix: &Matrix<R>, outputs: Range<usize>) -> Matrix<R> {
        matrix.part(outputs)
    }

    fn embed(matrix: &Matrix<R>, ids: &[u32]) -> Rows<Self> {
        wrap(matrix.rows(ids))
    }

    fn project(x: Rows<Self>, matrix: &Matrix<R>) -> Rows<Self> {
        match x.dims() {
            [..=matrix::FEW_TOKENS, _] => wrap(matrix.project_few(raw(x))),
            _ => multiply(x, wrap::<R, Bool, 2>(matrix.widened(R::OPERAND)).transpose()),
        }
    }

    fn project_backward(sum: Option<Rows<Self>>, grad: Rows<Self>, matrix: &Matrix<R>) -> Rows<Self> {
        Self::product(sum, grad, wrap(matrix.widened(R::OPERAND)))
    }

    fn product(sum: Option<Rows<Self>>, left: Rows<Self>, right: Rows<Self>) -> Rows<Self> {
        sum.into_iter().fold(multiply(left, right), Tensor::add)
    }

    fn rms_norm(x: Rows<Self>, gain: Tensor<Self, 1>, epsilon: f32) -> Rows<Self> {
        wrap(rowwise::rms_norm(raw(x), raw(gain), epsilon))
    }

    fn rms_norm_backward(grad: Rows<Self>, x: Rows<Self>, gain: Tensor<Self, 1>, epsilon: f32) -> Rows<Self> {
        wrap(rowwise::rms_norm_backward(raw(grad), raw(x), raw(gain), epsilon))
    }

    fn rope(x: Rows<Self>, rotation: &Rotation<Self>) -> Rows<Self> {
        wrap(pointwise::rope(raw(x), raw(rotation.cos.clone()), raw(rotation.sin.clone())))
    }

    fn swiglu(gate: Rows<Self>, up: Rows<Self>) -> Rows<Self> {
        wrap(pointwise::swiglu(raw(gate), raw(up)))
    }

    fn swiglu_backward(grad: Rows<Self>, gate: Rows<Self>, up: Rows<Self>) -> [Rows<Self>; 2] {
        pointwise::swiglu_backward(raw(grad), raw(gate), raw(up)).map(wrap)
    }

    fn attend(inputs: Qkv<Self>, mask: &Mask<Self>, head_dim: usize) -> Rows<Self> {
        attention::Grouped::new(inputs, mask, head_dim).forward()
    }

    fn attend_backward(grad: Rows<Self>, inputs: Qkv<Self>, mask: &Mask<Self>, head_dim: usize) -> Qkv<Self> {
        attention::Grouped::new(inputs, mask, head_dim).backward(grad)
    }

    fn probabilities(logits: Rows<Self>) -> [Rows<Self>; 2] {
        let no_mask = Rows::<Self>::zeros([1, logits.dims()[1]], &logits.device());
        rowwise::softmax(raw(logits), raw(no_mask), 1.0).map(wrap)
    }

    fn sums_of_squares(x: Tensor<Self, 1>) -> Tensor<Self, 1> {
        wrap(rowwise::sums_of_squares(raw(x)))
    }

    fn dropout(x: Rows<Self>, dropout: Dropout<'_>) -> Rows<Self> {
        wrap(pointwise::dropout(raw(x), dropout))
    }
}
