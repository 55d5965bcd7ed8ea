//! One transformer block, forward and backward.

use std::collections::HashMap;

use burn::tensor::Tensor;
use kernels::{Arithmetic, Dropout, Kernels, Linear, LoraPair, Qkv};

use crate::{
    Config,
    cache::BlockCache,
    positions::Positions,
    projection::Projection::{self, Down, Gate, GateUp, Key, Output, Query, QueryKeyValue, Up, Value},
};

pub(crate) struct Block<B: Kernels> {
    /// `input_layernorm`, `[hidden]`
    pub attention_norm: Tensor<B, 1>,
    /// `self_attn.q_norm` and `self_attn.k_norm`, `[head_dim]`
    pub head_norms: Option<[Tensor<B, 1>; 2]>,
    /// `post_attention_layernorm`, or beside `output_norms` `pre_feedforward_layernorm`, `[hidden]`
    pub mlp_norm: Tensor<B, 1>,
    /// `post_attention_layernorm` and `post_feedforward_layernorm`, `[hidden]`
    pub output_norms: [Option<Tensor<B, 1>>; 2],
    pub matrices: HashMap<Projection, B::Matrix>,
    /// `[outputs]`
    pub biases: HashMap<Projection, Tensor<B, 1>>,
}

/// A block with everything that one pass over some tokens needs.
pub(crate) struct BlockPass<'a, B: Kernels> {
    pub block: &'a Block<B>,
    pub config: &'a Config,
    pub positions: &'a Positions<B>,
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
    /// The outputs of attention and of the MLP, where norms follow them.
    updates: [Option<B::Activations>; 2],
}

impl<B: Kernels> BlockPass<'_, B> {
    /// `cache` comes with the slot of the first token.
    pub fn forward(
        &self,
        input: B::Activations,
        cache: Option<(&mut BlockCache<B>, usize)>,
    ) -> (B::Activations, Saved<B>) {
        let attention_input = self.norm(input.clone(), &self.block.attention_norm);
        let [mut queries, mut keys, mut values] =
            self.project_parts(QueryKeyValue, [Query, Key, Value], &attention_input);
        let mut unnormed = None;
        if let Some([query_norm, key_norm]) = &self.block.head_norms {
            unnormed = Some([queries.clone(), keys.clone()]);
            (queries, keys) = (self.norm(queries, query_norm), self.norm(keys, key_norm));
        }
        [queries, keys] = self.positions.rotate([queries, keys]);
        if let Some((cache, start)) = cache {
            [keys, values] = cache.append(start, [keys, values]);
        }
        let qkv = Qkv { queries, keys, values };
        let attended = B::attend(qkv.clone(), &self.positions.plan, self.arithmetic);
        let [update] = self.project([Output], &attended);
        let mut updates = [None, None];
        let middle = B::add(self.output_norm(0, update, &mut updates), &input);

        let mlp_input = self.norm(middle.clone(), &self.block.mlp_norm);
        let [gate, up] = self.project_parts(GateUp, [Gate, Up], &mlp_input);
        let activated = self.config.activation.forward::<B>(gate.clone(), up.clone());
        let [update] = self.project([Down], &activated);
        let output = B::add(self.output_norm(1, update, &mut updates), &middle);
        let saved = Saved {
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
            updates,
        };
        (output, saved)
    }

    /// From the output's gradient, those of the input and of the block's LoRA pairs.
    pub fn backward(&self, grad: B::Activations, saved: Saved<B>) -> (B::Activations, LoraGradients<B>) {
        let mut loras = LoraGradients::new();
        let update = self.output_norm_backward(1, &grad, &saved.updates);
        let activated = self.project_backward([Down], [update], &saved.activated, &mut loras);
        let gate_and_up = self.config.activation.backward::<B>(activated, saved.gate, saved.up);
        let mlp_input =
            self.project_parts_backward(GateUp, [Gate, Up], gate_and_up, &saved.mlp_input, &mut loras);
        let middle = B::add(self.norm_backward(mlp_input, saved.middle, &self.block.mlp_norm), &grad);

        let update = self.output_norm_backward(0, &middle, &saved.updates);
        let attended = self.project_backward([Output], [update], &saved.attended, &mut loras);
        let qkv = B::attend_backward(attended, saved.qkv, &self.positions.plan, self.arithmetic);
        let [mut queries, mut keys] = self.positions.rotate_backward([qkv.queries, qkv.keys]);
        if let (Some([query_norm, key_norm]), Some([raw_queries, raw_keys])) =
            (&self.block.head_norms, saved.unnormed)
        {
            queries = self.norm_backward(queries, raw_queries, query_norm);
            keys = self.norm_backward(keys, raw_keys, key_norm);
        }
        let grads = [queries, keys, qkv.values];
        let attention_input = self.project_parts_backward(
            QueryKeyValue,
            [Query, Key, Value],
            grads,
            &saved.attention_input,
            &mut loras,
        );
        (B::add(self.norm_backward(attention_input, saved.input, &self.block.attention_norm), &middle), loras)
    }

    /// The layers `parts`, which the checkpoint may have as the one `whole`.
    fn project_parts<const N: usize>(
        &self,
        whole: Projection,
        parts: [Projection; N],
        x: &B::Activations,
    ) -> [B::Activations; N] {
        if !self.config.fused {
            return self.project(parts, x);
        }
        let ([all], mut end) = (self.project([whole], x).map(B::rows), 0);
        parts.map(|part| {
            let [width, _] = part.shape(self.config);
            end += width;
            B::activations(all.clone().narrow(1, end - width, width))
        })
    }

    fn project_parts_backward<const N: usize>(
        &self,
        whole: Projection,
        parts: [Projection; N],
        grads: [B::Activations; N],
        x: &B::Activations,
        loras: &mut LoraGradients<B>,
    ) -> B::Activations {
        if !self.config.fused {
            return self.project_backward(parts, grads, x, loras);
        }
        self.project_backward([whole], [B::activations(Tensor::cat(grads.map(B::rows).into(), 1))], x, loras)
    }

    fn project<const N: usize>(&self, which: [Projection; N], x: &B::Activations) -> [B::Activations; N] {
        let mut biases = which.iter().map(|which| self.block.biases.get(which));
        B::project(x, which.map(|which| self.linear(which)), self.arithmetic).map(|output| {
            match biases.next().flatten() {
                Some(bias) => B::activations(B::rows(output) + bias.clone().unsqueeze()),
                None => output,
            }
        })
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

    fn output_norm(
        &self,
        at: usize,
        update: B::Activations,
        saved: &mut [Option<B::Activations>; 2],
    ) -> B::Activations {
        let Some(norm_weight) = &self.block.output_norms[at] else { return update };
        self.norm(saved[at].insert(update).clone(), norm_weight)
    }

    fn output_norm_backward(
        &self,
        at: usize,
        grad: &B::Activations,
        saved: &[Option<B::Activations>; 2],
    ) -> B::Activations {
        match saved[at].clone().zip(self.block.output_norms[at].as_ref()) {
            Some((update, norm_weight)) => self.norm_backward(grad.clone(), update, norm_weight),
            None => grad.clone(),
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
