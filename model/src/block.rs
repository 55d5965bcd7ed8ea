//! One transformer block, forward and backward.

use burn::tensor::Tensor;
use kernels::{Dropout, Kernels, Mask, Qkv, Rotation, Rows};

use crate::{Config, cache::BlockCache, lora::Lora};

/// The block's linear layers, in the order of every array of seven.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Projection {
    Query,
    Key,
    Value,
    Output,
    Gate,
    Up,
    Down,
}

use Projection::{Down, Gate, Key, Output, Query, Up, Value};

impl Projection {
    pub const ALL: [Self; 7] = [Query, Key, Value, Output, Gate, Up, Down];

    /// The checkpoint's names for the module that holds it, and for itself.
    pub fn names(self) -> [&'static str; 2] {
        match self {
            Query => ["self_attn", "q_proj"],
            Key => ["self_attn", "k_proj"],
            Value => ["self_attn", "v_proj"],
            Output => ["self_attn", "o_proj"],
            Gate => ["mlp", "gate_proj"],
            Up => ["mlp", "up_proj"],
            Down => ["mlp", "down_proj"],
        }
    }

    pub fn path(self, layer: usize) -> String {
        format!("model.layers.{layer}.{}", self.names().join("."))
    }

    /// `[outputs, inputs]`
    pub fn shape(self, config: &Config) -> [usize; 2] {
        match self {
            Query => [config.heads * config.head_dim, config.hidden],
            Key | Value => [config.kv_heads * config.head_dim, config.hidden],
            Output => [config.hidden, config.heads * config.head_dim],
            Gate | Up => [config.intermediate, config.hidden],
            Down => [config.hidden, config.intermediate],
        }
    }
}

pub(crate) struct Block<B: Kernels> {
    /// `input_layernorm`, `[hidden]`
    pub attention_norm: Tensor<B, 1>,
    /// Qwen3's `self_attn.q_norm` and `self_attn.k_norm`, `[head_dim]`
    pub head_norms: Option<[Tensor<B, 1>; 2]>,
    /// `post_attention_layernorm`, `[hidden]`
    pub mlp_norm: Tensor<B, 1>,
    pub matrices: Vec<B::Matrix>,
}

/// A block with everything that one pass over some tokens needs.
pub(crate) struct BlockPass<'a, B: Kernels> {
    pub block: &'a Block<B>,
    pub config: &'a Config,
    pub rotation: &'a Rotation<B>,
    pub mask: &'a Mask<B>,
    pub loras: Option<&'a [Lora<B>]>,
    pub dropout: Option<Dropout<'a>>,
}

/// What the backward pass needs from the forward one.
pub(crate) struct Activations<B: Kernels> {
    input: Rows<B>,
    attention_input: Rows<B>,
    /// Queries and keys before their head norms.
    unnormed: Option<[Rows<B>; 2]>,
    qkv: Qkv<B>,
    attended: Rows<B>,
    middle: Rows<B>,
    mlp_input: Rows<B>,
    gate: Rows<B>,
    up: Rows<B>,
    activated: Rows<B>,
}

impl<B: Kernels> BlockPass<'_, B> {
    /// `cache` comes with the slot of the first token.
    pub fn forward(
        &self,
        input: Rows<B>,
        cache: Option<(&mut BlockCache<B>, usize)>,
    ) -> (Rows<B>, Activations<B>) {
        let attention_input = self.norm(input.clone(), &self.block.attention_norm);
        let [mut queries, mut keys, mut values] =
            [Query, Key, Value].map(|which| self.linear(which, &attention_input));
        let mut unnormed = None;
        if let Some([query_norm, key_norm]) = &self.block.head_norms {
            unnormed = Some([queries.clone(), keys.clone()]);
            (queries, keys) = (self.norm(queries, query_norm), self.norm(keys, key_norm));
        }
        (queries, keys) = (B::rope(queries, self.rotation), B::rope(keys, self.rotation));
        if let Some((cache, start)) = cache {
            [keys, values] = cache.append(start, [keys, values]);
        }
        let qkv = Qkv { queries, keys, values };
        let attended = B::attend(qkv.clone(), self.mask, self.config.head_dim);
        let middle = self.linear(Output, &attended) + input.clone();

        let mlp_input = self.norm(middle.clone(), &self.block.mlp_norm);
        let [gate, up] = [Gate, Up].map(|which| self.linear(which, &mlp_input));
        let activated = B::swiglu(gate.clone(), up.clone());
        let output = self.linear(Down, &activated) + middle.clone();
        let saved = Activations {
            input,
            attention_input,
            unnormed,
            qkv,
            attended,
            middle,
            mlp_input,
            gate,
            up,
            activated,
        };
        (output, saved)
    }

    /// From the output's gradient, those of the input and of the block's LoRA pairs.
    pub fn backward(&self, grad: Rows<B>, saved: Activations<B>) -> (Rows<B>, Vec<Lora<B>>) {
        let mut lora_grads = Vec::new();
        let mut through = |which: Projection, sum: Option<Rows<B>>, grad: Rows<B>, input: &Rows<B>| {
            let sum = B::project_backward(sum, grad.clone(), &self.block.matrices[which as usize]);
            let Some(loras) = self.loras else { return sum };
            let (sum, lora_grad) =
                loras[which as usize].backward(sum, grad, input.clone(), self.dropout_of(which));
            lora_grads.push(lora_grad);
            sum
        };

        let activated = through(Down, None, grad.clone(), &saved.activated);
        let [gate, up] = B::swiglu_backward(activated, saved.gate, saved.up);
        let mlp_input = through(Up, None, up, &saved.mlp_input);
        let mlp_input = through(Gate, Some(mlp_input), gate, &saved.mlp_input);
        let middle = self.norm_backward(mlp_input, saved.middle, &self.block.mlp_norm) + grad;

        let attended = through(Output, None, middle.clone(), &saved.attended);
        let qkv = B::attend_backward(attended, saved.qkv, self.mask, self.config.head_dim);
        let back = self.rotation.inverse();
        let (mut queries, mut keys) = (B::rope(qkv.queries, &back), B::rope(qkv.keys, &back));
        if let (Some([query_norm, key_norm]), Some([raw_queries, raw_keys])) =
            (&self.block.head_norms, saved.unnormed)
        {
            queries = self.norm_backward(queries, raw_queries, query_norm);
            keys = self.norm_backward(keys, raw_keys, key_norm);
        }
        let attention_input = through(Value, None, qkv.values, &saved.attention_input);
        let attention_input = through(Key, Some(attention_input), keys, &saved.attention_input);
        let attention_input = through(Query, Some(attention_input), queries, &saved.attention_input);
        let input = self.norm_backward(attention_input, saved.input, &self.block.attention_norm) + middle;

        lora_grads.reverse();
        (input, lora_grads)
    }

    fn linear(&self, which: Projection, input: &Rows<B>) -> Rows<B> {
        let base = B::project(input.clone(), &self.block.matrices[which as usize]);
        match self.loras {
            Some(loras) => loras[which as usize].forward(base, input.clone(), self.dropout_of(which)),
            None => base,
        }
    }

    fn dropout_of(&self, which: Projection) -> Option<Dropout<'_>> {
        self.dropout.map(|dropout| Dropout { salt: kernels::mix(dropout.salt, which as u32), ..dropout })
    }

    fn norm(&self, x: Rows<B>, gain: &Tensor<B, 1>) -> Rows<B> {
        B::rms_norm(x, gain.clone(), self.config.epsilon)
    }

    fn norm_backward(&self, grad: Rows<B>, x: Rows<B>, gain: &Tensor<B, 1>) -> Rows<B> {
        B::rms_norm_backward(grad, x, gain.clone(), self.config.epsilon)
    }
}
