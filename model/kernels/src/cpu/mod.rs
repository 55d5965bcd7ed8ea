//! The SIMD forms, for Burn's Flex backend: threaded natively, one thread of simd128 in wasm.

mod attention;
mod bf16;
mod code_book;
mod frozen;
mod gemm;
mod int8;
mod lora;
mod output;
mod packed;
mod rowwise;
mod simd;
#[cfg(test)]
mod tests;

mod tiles;
mod transpose;
mod trial;

use std::{array, ops::Range, sync::OnceLock};

use burn::tensor::{Tensor, TensorData, TensorPrimitive};
use burn_flex::{Flex, FlexDevice, FlexTensor};

use self::{
    attention::Attention,
    frozen::{Input, Matrix, Method},
    gemm::Strided,
    lora::Lora,
    output::by_blocks,
    packed::Packed,
    simd::{dot, with_simd},
};
use crate::{
    Arithmetic, Heads, Kernels, Linear, LoraPair, Mask, Path, Precision, Qkv, Rotation, Rows, Weights,
    threads, with_room_for,
};

pub use self::simd::exponentials_sum;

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

/// Edits `x` in place, one row at a time.
fn edit_rows(x: Rows<Flex>, edit: impl rowwise::Edit) -> Rows<Flex> {
    let [_, width] = x.dims();
    let mut x = Host::new(x);
    rowwise::apply(x.values_mut(), width, edit);
    x.into_rows()
}

fn with_attention<T>(
    inputs: Qkv<Rows<Flex>>,
    plan: &tiles::MemoryPlan,
    arithmetic: Arithmetic,
    run: impl Fn(Attention) -> T,
) -> T {
    let [queries, keys, values] = [inputs.queries, inputs.keys, inputs.values].map(Host::new);
    run(Attention {
        queries: queries.values(),
        keys: keys.values(),
        values: values.values(),
        tiles: &plan.tiles,
        heads: plan.heads,
        bf16: Method::of(arithmetic, Precision::F32).bf16(),
    })
}

impl Kernels for Flex {
    /// Each product rounds its own operands, so the residual stream loses nothing.
    type Activations = Rows<Self>;
    type Matrix = Matrix;
    type Lora = Lora;
    type AttentionPlan = tiles::MemoryPlan;

    fn run<T: Send>(work: impl FnOnce() -> T + Send) -> T {
        threads::inside(work)
    }

    fn path(allowed: Arithmetic, precision: Precision) -> Path {
        Method::of(allowed, precision).path()
    }

    fn activations(rows: Rows<Self>) -> Rows<Self> {
        rows
    }

    fn rows(x: Rows<Self>) -> Rows<Self> {
        x
    }

    fn matrix(weights: Weights, _: &FlexDevice) -> Matrix {
        Matrix::new(Packed::new(weights))
    }

    fn part(matrix: &Matrix, outputs: Range<usize>) -> Matrix {
        matrix.part(outputs)
    }

    fn lora(LoraPair { a, b }: LoraPair<Self>, scale: f32) -> Lora {
        let rank = a.dims()[0];
        let [a, b_transposed] = [a, b.transpose()].map(|matrix| Host::new(matrix).values().to_vec());
        Lora { a, b_transposed, rank, scale }
    }

    fn attention_plan(mask: &Mask, heads: Heads, _: &FlexDevice) -> tiles::MemoryPlan {
        tiles::plan(mask, heads)
    }

    fn embed(matrix: &Matrix, ids: &[u32]) -> Rows<Self> {
        rows(ids.iter().flat_map(|&id| matrix.stored.row(id as usize)).collect(), matrix.stored.inputs())
    }

    fn project<const N: usize>(
        x: &Rows<Self>,
        layers: [Linear<'_, Self>; N],
        arithmetic: Arithmetic,
    ) -> [Rows<Self>; N] {
        let ([tokens, width], x) = (x.dims(), Host::new(x.clone()));
        let (input, widths) =
            (Input::new(x.values(), width), layers.each_ref().map(|layer| layer.matrix.outputs()));
        let products = layers.each_ref().map(|layer| layer.matrix.forward(&input, arithmetic));
        let loras = layers
            .each_ref()
            .map(|layer| layer.lora.map(|lora| (lora, lora.low_rank(x.values(), layer.dropout))));
        let outputs = by_blocks([tokens, products[0].block_rows()], widths, width, |layer, block| {
            products[layer].add_to(block);
            if let Some((lora, low_rank)) = &loras[layer] {
                lora.add_output(block, low_rank);
            }
        });
        outputs.map(|values| {
            let width = values.len() / tokens;
            rows(values, width)
        })
    }

    fn project_backward<const N: usize>(
        grads: [Rows<Self>; N],
        x: &Rows<Self>,
        layers: [Linear<'_, Self>; N],
        arithmetic: Arithmetic,
    ) -> (Rows<Self>, [Option<LoraPair<Self>>; N]) {
        let ([tokens, width], x, grads) = (x.dims(), Host::new(x.clone()), grads.map(Host::new));
        let widths = layers.each_ref().map(|layer| layer.matrix.outputs());
        let inputs: [_; N] = array::from_fn(|at| Input::new(grads[at].values(), widths[at]));
        let products: [_; N] = array::from_fn(|at| layers[at].matrix.backward(&inputs[at], arithmetic));
        let loras: [_; N] = array::from_fn(|at| {
            let Linear { lora, dropout, .. } = layers[at];
            lora.map(|lora| (lora, dropout, lora.backward(grads[at].values(), x.values(), dropout)))
        });
        let [sum] =
            by_blocks([tokens, products[0].block_rows()], [width], widths.iter().sum(), |_, block| {
                products.iter().for_each(|product| product.add_to(block));
                for (lora, dropout, gradients) in loras.iter().flatten() {
                    lora.add_input_grad(block, &gradients.low_rank, *dropout);
                }
            });
        let pair = |(lora, _, gradients): (&Lora, _, lora::Gradients)| {
            let outputs = gradients.b_transposed.len() / lora.rank;
            LoraPair { a: rows(gradients.a, width), b: rows(gradients.b_transposed, outputs).transpose() }
        };
        (rows(sum, width), loras.map(|lora| lora.map(pair)))
    }

    fn logits(states: Rows<Self>, matrix: &Matrix, arithmetic: Arithmetic) -> Rows<Self> {
        let [logits] = Self::project(&states, [Linear::frozen(matrix)], arithmetic);
        logits
    }

    fn logits_backward(grad: Rows<Self>, matrix: &Matrix, arithmetic: Arithmetic) -> Rows<Self> {
        let ([tokens, outputs], grad, width) = (grad.dims(), Host::new(grad), matrix.stored.inputs());
        let input = Input::new(grad.values(), outputs);
        let product = matrix.backward(&input, arithmetic);
        let [states] =
            by_blocks([tokens, product.block_rows()], [width], outputs, |_, block| product.add_to(block));
        rows(states, width)
    }

    fn product(left: Rows<Self>, right: Rows<Self>) -> Rows<Self> {
        let [left, right] = [left, right].map(|matrix| matrix.into_primitive().tensor());
        let (left, right) = (strided(&left), strided(&right));
        let ([tokens, depth], width) = (left.shape, right.shape[1]);
        let [product] = by_blocks([tokens, gemm::BLOCK_ROWS], [width], depth, |_, block| {
            gemm::add_product(block, left, &right)
        });
        rows(product, width)
    }

    fn add(x: Rows<Self>, other: &Rows<Self>) -> Rows<Self> {
        edit_rows(x, rowwise::Add { other: Host::new(other.clone()).values() })
    }

    fn rms_norm(x: Rows<Self>, norm_weight: Tensor<Self, 1>, epsilon: f32) -> Rows<Self> {
        edit_rows(x, rowwise::RmsNorm { norm_weight: Host::new(norm_weight).values(), epsilon })
    }

    fn rms_norm_backward(
        grad: Rows<Self>,
        x: Rows<Self>,
        norm_weight: Tensor<Self, 1>,
        epsilon: f32,
    ) -> Rows<Self> {
        let (x, norm_weight) = (Host::new(x), Host::new(norm_weight));
        let norm = rowwise::RmsNorm { norm_weight: norm_weight.values(), epsilon };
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

    fn attend(inputs: Qkv<Rows<Self>>, plan: &tiles::MemoryPlan, arithmetic: Arithmetic) -> Rows<Self> {
        let width = inputs.queries.dims()[1];
        with_attention(inputs, plan, arithmetic, |attention| rows(attention.forward(), width))
    }

    fn attend_backward(
        grad: Rows<Self>,
        inputs: Qkv<Rows<Self>>,
        plan: &tiles::MemoryPlan,
        arithmetic: Arithmetic,
    ) -> Qkv<Rows<Self>> {
        let (width, kv_width, grad) = (inputs.queries.dims()[1], inputs.keys.dims()[1], Host::new(grad));
        with_attention(inputs, plan, arithmetic, |attention| {
            let [queries, keys, values] = attention.backward(grad.values());
            Qkv { queries: rows(queries, width), keys: rows(keys, kv_width), values: rows(values, kv_width) }
        })
    }

    // Flex's own `slice_assign` copies the whole tensor.
    fn write_rows(stored: Option<Rows<Self>>, start: usize, new: Rows<Self>, spare: usize) -> Rows<Self> {
        let mut stored = Host::new(with_room_for(stored, start, &new, spare));
        let (start, new) = (start * new.dims()[1], Host::new(new));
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
}
