//! An estimate of the memory that a run takes on each device, and a way to train that fits.

use model::{
    AdapterShape, BATCH_TOKENS, Compute, Config, Precision, Quantisation, TOKENS_PER_PASS, VOCABULARY_CHUNK,
    tensor_specs,
};

use crate::{Device, Operands};

const F32: u64 = 4;
/// The program, the tokenizer and the questions, or a GPU's context.
const FIXED_BYTES: u64 = 400 << 20;
/// Copies of the trainable weights: master, two moments, gradients and AdamW's temporaries.
const ADAPTER_COPIES: u64 = 12;

/// How a step is carried out. It changes memory and time, and not the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryPlan {
    /// The most tokens in one pass, unless a single pair has more.
    pub micro_batch_tokens: usize,
    /// Keep only each block's input, and run the block again in the backward pass.
    pub recompute: bool,
    /// Keep the frozen matrices as bf16 training multiplies them, and do not convert them at each use.
    pub keep_weights: bool,
}

pub struct MemoryEstimate<'a> {
    pub config: &'a Config,
    pub quantisation: Quantisation,
    pub rank: usize,
    pub device: Device,
    pub compute: Compute,
}

impl MemoryEstimate<'_> {
    pub fn weights(&self) -> u64 {
        let bytes = |wanted: model::TensorSpec| {
            let [rows, width] = wanted.matrix_shape();
            rows as u64 * wanted.precision.unwrap_or(self.config.precision).bytes(width) as u64
        };
        tensor_specs(self.config, self.quantisation).into_iter().map(bytes).sum()
    }

    /// What [`MemoryPlan::keep_weights`] adds: each matrix's transpose in bf16, and itself if it is held otherwise.
    fn kept_weights(&self) -> u64 {
        let training = crate::paths(self.device, self.compute, Precision::Nf4).training;
        if self.device != Device::CPU || training.operands != Operands::Bf16 {
            return 0;
        }
        let bytes = |wanted: model::TensorSpec| {
            let copies =
                if wanted.precision.unwrap_or(self.config.precision) == Precision::BF16 { 1 } else { 2 };
            copies * wanted.bytes(Precision::BF16) as u64
        };
        tensor_specs(self.config, self.quantisation).into_iter().map(bytes).sum()
    }

    /// What one block's backward pass needs for one token.
    fn block_activations(&self) -> u64 {
        let Config { hidden, intermediate, heads, kv_heads, head_dim, head_norms, .. } = *self.config;
        let attention = head_dim * if head_norms { 3 * (heads + kv_heads) } else { 2 * (heads + kv_heads) };
        F32 * (if self.config.output_norms { 6 } else { 4 } * hidden + attention + 3 * intermediate) as u64
    }

    /// The temporaries of a block. A GPU also has `scores` copies of the attention scores, and a dequantised matrix.
    fn working(&self, tokens: u64, slots: u64, scores: u64) -> u64 {
        let Config { hidden, intermediate, heads, .. } = *self.config;
        let dequantised = hidden * intermediate.max(VOCABULARY_CHUNK);
        let on_gpu = F32 * (scores * heads as u64 * tokens * slots + dequantised as u64);
        2 * tokens * self.block_activations() + if self.device == Device::CPU { 0 } else { on_gpu }
    }

    fn total(&self, changing: u64) -> u64 {
        // Allocators keep pages that they are not using.
        FIXED_BYTES + self.weights() + changing.saturating_add(changing / 4)
    }

    /// With pairs of up to `longest` tokens.
    pub fn training(&self, plan: MemoryPlan, longest: usize) -> u64 {
        let (config, tokens) = (self.config, plan.micro_batch_tokens.max(longest) as u64);
        let kept = if plan.recompute { F32 * config.hidden as u64 } else { self.block_activations() };
        let adapter = F32 * ADAPTER_COPIES * AdapterShape::new(config, self.rank, 1.0).parameters() as u64;
        // A tile of queries sees little more than the pairs at its two ends.
        let slots = tokens.min(2 * longest as u64);
        self.total(adapter + config.layers as u64 * tokens * kept + self.working(tokens, slots, 3))
            + if plan.keep_weights { self.kept_weights() } else { 0 }
    }

    /// For labelling and evaluation, with prompts of up to `longest` tokens.
    pub fn generation(&self, longest: usize) -> u64 {
        let (config, slots) = (self.config, (BATCH_TOKENS + longest) as u64);
        let cache = 2 * F32 * slots * (config.layers * config.kv_heads * config.head_dim) as u64;
        self.total(cache + self.working(TOKENS_PER_PASS as u64, slots, 2))
    }

    /// The fastest plan within `wanted` that fits in `available` bytes. It gives up the kept weights
    /// first and then takes smaller passes, since recomputing costs a third more. `Err` is the least that any plan needs.
    pub fn plan(&self, wanted: MemoryPlan, longest: usize, available: u64) -> Result<MemoryPlan, u64> {
        // They stay for the evaluation that follows.
        if self.training(wanted, longest).max(self.generation(longest) + self.kept_weights()) <= available {
            return Ok(wanted);
        }
        let halved = |&tokens: &usize| (tokens > longest).then_some(longest.max(tokens / 2));
        let plans = [wanted.recompute, true].into_iter().flat_map(|recompute| {
            std::iter::successors(Some(wanted.micro_batch_tokens), halved).map(move |micro_batch_tokens| {
                MemoryPlan { micro_batch_tokens, recompute, keep_weights: false }
            })
        });
        let mut least = u64::MAX;
        for plan in plans {
            least = self.training(plan, longest);
            if least <= available {
                return Ok(plan);
            }
        }
        Err(least)
    }
}
