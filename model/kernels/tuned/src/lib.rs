//! Burn's tuned matrix product for CUDA. It takes minutes to compile, so it has a crate of its own
//! that no edit to ERA touches.

use burn::tensor::DType;
use burn_cubecl::{
    cubecl::cuda::CudaRuntime,
    kernel::matmul::{MatmulStrategy, matmul},
    tensor::CubeTensor,
};

/// The batched product of two tensors of one type, summed in f32 and written to `out`.
#[inline(never)]
pub fn product(
    left: CubeTensor<CudaRuntime>,
    right: CubeTensor<CudaRuntime>,
    out: CubeTensor<CudaRuntime>,
    tune: bool,
) -> CubeTensor<CudaRuntime> {
    let strategy = if tune { MatmulStrategy::Autotune } else { MatmulStrategy::Cube };
    matmul(left, right, Some(out), strategy, DType::F32).expect("both strategies fall back and never refuse")
}
