//! NF4, and the decoder's fused operations with their backward passes, as an extension of Burn's `Backend`.
//!
//! Each operation has a plain-tensor reference, a SIMD form for the CPU, and a CubeCL form for CUDA and
//! WebGPU. Base weights are frozen, so a backward pass returns the gradients of activations and of LoRA only.

#[cfg(feature = "allocator")]
pub mod allocator;
mod arithmetic;
pub mod check;
mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
mod dropout;
#[cfg(any(feature = "cuda", feature = "wgpu"))]
mod gpu;
mod log_probs;
mod mask;
mod nf4;
mod reference;
mod threads;
mod weights;

use std::ops::Range;

pub use arithmetic::{Arithmetic, Compute, Operands, Path};
use burn::tensor::{Tensor, backend::Backend};
pub use cpu::exponentials_sum;
pub use dropout::{Dropout, mix};
pub use log_probs::{TokenLogProbs, Vocabulary};
pub use mask::{Heads, Mask};
pub use threads::count as cpu_threads;
pub use weights::{Precision, Weights};

/// CUDA tunes a product that has as many multiply-adds as one of this shape.
const LARGE_PRODUCT: [usize; 3] = [256, 2048, 4096];

/// A matrix in f32.
pub type Rows<B> = Tensor<B, 2>;

/// Queries `[tokens, heads · head_dim]`, and keys and values `[slots, kv_heads · head_dim]`.
/// Slots that no query attends to may hold any finite value.
#[derive(Clone, Debug)]
pub struct Qkv<Activations> {
    pub queries: Activations,
    pub keys: Activations,
    pub values: Activations,
}

impl<A> Qkv<A> {
    pub fn map<Other>(self, each: impl Fn(A) -> Other) -> Qkv<Other> {
        Qkv { queries: each(self.queries), keys: each(self.keys), values: each(self.values) }
    }
}

/// The cosine and sine of each token's rotary angles, `[tokens, head_dim / 2]`.
#[derive(Clone, Debug)]
pub struct Rotation<B: Backend> {
    pub cos: Rows<B>,
    pub sin: Rows<B>,
}

impl<B: Backend> Rotation<B> {
    /// Rotating back is also the rotation's backward pass.
    pub fn inverse(&self) -> Self {
        Self { cos: self.cos.clone(), sin: self.sin.clone().neg() }
    }
}

/// LoRA's two matrices, or their gradients.
#[derive(Clone, Debug)]
pub struct LoraPair<B: Backend> {
    /// `[rank, inputs]`
    pub a: Rows<B>,
    /// `[outputs, rank]`
    pub b: Rows<B>,
}

/// x · Wᵀ + scale · dropout(x) · Aᵀ · Bᵀ. W + BA is never formed.
pub struct Linear<'a, B: Kernels> {
    pub matrix: &'a B::Matrix,
    pub lora: Option<&'a B::Lora>,
    pub dropout: Option<Dropout<'a>>,
}

impl<'a, B: Kernels> Linear<'a, B> {
    pub fn frozen(matrix: &'a B::Matrix) -> Self {
        Self { matrix, lora: None, dropout: None }
    }
}

pub trait Kernels: Backend {
    /// `[tokens, features]` between two operations, in the type that suits the backend.
    type Activations: Clone + Send + Sync;
    /// A frozen `[outputs, inputs]` matrix.
    type Matrix: Clone + Send + Sync;
    /// A [`LoraPair`] with its scale.
    type Lora: Send + Sync;
    /// What attention prepares from a [`Mask`], once for all layers.
    type AttentionPlan: Send + Sync;

    /// Runs a sequence of operations where the backend runs them best.
    fn run<T: Send>(work: impl FnOnce() -> T + Send) -> T;

    /// The bytes that the backend holds on a device that has its own memory.
    fn reserved_bytes(_device: &Self::Device) -> Option<u64> {
        None
    }

    /// How it multiplies by a matrix that is stored in `precision`.
    fn path(allowed: Arithmetic, precision: Precision) -> Path;

    fn activations(rows: Rows<Self>) -> Self::Activations;

    fn rows(x: Self::Activations) -> Rows<Self>;

    fn matrix(weights: Weights, device: &Self::Device) -> Self::Matrix;

    /// Some of the matrix's rows, from a multiple of 32, without a copy.
    fn part(matrix: &Self::Matrix, outputs: Range<usize>) -> Self::Matrix;

    fn lora(pair: LoraPair<Self>, scale: f32) -> Self::Lora;

    fn attention_plan(mask: &Mask, heads: Heads, device: &Self::Device) -> Self::AttentionPlan;

    /// The matrix's rows at `ids`.
    fn embed(matrix: &Self::Matrix, ids: &[u32]) -> Rows<Self>;

    /// The output of each of the layers, which share the input `x` and their dropout's keys.
    fn project<const N: usize>(
        x: &Self::Activations,
        layers: [Linear<'_, Self>; N],
        arithmetic: Arithmetic,
    ) -> [Self::Activations; N];

    /// From the gradients of [`Self::project`]'s outputs, that of `x`, and those of each layer's LoRA.
    fn project_backward<const N: usize>(
        grads: [Self::Activations; N],
        x: &Self::Activations,
        layers: [Linear<'_, Self>; N],
        arithmetic: Arithmetic,
    ) -> (Self::Activations, [Option<LoraPair<Self>>; N]);

    /// states · Wᵀ. Unlike activations, logits are f32 on every backend.
    fn logits(states: Rows<Self>, matrix: &Self::Matrix, arithmetic: Arithmetic) -> Rows<Self>;

    /// grad · W
    fn logits_backward(grad: Rows<Self>, matrix: &Self::Matrix, arithmetic: Arithmetic) -> Rows<Self>;

    /// left · right, for the heads. Either side may be a transposed view.
    fn product(left: Rows<Self>, right: Rows<Self>) -> Rows<Self>;

    fn add(x: Self::Activations, other: &Self::Activations) -> Self::Activations;

    /// Normalises each run of `norm_weight.len()` features: a whole row, or each head of it.
    fn rms_norm(x: Self::Activations, norm_weight: Tensor<Self, 1>, epsilon: f32) -> Self::Activations;

    fn rms_norm_backward(
        grad: Self::Activations,
        x: Self::Activations,
        norm_weight: Tensor<Self, 1>,
        epsilon: f32,
    ) -> Self::Activations;

    /// Rotates each head, pairing its first half with its second.
    fn rope(x: Self::Activations, rotation: &Rotation<Self>) -> Self::Activations;

    /// silu(gate) ⊙ up
    fn swiglu(gate: Self::Activations, up: Self::Activations) -> Self::Activations;

    /// The gradients of `gate` and `up`.
    fn swiglu_backward(
        grad: Self::Activations,
        gate: Self::Activations,
        up: Self::Activations,
    ) -> [Self::Activations; 2];

    /// Grouped-query attention over the slots that the plan's mask allows each token.
    fn attend(
        inputs: Qkv<Self::Activations>,
        plan: &Self::AttentionPlan,
        arithmetic: Arithmetic,
    ) -> Self::Activations;

    /// `inputs` must have exactly the mask's slots.
    fn attend_backward(
        grad: Self::Activations,
        inputs: Qkv<Self::Activations>,
        plan: &Self::AttentionPlan,
        arithmetic: Arithmetic,
    ) -> Qkv<Self::Activations>;

    /// `stored` with `new` in its rows from `start`, in place if it has them and nothing shares it.
    /// Otherwise it grows, with `spare` more rows than it needs.
    fn write_rows(
        stored: Option<Self::Activations>,
        start: usize,
        new: Self::Activations,
        spare: usize,
    ) -> Self::Activations;

    /// Each row's probabilities, and its ln Σ eᶻ as `[tokens, 1]`.
    fn probabilities(logits: Rows<Self>) -> [Rows<Self>; 2];

    /// For each row its `count` highest values, best first, and then their columns. The lower column wins a tie.
    /// `None` where reading all the values costs nothing.
    fn highest(_logits: &Rows<Self>, _count: usize) -> Option<Rows<Self>> {
        None
    }

    /// A matrix from the values at `start` and after. It undoes [`Self::concatenate`].
    fn cut_out(flat: &Tensor<Self, 1>, start: usize, shape: [usize; 2]) -> Rows<Self> {
        flat.clone().narrow(0, start, shape[0] * shape[1]).reshape(shape)
    }

    /// The values of each, in row-major order.
    fn concatenate(parts: Vec<Rows<Self>>) -> Tensor<Self, 1> {
        Tensor::cat(parts.into_iter().map(|part| part.flatten(0, 1)).collect(), 0)
    }

    /// Partial sums of x², which the caller adds up.
    fn sums_of_squares(x: Tensor<Self, 1>) -> Tensor<Self, 1>;
}

/// The growing half of [`Kernels::write_rows`], for activations that are tensors.
fn with_room_for<B: Backend>(stored: Option<Rows<B>>, start: usize, new: &Rows<B>, spare: usize) -> Rows<B> {
    let ([rows, width], held) = (new.dims(), stored.as_ref().map_or(0, |stored| stored.dims()[0]));
    let blank = || Tensor::zeros([start + rows + spare - held, width], &new.device());
    match stored {
        Some(stored) if held >= start + rows => stored,
        Some(stored) => Tensor::cat(vec![stored, blank()], 0),
        None => blank(),
    }
}
