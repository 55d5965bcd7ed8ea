//! The SIMD forms, for Burn's Flex backend: threaded natively, one thread of simd128 in wasm.

mod attention;
mod code_book;
mod gemm;
mod packed;
mod rowwise;
mod simd;
pub(crate) mod threads;
mod tiles;

use std::{ops::Range, sync::OnceLock};

use burn::tensor::{Tensor, TensorData, TensorPrimitive};
use burn_flex::{Flex, FlexDevice, FlexTensor};

use self::{
    attention::Attention,
    gemm::{Panels, Strided},
    packed::{Packed, Untransposed},
    simd::{dot, with_simd},
};
use crate::{Dropout, Kernels, Mask, Qkv, Rotation, Rows, Weights};

/// The instruction set that the SIMD forms use here, and their threads.
pub fn describe() -> (&'static str, usize) {
    let mut lanes = 0;
    let found = &mut lanes;
    with_simd!(<> |_simd, found: &'a mut usize| { *found = S::F32_LANES });
    let name = match lanes {
        16 => "AVX-512",
        8 => "AVX2",
        4 => "128-bit SIMD",
        _ => "no SIMD",
    };
    (name, threads::count())
}

/// A tensor's values in row-major order.
struct Host(FlexTensor);

impl Host {
    fn new<const D: usize>(tensor: Tensor<Flex, D>) -> Self {
        let tensor = tensor.into_primitive().tensor();
        Self(if tensor.is_contiguous() { tensor } else { tensor.to_contiguous() })
    }

    fn range(&self) -> Range<usize> {
        let layout = self.0.layout();
        layout.start_offset()..layout.start_offset() + layout.num_elements()
    }

    fn values(&self) -> &[f32] {
        &self.0.storage()[self.range()]
    }

    /// Copies the values first if another tensor shares them.
    fn values_mut(&mut self) -> &mut [f32] {
        let range = self.range();
        &mut self.0.storage_mut()[range]
    }

    fn into_rows(self) -> Rows<Flex> {
        Tensor::from_primitive(TensorPrimitive::Float(self.0))
    }
}

fn rows(values: Vec<f32>, width: usize) -> Rows<Flex> {
    let shape = [values.len() / width, width];
    Host(FlexTensor::from_data(TensorData::new(values, shape))).into_rows()
}

fn strided(tensor: &FlexTensor) -> Strided<'_> {
    let layout = tensor.layout();
    let stride = |axis: usize| usize::try_from(layout.strides()[axis]).expect("no view is flipped");
    Strided {
        values: &tensor.storage()[layout.start_offset()..],
        shape: [layout.shape()[0], layout.shape()[1]],
        strides: [stride(0), stride(1)],
    }
}

fn multiply(sum: Option<Rows<Flex>>, left: Rows<Flex>, right: &impl Panels) -> Rows<Flex> {
    let shape = [left.dims()[0], right.shape()[1]];
    let mut sum = Host::new(sum.unwrap_or_else(|| rows(vec![0.0; shape[0] * shape[1]], shape[1])));
    gemm::accumulate(sum.values_mut(), strided(&left.into_primitive().tensor()), right);
    sum.into_rows()
}

/// Edits `x` in place, one row at a time.
fn edit_rows(x: Rows<Flex>, edit: impl rowwise::Edit) -> Rows<Flex> {
    let [_, width] = x.dims();
    let mut x = Host::new(x);
    rowwise::apply(x.values_mut(), width, edit);
    x.into_rows()
}

fn with_attention<T>(
    inputs: Qkv<Flex>,
    mask: &Mask<Flex>,
    head_dim: usize,
    run: impl Fn(Attention) -> T,
) -> T {
    let (heads, kv_heads) = (inputs.queries.dims()[1] / head_dim, inputs.keys.dims()[1] / head_dim);
    let [queries, keys, values] = [inputs.queries, inputs.keys, inputs.values].map(Host::new);
    run(Attention {
        queries: queries.values(),
        keys: keys.values(),
        values: values.values(),
        tiles: &tiles::plan(mask.visible(), heads / kv_heads),
        heads,
        kv_heads,
        head_dim,
    })
}

impl Kernels for Flex {
    type Matrix = Packed;

    fn run<T: Send>(work: impl FnOnce() -> T + Send) -> T {
        threads::inside(work)
    }

    fn matrix(weights: Weights, _: &FlexDevice) -> Packed {
        Packed::new(weights)
    }

    fn part(matrix: &Packed, outputs: Range<usize>) -> Packed {
        matrix.part(outputs)
    }

    fn embed(matrix: &Packed, ids: &[u32]) -> Rows<Self> {
        rows(ids.iter().flat_map(|&id| matrix.row(id as usize)).collect(), matrix.inputs())
    }

    fn project(x: Rows<Self>, matrix: &Packed) -> Rows<Self> {
        match x.dims() {
            [1, _] => rows(matrix.project_one(Host::new(x).values()), matrix.shape()[1]),
            _ => multiply(None, x, matrix),
        }
    }

    fn project_backward(sum: Option<Rows<Self>>, grad: Rows<Self>, matrix: &Packed) -> Rows<Self> {
        multiply(sum, grad, &Untransposed(matrix))
    }

    fn product(sum: Option<Rows<Self>>, left: Rows<Self>, right: Rows<Self>) -> Rows<Self> {
        multiply(sum, left, &strided(&right.into_primitive().tensor()))
    }

    fn rms_norm(x: Rows<Self>, gain: Tensor<Self, 1>, epsilon: f32) -> Rows<Self> {
        edit_rows(x, rowwise::RmsNorm { gain: Host::new(gain).values(), epsilon })
    }

    fn rms_norm_backward(grad: Rows<Self>, x: Rows<Self>, gain: Tensor<Self, 1>, epsilon: f32) -> Rows<Self> {
        let (x, gain) = (Host::new(x), Host::new(gain));
        let norm = rowwise::RmsNorm { gain: gain.values(), epsilon };
        edit_rows(grad, rowwise::RmsNormBackward { norm, x: x.values() })
    }

    fn rope(x: Rows<Self>, rotation: &Rotation<Self>) -> Rows<Self> {
        let (cos, sin) = (Host::new(rotation.cos.clone()), Host::new(rotation.sin.clone()));
        edit_rows(x, rowwise::Rope { cos: cos.values(), sin: sin.values(), half: rotation.cos.dims()[1] })
    }

    fn swiglu(gate: Rows<Self>, up: Rows<Self>) -> Rows<Self> {
        edit_rows(up, rowwise::TimesSilu { gate: Host::new(gate).values() })
    }

    fn swiglu_backward(grad: Rows<Self>, gate: Rows<Self>, up: Rows<Self>) -> [Rows<Self>; 2] {
        let (incoming, gate) = (Host::new(grad.clone()), Host::new(gate));
        let gate_grad =
            edit_rows(up, rowwise::TimesSiluSlope { gate: gate.values(), grad: incoming.values() });
        drop(incoming);
        [gate_grad, edit_rows(grad, rowwise::TimesSilu { gate: gate.values() })]
    }

    fn attend(inputs: Qkv<Self>, mask: &Mask<Self>, head_dim: usize) -> Rows<Self> {
        with_attention(inputs, mask, head_dim, |attention| {
            rows(attention.forward(), attention.heads * head_dim)
        })
    }

    fn attend_backward(grad: Rows<Self>, inputs: Qkv<Self>, mask: &Mask<Self>, head_dim: usize) -> Qkv<Self> {
        let grad = Host::new(grad);
        with_attention(inputs, mask, head_dim, |attention| {
            let [queries, keys, values] = attention.backward(grad.values());
            let (width, kv_width) = (attention.heads * head_dim, attention.kv_heads * head_dim);
            Qkv { queries: rows(queries, width), keys: rows(keys, kv_width), values: rows(values, kv_width) }
        })
    }

    // Flex's own copies the whole tensor.
    fn write_rows(stored: Rows<Self>, start: usize, new: Rows<Self>) -> Rows<Self> {
        let (start, mut stored, new) = (start * new.dims()[1], Host::new(stored), Host::new(new));
        stored.values_mut()[start..][..new.values().len()].copy_from_slice(new.values());
        stored.into_rows()
    }

    fn probabilities(logits: Rows<Self>) -> [Rows<Self>; 2] {
        let log_sums = vec![OnceLock::new(); logits.dims()[0]];
        let probabilities = edit_rows(logits, rowwise::Softmax { log_sums: &log_sums });
        [probabilities, rows(log_sums.into_iter().filter_map(OnceLock::into_inner).collect(), 1)]
    }

    fn sums_of_squares(x: Tensor<Self, 1>) -> Tensor<Self, 1> {
        let x = Host::new(x);
        let mut sums = Vec::new();
        let (values, found) = (x.values(), &mut sums);
        with_simd!(<> |simd, values: &'a [f32], found: &'a mut Vec<f32>| {
            for part in values.chunks(4096) {
                found.push(dot(simd, part, part));
            }
        });
        rows(sums, 1).flatten(0, 1)
    }

    fn dropout(x: Rows<Self>, dropout: Dropout<'_>) -> Rows<Self> {
        edit_rows(x, dropout)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use pulp::Arch;

    use super::*;
    use crate::{Precision, check};

    /// Stands in for the CPU's best instruction set.
    pub static ARCH: Mutex<Option<Arch>> = Mutex::new(None);

    #[test]
    fn every_instruction_set_matches_the_reference_whatever_the_batch() {
        let mut sets = vec![Arch::Scalar, Arch::new()];
        #[cfg(target_arch = "x86_64")]
        sets.extend(pulp::x86::V3::try_new().map(Arch::V3));
        for arch in sets {
            *ARCH.lock().unwrap() = Some(arch);
            for (operation, error) in check::against_reference::<Flex>(&FlexDevice, 40, false) {
                assert!(error < 1e-5, "{operation} is off by {error} with {arch:?}");
            }
            for precision in [Precision::F32, Precision::BF16, Precision::Nf4] {
                let mut random = check::Random::new(1);
                let matrix = Flex::matrix(random.weights([70, 613], precision), &FlexDevice);
                let x = Rows::<Flex>::from_data(random.values([11, 613]), &FlexDevice);
                let together = Flex::project(x.clone(), &matrix).narrow(0, 9, 1);
                assert_eq!(Flex::project(x.narrow(0, 9, 1), &matrix).into_data(), together.into_data());
            }
        }
    }

    #[test]
    fn dropout_drops_its_share_and_keeps_the_mean() {
        let keys: Vec<u32> = (0..200).collect();
        let kept =
            Flex::dropout(Tensor::ones([200, 500], &FlexDevice), Dropout { rate: 0.2, keys: &keys, salt: 0 });
        let kept: Vec<f32> = kept.into_data().into_vec().unwrap();
        let dropped = kept.iter().filter(|&&value| value == 0.0).count();
        assert!((19_500..20_500).contains(&dropped), "{dropped} of 100,000 were dropped");
        assert!(kept.iter().all(|&value| value == 0.0 || value == 1.25));
        assert_ne!(kept[..500], kept[500..1000]);
    }
}
