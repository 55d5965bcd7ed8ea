//! The CubeCL forms. CUDA and WebGPU share every kernel but the matrix product.
//!
//! The kernels need no plane operation, no f16 and no more than WebGPU's default limits, and one
//! compiled kernel serves every shape.

mod attention;
mod launch;
mod lora;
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
    lora::Lora,
    matrix::Matrix,
    product::multiply,
};
use crate::{
    Arithmetic, Heads, Kernels, Linear, LoraPair, Mask, Operands, Path, Precision, Qkv, Rotation, Rows,
    Weights, with_room_for,
};

type Backend<R, Bool> = CubeBackend<R, f32, i32, Bool>;

pub trait Gpu: CubeRuntime {
    /// The one way in which it multiplies, whatever a pass allows. Its sums are always f32.
    const PATH: Path;
    const OPERAND: DType = match Self::PATH.operands {
        Operands::Bf16 => DType::BF16,
        _ => DType::F32,
    };
    /// Their sides are padded to a multiple of this. Tensor cores load 16 bytes at a time, and every other
    /// alignment would be a slower kernel to compile and tune.
    const ALIGNMENT: usize = 8;

    /// Of two matrices, or of two batches of them.
    fn product(left: CubeTensor<Self>, right: CubeTensor<Self>) -> CubeTensor<Self>;
}

#[cfg(feature = "cuda")]
impl Gpu for burn_cubecl::cubecl::cuda::CudaRuntime {
    const PATH: Path = Path { operands: Operands::Bf16, instructions: "tensor cores" };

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
    const PATH: Path = Path { operands: Operands::F32, instructions: "WebGPU" };
    // It needs no padding. Natively it keeps CUDA's, so that the tests on Vulkan cover that.
    #[cfg(target_arch = "wasm32")]
    const ALIGNMENT: usize = 1;

    fn product(left: CubeTensor<Self>, right: CubeTensor<Self>) -> CubeTensor<Self> {
        tiled::product(left, right)
    }
}

impl<R: Gpu, Bool: BoolElement> Kernels for Backend<R, Bool> {
    type Activations = Rows<Self>;
    type Matrix = Matrix<R>;
    type Lora = Lora<R, Bool>;
    type AttentionPlan = attention::MemoryPlan<Self>;

    fn run<T: Send>(work: impl FnOnce() -> T + Send) -> T {
        // Each new thread would otherwise get a stream, and with it a memory pool, of its own.
        StreamId { value: 0 }.executes(work)
    }

    fn reserved_bytes(device: &R::Device) -> Option<u64> {
        R::client(device).memory_usage().ok().map(|usage| usage.bytes_reserved)
    }

    fn path(_: Arithmetic, _: Precision) -> Path {
        R::PATH
    }

    fn activations(rows: Rows<Self>) -> Rows<Self> {
        rows
    }

    fn rows(x: Rows<Self>) -> Rows<Self> {
        x
    }

    fn matrix(weights: Weights, device: &R::Device) -> Matrix<R> {
        Matrix::upload(weights, device)
    }

    fn part(matrix: &Matrix<R>, outputs: Range<usize>) -> Matrix<R> {
        matrix.part(outputs)
    }

    fn lora(pair: LoraPair<Self>, scale: f32) -> Self::Lora {
        Lora { pair, scale }
    }

    fn attention_plan(mask: &Mask, heads: Heads, device: &R::Device) -> Self::AttentionPlan {
        attention::MemoryPlan::new(mask, heads, device)
    }

    fn embed(matrix: &Matrix<R>, ids: &[u32]) -> Rows<Self> {
        wrap(matrix.rows(ids))
    }

    fn project<const N: usize>(
        x: &Rows<Self>,
        layers: [Linear<'_, Self>; N],
        arithmetic: Arithmetic,
    ) -> [Rows<Self>; N] {
        layers.map(|Linear { matrix, lora, dropout }| {
            let updates = lora.into_iter().map(|lora| lora.forward(x.clone(), dropout));
            updates.fold(Self::logits(x.clone(), matrix, arithmetic), Tensor::add)
        })
    }

    fn project_backward<const N: usize>(
        grads: [Rows<Self>; N],
        x: &Rows<Self>,
        layers: [Linear<'_, Self>; N],
        arithmetic: Arithmetic,
    ) -> (Rows<Self>, [Option<LoraPair<Self>>; N]) {
        let mut sum = None;
        let pairs = std::array::from_fn(|at| {
            let (&Linear { matrix, lora, dropout }, grad) = (&layers[at], &grads[at]);
            let (update, pair) = lora.map(|lora| lora.backward(grad.clone(), x.clone(), dropout)).unzip();
            let base = Self::logits_backward(grad.clone(), matrix, arithmetic);
            sum = Some(sum.take().into_iter().chain(update).fold(base, Tensor::add));
            pair
        });
        (sum.expect("there is a layer"), pairs)
    }

    fn logits(states: Rows<Self>, matrix: &Matrix<R>, _: Arithmetic) -> Rows<Self> {
        match states.dims() {
            [..=matrix::FEW_TOKENS, _] => wrap(matrix.project_few(raw(states))),
            _ => multiply(states, wrap::<R, Bool, 2>(matrix.dequantised(R::OPERAND)).transpose()),
        }
    }

    fn logits_backward(grad: Rows<Self>, matrix: &Matrix<R>, _: Arithmetic) -> Rows<Self> {
        multiply(grad, wrap(matrix.dequantised(R::OPERAND)))
    }

    fn product(left: Rows<Self>, right: Rows<Self>) -> Rows<Self> {
        multiply(left, right)
    }

    fn add(x: Rows<Self>, other: &Rows<Self>) -> Rows<Self> {
        x + other.clone()
    }

    fn rms_norm(x: Rows<Self>, norm_weight: Tensor<Self, 1>, epsilon: f32) -> Rows<Self> {
        wrap(rowwise::rms_norm(raw(x), raw(norm_weight), epsilon))
    }

    fn rms_norm_backward(
        grad: Rows<Self>,
        x: Rows<Self>,
        norm_weight: Tensor<Self, 1>,
        epsilon: f32,
    ) -> Rows<Self> {
        wrap(rowwise::rms_norm_backward(raw(grad), raw(x), raw(norm_weight), epsilon))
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

    fn attend(inputs: Qkv<Rows<Self>>, plan: &Self::AttentionPlan, _: Arithmetic) -> Rows<Self> {
        attention::Grouped::new(inputs, plan).forward()
    }

    fn attend_backward(
        grad: Rows<Self>,
        inputs: Qkv<Rows<Self>>,
        plan: &Self::AttentionPlan,
        _: Arithmetic,
    ) -> Qkv<Rows<Self>> {
        attention::Grouped::new(inputs, plan).backward(grad)
    }

    fn write_rows(stored: Option<Rows<Self>>, start: usize, new: Rows<Self>, spare: usize) -> Rows<Self> {
        let [rows, width] = new.dims();
        with_room_for(stored, start, &new, spare).slice_assign([start..start + rows, 0..width], new)
    }

    fn probabilities(logits: Rows<Self>) -> [Rows<Self>; 2] {
        let no_mask = Rows::<Self>::zeros([1, logits.dims()[1]], &logits.device());
        rowwise::softmax(raw(logits), raw(no_mask), 1.0).map(wrap)
    }

    fn sums_of_squares(x: Tensor<Self, 1>) -> Tensor<Self, 1> {
        wrap(rowwise::sums_of_squares(raw(x)))
    }
}
