//! The decoder's fused operations and their backward passes, as an extension of Burn's `Backend`.
//!
//! Each operation has a plain-tensor form in [`reference`], which any backend can run, and a SIMD
//! form for the CPU. Activations are `[tokens, features]`. Base weights are frozen, so a backward
//! pass returns the gradient of the activations only.

mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
mod dropout;
#[cfg(any(feature = "cuda", feature = "wgpu"))]
mod gpu;
mod mask;
pub mod reference;
mod weights;

use burn::tensor::{Tensor, backend::Backend};
pub use dropout::{Dropout, mix};
pub use mask::Mask;
pub use weights::{Precision, Weights};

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

    fn matrix(weights: Weights<'_>, device: &Self::Device) -> Self::Matrix;

    /// The matrix's rows at `ids`.
    fn embed(matrix: &Self::Matrix, ids: &[u32]) -> Rows<Self>;

    /// x · Wᵀ
    fn project(x: Rows<Self>, matrix: &Self::Matrix) -> Rows<Self>;

    /// `sum` + grad · W
    fn project_backward(sum: Option<Rows<Self>>, grad: Rows<Self>, matrix: &Self::Matrix) -> Rows<Self>;

    /// `sum` + left · right, for LoRA's thin matrices. Either side may be a transposed view.
    fn product(sum: Option<Rows<Self>>, left: Rows<Self>, right: Rows<Self>) -> Rows<Self> {
        reference::product(sum, left, right)
    }

    /// Normalises each run of `gain.len()` features: a whole row, or each head of it.
    fn rms_norm(x: Rows<Self>, gain: Tensor<Self, 1>, epsilon: f32) -> Rows<Self> {
        reference::rms_norm(x, gain, epsilon)
    }

    fn rms_norm_backward(grad: Rows<Self>, x: Rows<Self>, gain: Tensor<Self, 1>, epsilon: f32) -> Rows<Self> {
        reference::rms_norm_backward(grad, x, gain, epsilon)
    }

    /// Rotates each head, pairing its first half with its second.
    fn rope(x: Rows<Self>, rotation: &Rotation<Self>) -> Rows<Self> {
        reference::rope(x, rotation)
    }

    /// silu(gate) ⊙ up
    fn swiglu(gate: Rows<Self>, up: Rows<Self>) -> Rows<Self> {
        reference::swiglu(gate, up)
    }

    /// The gradients of `gate` and `up`.
    fn swiglu_backward(grad: Rows<Self>, gate: Rows<Self>, up: Rows<Self>) -> [Rows<Self>; 2] {
        reference::swiglu_backward(grad, gate, up)
    }

    /// Grouped-query attention over the slots that `mask` allows each token.
    fn attend(inputs: Qkv<Self>, mask: &Mask<Self>, head_dim: usize) -> Rows<Self> {
        reference::attend(inputs, mask, head_dim)
    }

    /// `inputs` must have exactly the mask's slots.
    fn attend_backward(grad: Rows<Self>, inputs: Qkv<Self>, mask: &Mask<Self>, head_dim: usize) -> Qkv<Self> {
        reference::attend_backward(grad, inputs, mask, head_dim)
    }

    /// Its own backward pass.
    fn dropout(x: Rows<Self>, dropout: Dropout<'_>) -> Rows<Self> {
        reference::dropout(x, dropout)
    }
}
