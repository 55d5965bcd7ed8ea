//! The GPU backends run the plain-tensor forms, on f32 weights.

use crate::{Kernels, Rows, Weights, reference};

macro_rules! run_reference_forms {
    ($backend:ty) => {
        impl Kernels for $backend {
            type Matrix = Rows<Self>;

            fn matrix(weights: Weights<'_>, device: &Self::Device) -> Rows<Self> {
                reference::matrix(weights, device)
            }

            fn embed(matrix: &Rows<Self>, ids: &[u32]) -> Rows<Self> {
                reference::embed(matrix, ids)
            }

            fn project(x: Rows<Self>, matrix: &Rows<Self>) -> Rows<Self> {
                x.matmul(matrix.clone().transpose())
            }

            fn project_backward(
                sum: Option<Rows<Self>>,
                grad: Rows<Self>,
                matrix: &Rows<Self>,
            ) -> Rows<Self> {
                reference::product(sum, grad, matrix.clone())
            }
        }
    };
}

#[cfg(feature = "cuda")]
run_reference_forms!(burn_cuda::Cuda);
#[cfg(feature = "wgpu")]
run_reference_forms!(burn_wgpu::Wgpu);
