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
mod softmax;
#[cfg(feature = "wgpu")]
mod tiled;
mod tiles;

use std::ops::Range;

use burn::tensor::{DType, Tensor};
use burn_cubecl::{BoolElement, CubeBackend, CubeRuntime, cubecl::stream_id::StreamId, tensor::CubeTensor};

use self::{
    launch::{empty, raw, upload, wrap},
    lora::Lora,
    matrix::Matrix,
    product::{multiply, operand, transposed, without_padding},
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
    /// Their sides are padded to a multiple of this, which is one of four.
    const ALIGNMENT: usize;
    /// The queries that share their keys in attention: a multiple of the alignment.
    const QUERY_TILE: usize;

    fn aligned(side: usize) -> usize {
        side.next_multiple_of(Self::ALIGNMENT)
    }

    /// Of two matrices, or of two batches of them. It fills and returns `out`.
    fn product(left: CubeTensor<Self>, right: CubeTensor<Self>, out: CubeTensor<Self>) -> CubeTensor<Self>;
}

#[cfg(feature = "cuda")]
impl Gpu for burn_cubecl::cubecl::cuda::CudaRuntime {
    const PATH: Path = Path { operands: Operands::Bf16, instructions: "tensor cores" };
    // Burn compiles another product for each way in which a shape fails to divide into its tiles.
    const ALIGNMENT: usize = 64;
    const QUERY_TILE: usize = 128;

    fn product(left: CubeTensor<Self>, right: CubeTensor<Self>, out: CubeTensor<Self>) -> CubeTensor<Self> {
        // Tuning compiles a dozen kernels, at a second each. Only the large layers repay that.
        let (left_shape, right_shape, rank) = (left.meta.shape(), right.meta.shape(), left.meta.rank());
        let large = rank == 2
            && left_shape[0] * left_shape[1] * right_shape[1] >= crate::LARGE_PRODUCT.iter().product();
        tuned::product(left, right, out, large)
    }
}

#[cfg(feature = "wgpu")]
impl Gpu for burn_wgpu::WgpuRuntime {
    const PATH: Path = Path { operands: Operands::F32, instructions: "WebGPU" };
    const ALIGNMENT: usize = 4;
    const QUERY_TILE: usize = 64;

    fn product(left: CubeTensor<Self>, right: CubeTensor<Self>, out: CubeTensor<Self>) -> CubeTensor<Self> {
        tiled::product(left, right, out)
    }
}

fn dropout_keys<R: Gpu, Bool: BoolElement>(
    layers: &[Linear<'_, Backend<R, Bool>>],
    device: &R::Device,
) -> Option<CubeTensor<R>> {
    layers.iter().find_map(|layer| layer.dropout).map(|dropout| upload(dropout.keys, device))
}

impl<R: Gpu, Bool: BoolElement> Kernels for Backend<R, Bool> {
    type Activations = Rows<Self>;
    type Matrix = Matrix<R>;
    type Lora = Lora<R>;
    type AttentionPlan = attention::Plan<R>;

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
        Lora::new(raw(pair.a), raw(pair.b), scale)
    }

    fn attention_plan(mask: &Mask, heads: Heads, device: &R::Device) -> Self::AttentionPlan {
        attention::Plan::new(mask, heads, device)
    }

    fn embed(matrix: &Matrix<R>, ids: &[u32]) -> Rows<Self> {
        wrap(matrix.rows(ids))
    }

    fn project<const N: usize>(
        x: &Rows<Self>,
        layers: [Linear<'_, Self>; N],
        _: Arithmetic,
    ) -> [Rows<Self>; N] {
        let (keys, [tokens, _], x) = (dropout_keys(&layers, &x.device()), x.dims(), raw(x.clone()));
        let shared = (tokens > matrix::FEW_TOKENS).then(|| operand(x.clone()));
        layers.map(|Linear { matrix, lora, dropout }| {
            let base = match &shared {
                Some(x) => {
                    let product = multiply(x, transposed(matrix.dequantised()));
                    raw(without_padding::<R, Bool>(product, [tokens, matrix.shape()[0]]))
                }
                None => matrix.project_few(x.clone()),
            };
            wrap(lora.into_iter().fold(base, |base, lora| lora.add_to(base, &x, dropout.zip(keys.as_ref()))))
        })
    }

    fn project_backward<const N: usize>(
        grads: [Rows<Self>; N],
        x: &Rows<Self>,
        layers: [Linear<'_, Self>; N],
        arithmetic: Arithmetic,
    ) -> (Rows<Self>, [Option<LoraPair<Self>>; N]) {
        let (keys, x) = (dropout_keys(&layers, &x.device()), raw(x.clone()));
        let bases = grads
            .iter()
            .zip(&layers)
            .map(|(grad, layer)| raw(Self::logits_backward(grad.clone(), layer.matrix, arithmetic)));
        let mut sum = bases.reduce(pointwise::add).expect("there is a layer");
        let pairs = std::array::from_fn(|at| {
            let (Linear { lora, dropout, .. }, grad) = (&layers[at], raw(grads[at].clone()));
            let [with_share, a, b] = (*lora)?.backward(sum.clone(), &grad, &x, dropout.zip(keys.as_ref()));
            sum = with_share;
            Some(LoraPair { a: wrap(a), b: wrap(b) })
        });
        (wrap(sum), pairs)
    }

    fn logits(states: Rows<Self>, matrix: &Matrix<R>, arithmetic: Arithmetic) -> Rows<Self> {
        let [logits] = Self::project(&states, [Linear::frozen(matrix)], arithmetic);
        logits
    }

    fn logits_backward(grad: Rows<Self>, matrix: &Matrix<R>, _: Arithmetic) -> Rows<Self> {
        let shape = [grad.dims()[0], matrix.shape()[1]];
        without_padding(multiply(&operand(raw(grad)), matrix.dequantised()), shape)
    }

    fn product(left: Rows<Self>, right: Rows<Self>) -> Rows<Self> {
        let shape = [left.dims()[0], right.dims()[1]];
        without_padding(multiply(&operand(raw(left)), operand(raw(right))), shape)
    }

    fn add(x: Rows<Self>, other: &Rows<Self>) -> Rows<Self> {
        wrap(pointwise::add(raw(x), raw(other.clone())))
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
        wrap(plan.forward(inputs.map(raw)))
    }

    fn attend_backward(
        grad: Rows<Self>,
        inputs: Qkv<Rows<Self>>,
        plan: &Self::AttentionPlan,
        _: Arithmetic,
    ) -> Qkv<Rows<Self>> {
        plan.backward(raw(grad), inputs.map(raw)).map(wrap)
    }

    fn write_rows(stored: Option<Rows<Self>>, start: usize, new: Rows<Self>, spare: usize) -> Rows<Self> {
        let [rows, width] = new.dims();
        with_room_for(stored, start, &new, spare).slice_assign([start..start + rows, 0..width], new)
    }

    fn probabilities(logits: Rows<Self>) -> [Rows<Self>; 2] {
        softmax::forward(raw(logits), None, 1.0, DType::F32).map(wrap)
    }

    fn highest(logits: &Rows<Self>, count: usize) -> Option<Rows<Self>> {
        Some(wrap(rowwise::highest(raw(logits.clone()), count)))
    }

    fn cut_out(flat: &Tensor<Self, 1>, start: usize, shape: [usize; 2]) -> Rows<Self> {
        let flat = raw(flat.clone());
        let out = empty(&flat, shape, DType::F32);
        pointwise::copy(&flat, start..start + shape[0] * shape[1], &out, 0);
        wrap(out)
    }

    fn concatenate(parts: Vec<Rows<Self>>) -> Tensor<Self, 1> {
        wrap(pointwise::concatenate(parts.into_iter().map(raw).collect()))
    }

    fn sums_of_squares(x: Tensor<Self, 1>) -> Tensor<Self, 1> {
        wrap(rowwise::sums_of_squares(raw(x)))
    }
}
