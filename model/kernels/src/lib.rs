//! NF4, and the decoder's fused operations with their backward passes, as an extension of Burn's `Backend`.
//!
//! Each operation has a plain-tensor reference, a SIMD form for the CPU, and a CubeCL form for CUDA and
//! WebGPU. Activations are `[tokens, features]` in f32. Base weights are frozen, so a backward pass
//! returns the gradient of the activations only.

#[cfg(feature = "allocator")]
pub mod allocator;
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
mod weights;

use std::ops::Range;

use burn::tensor::{Tensor, backend::Backend};
pub use cpu::describe as describe_cpu;
pub use dropout::{Dropout, mix};
pub use log_probs::{LogProbs, Vocabulary};
pub use mask::Mask;
pub use weights::{Precision, Weights};

/// CUDA tunes a product that has as many multiply-adds as one of this shape.
const LARGE_PRODUCT: [usize; 3] = [256, 2048, 4096];

/// A matrix with one row for each token.
pub type Rows<B> = Tensor<B, 2>;

/// Queries `[tokens, heads · head_dim]`, and keys and values `[slots, kv_heads · head_dim]`.
/// Slots that no query attends to may hold any finite value.
#[derive(Clone, Debug)]
pub struct Qkv<B: Backend> {
    pub queries: Rows<B>,
    pub keys: Rows<B>,
    pub values: Rows<B>,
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

pub trait Kernels: Backend {
    /// A frozen `[outputs, inputs]` matrix, in the form that suits the backend.
    type Matrix: Clone + Send + Sync;

    /// Runs a sequence of operations where the backend runs them best.
    fn run<T: Send>(work: impl FnOnce() -> T + Send) -> T;

    /// The bytes that the backend holds on a device that has its own memory.
    fn reserved_bytes(_device: &Self::Device) -> Option<u64> {
        None
    }

    fn matrix(weights: Weights, device: &Self::Device) -> Self::Matrix;

    /// Some of the matrix's rows, from a multiple of 32, without a copy.
    fn part(matrix: &Self::Matrix, outputs: Range<usize>) -> Self::Matrix;

    /// The matrix's rows at `ids`.
    fn embed(matrix: &Self::Matrix, ids: &[u32]) -> Rows<Self>;

    /// x · Wᵀ
    fn project(x: Rows<Self>, matrix: &Self::Matrix) -> Rows<Self>;

    /// `sum` + grad · W
    fn project_backward(sum: Option<Rows<Self>>, grad: Rows<Self>, matrix: &Self::Matrix) -> Rows<Self>;

    /// `sum` + left · right, for LoRA's thin matrices. Either side may be a transposed view.
    fn product(sum: Option<Rows<Self>>, left: Rows<Self>, right: Rows<Self>) -> Rows<Self>;

    /// Normalises each run of `gain.len()` features: a whole row, or each head of it.
    fn rms_norm(x: Rows<Self>, gain: Tensor<Self, 1>, epsilon: f32) -> Rows<Self>;

    fn rms_norm_backward(grad: Rows<Self>, x: Rows<Self>, gain: Tensor<Self, 1>, epsilon: f32) -> Rows<Self>;

    /// Rotates each head, pairing its first half with its second.
    fn rope(x: Rows<Self>, rotation: &Rotation<Self>) -> Rows<Self>;

    /// silu(gate) ⊙ up
    fn swiglu(gate: Rows<Self>, up: Rows<Self>) -> Rows<Self>;

    /// The gradients of `gate` and `up`.
    fn swiglu_backward(grad: Rows<Self>, gate: Rows<Self>, up: Rows<Self>) -> [Rows<Self>; 2];

    /// Grouped-query attention over the slots that `mask` allows each token.
    fn attend(inputs: Qkv<Self>, mask: &Mask<Self>, head_dim: usize) -> Rows<Self>;

    /// `inputs` must have exactly the mask's slots.
    fn attend_backward(grad: Rows<Self>, inputs: Qkv<Self>, mask: &Mask<Self>, head_dim: usize) -> Qkv<Self>;

    /// `stored` with `new` in its rows from `start`, in place if nothing shares it.
    fn write_rows(stored: Rows<Self>, start: usize, new: Rows<Self>) -> Rows<Self> {
        let [rows, width] = new.dims();
        stored.slice_assign([start..start + rows, 0..width], new)
    }

    /// Each row's probabilities, and its ln Σ eᶻ as `[tokens, 1]`.
    fn probabilities(logits: Rows<Self>) -> [Rows<Self>; 2];

    /// Partial sums of x², which the caller adds up.
    fn sums_of_squares(x: Tensor<Self, 1>) -> Tensor<Self, 1>;

    /// Its own backward pass.
    fn dropout(x: Rows<Self>, dropout: Dropout<'_>) -> Rows<Self>;
}
