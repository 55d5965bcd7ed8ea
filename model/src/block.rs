//! One transformer block, forward and backward.

use std::collections::HashMap;

use burn::tensor::Tensor;
use kernels::{Arithmetic, Dropout, Kernels, Linear, LoraPair, Qkv, Rotation};

use crate::{Config, cache::BlockCache};

/// The block's linear layers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    pub matrices: HashMap<Projection, B::Matrix>,
}

/// A block with everything that one pass over some tokens needs.
pub(crate) struct BlockPass<'a, B: Kernels> {
    pub block: &'a Block<B>,
    pub config: &'a Config,
    pub rotation: &'a Rotation<B>,
    pub attention: &'a B::AttentionPlan,
    pub arithmetic: Arithmetic,
    pub loras: Option<&'a HashMap<Projection, B::Lora>>,
    pub dropout: Option<Dropout<'a>>,
}

pub(crate) type LoraGradients<B> = HashMap<Projection, LoraPair<B>>;

/// What the backward pass needs from the forward one.
pub(crate) struct Saved<B: Kernels> {
    input: B::Activations,
    attention_input: B::Activations,
    /// Queries and keys before their head norms.
    unnormed: Option<[B::Activations; 2]>,
    qkv: Qkv<B::Activations>,
    attended: B::Activations,
    middle: B::Activations,
    mlp_input: B::Activations,
    gate: B::Activations,
    up: B::Activations,
    activated: B::Activations,
}

impl<B: Kernels> BlockPass<'_, B> {
    /// `cache` comes with the slot of the first token.
    pub fn forward(
        &self,
        input: B::Activations,
        cache: Option<(&mut BlockCache<B>, usize)>,
    ) -> (B::Activations, Saved<B>) {
        let attention_input = self.norm(input.clone(), &self.block.attention_norm);
        let [mut queries, mut keys, mut values] = self.project([Query, Key, Value], &attention_input);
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
        let attended = B::attend(qkv.clone(), self.attention, self.arithmetic);
        let [update] = self.project([Output], &attended);
        let middle = B::add(update, &input);

        let mlp_input = self.norm(middle.clone(), &self.block.mlp_norm);
        let [gate, up] = self.project([Gate, Up], &mlp_input);
        let activated = B::swiglu(gate.clone(), up.clone());
        let [update] = self.project([Down], &activated);
        let output = B::add(update, &middle);
        let saved =
            Saved { input, attention_input, unnormed, qkv, attended, middle, mlp_input, gate, up, activated };
        (output, saved)
    }

    /// From the output's gradient, those of the input and of the block's LoRA pairs.
    pub fn backward(&self, grad: B::Activations, saved: Saved<B>) -> (B::Activations, LoraGradients<B>) {
        let mut loras = LoraGradients::new();
        let activated = self.project_backward([Down], [grad.clone()], &saved.activated, &mut loras);
        let gate_and_up = B::swiglu_backward(activated, saved.gate, saved.up);
        let mlp_input = self.project_backward([Gate, Up], gate_and_up, &saved.mlp_input, &mut loras);
        let middle = B::add(self.norm_backward(mlp_input, saved.middle, &self.block.mlp_norm), &grad);

        let attended = self.project_backward([Output], [middle.clone()], &saved.attended, &mut loras);
        let qkv = B::attend_backward(attended, saved.qkv, self.attention, self.arithmetic);
        let back = self.rotation.inverse();
        let (mut queries, mut keys) = (B::rope(qkv.queries, &back), B::rope(qkv.keys, &back));
        if let (Some([query_norm, key_norm]), Some([raw_queries, raw_keys])) =
            (&self.block.head_norms, saved.unnormed)
        {
            queries = self.norm_backward(queries, raw_queries, query_norm);
            keys = self.norm_backward(keys, raw_keys, key_norm);
        }
        let grads = [queries, keys, qkv.values];
        let attention_input =
            self.project_backward([Query, Key, Value], grads, &saved.attention_input, &mut loras);
        (B::add(self.norm_backward(attention_input, saved.input, &self.block.attention_norm), &middle), loras)
    }

    fn project<const N: usize>(&self, which: [Projection; N], x: &B::Activations) -> [B::Activations; N] {
        B::project(x, which.map(|which| self.linear(which)), self.arithmetic)
    }

    fn project_backward<const N: usize>(
        &self,
        which: [Projection; N],
        grads: [B::Activations; N],
        x: &B::Activations,
        loras: &mut LoraGradients<B>,
    ) -> B::Activations {
        let (grad, pairs) =
            B::project_backward(grads, x, which.map(|which| self.linear(which)), self.arithmetic);
        loras.extend(which.into_iter().zip(pairs).filter_map(|(which, pair)| Some((which, pair?))));
        grad
    }

    fn linear(&self, which: Projection) -> Linear<'_, B> {
        Linear {
            matrix: &self.block.matrices[&which],
            lora: self.loras.map(|loras| &loras[&which]),
            dropout: (self.dropout)
                .map(|dropout| Dropout { salt: kernels::mix(dropout.salt, which as u32), ..dropout }),
        }
    }

    fn norm(&self, x: B::Activations, norm_weight: &Tensor<B, 1>) -> B::Activations {
        B::rms_norm(x, norm_weight.clone(), self.config.epsilon)
    }

    fn norm_backward(
        &self,
        grad: B::Activations,
        x: B::Activations,
        norm_weight: &Tensor<B, 1>,
    ) -> B::Activations {
        B::rms_norm_backward(grad, x, norm_weight.clone(), self.config.epsilon)
    }
}
