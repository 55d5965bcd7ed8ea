//! The decoder: embedding, blocks, final norm and output layer, over a forest of tokens.

use std::{ops::Range, sync::Arc};

use burn::tensor::{Int, Tensor};
use kernels::{Arithmetic, Compute, Dropout, Kernels, Rows, Vocabulary};

use crate::{
    Adapter, Config, Forest, Head,
    block::{Block, BlockPass, Saved},
    cache::BlockCache,
    positions::Positions,
};

/// Tokens in one pass of inference. It bounds the activations, and a GPU's attention scores.
pub const TOKENS_PER_PASS: usize = 480;

pub struct Decoder<B: Kernels> {
    pub(crate) config: Config,
    pub(crate) compute: Compute,
    pub(crate) device: B::Device,
    /// `model.embed_tokens`, `[vocabulary, hidden]`
    pub(crate) embedding: B::Matrix,
    /// `model.layers`
    pub(crate) blocks: Vec<Block<B>>,
    /// `model.norm`, `[hidden]`
    pub(crate) norm: Tensor<B, 1>,
    /// `lm_head`, `[vocabulary, hidden]`. A tied model's is its embedding.
    pub(crate) output: Vocabulary<B>,
}

/// The keys and values of a forest's first slots.
pub(crate) struct Cache<B: Kernels> {
    blocks: Vec<BlockCache<B>>,
    pub slots: usize,
}

/// Dropout on LoRA's inputs. A token's mask is a hash of the seed, its path and the layer.
#[derive(Clone, Copy, Debug)]
pub struct DropoutPlan {
    pub rate: f32,
    pub seed: u32,
}

/// What the blocks need to know about a run of slots.
struct Tokens<B: Kernels> {
    ids: Vec<u32>,
    paths: Vec<u32>,
    /// For each layer. Those that attend alike share one.
    positions: Vec<Arc<Positions<B>>>,
    arithmetic: Arithmetic,
    dropout: Option<DropoutPlan>,
}

/// A forward pass that can be run backward.
pub struct Trace<B: Kernels> {
    tokens: Tokens<B>,
    blocks: Vec<Kept<B>>,
    unnormed: B::Activations,
}

enum Kept<B: Kernels> {
    Activations(Box<Saved<B>>),
    /// The block runs forward again from this.
    Input(B::Activations),
}

/// Passes are of equal length, so that none is left with too few tokens to be efficient.
fn pass_tokens(pending: usize) -> usize {
    pending.div_ceil(pending.div_ceil(TOKENS_PER_PASS))
}

impl<B: Kernels> Decoder<B> {
    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn device(&self) -> &B::Device {
        &self.device
    }

    pub fn compute(&self) -> Compute {
        self.compute
    }

    /// The final state of each slot of a forest that is not empty, `[slots, hidden]`.
    pub fn states(&self, forest: &Forest, adapter: Option<&Adapter<B>>, arithmetic: Arithmetic) -> Rows<B> {
        self.advance(forest, &mut self.cache(forest), adapter, arithmetic)
    }

    /// The backbone's [`Self::states`] in one pass, for a forest that is small enough to train on.
    pub fn reference_states(&self, forest: &Forest, arithmetic: Arithmetic) -> Rows<B> {
        let tokens = self.tokens(forest, 0..forest.len(), arithmetic, None);
        let through = |x, layer| self.pass(layer, &tokens, None).forward(x, None).0;
        self.final_states((0..self.blocks.len()).fold(self.embed(&tokens.ids), through))
    }

    pub fn output(&self) -> &Vocabulary<B> {
        &self.output
    }

    /// Row numbers on the decoder's device.
    pub fn indices(&self, rows: impl IntoIterator<Item = usize>) -> Tensor<B, 1, Int> {
        let rows: Vec<i32> = rows.into_iter().map(|row| row as i32).collect();
        Tensor::from_ints(&rows[..], &self.device)
    }

    pub(crate) fn cache(&self, forest: &Forest) -> Cache<B> {
        let later = forest.len() - pass_tokens(forest.len());
        Cache { blocks: self.blocks.iter().map(|_| BlockCache::new(later)).collect(), slots: 0 }
    }

    /// The final states of the slots that `cache` does not hold yet. There must be some.
    pub(crate) fn advance(
        &self,
        forest: &Forest,
        cache: &mut Cache<B>,
        adapter: Option<&Adapter<B>>,
        arithmetic: Arithmetic,
    ) -> Rows<B> {
        let pass_tokens = pass_tokens(forest.len() - cache.slots);
        let mut states = Vec::new();
        while cache.slots < forest.len() {
            let slots = cache.slots..forest.len().min(cache.slots + pass_tokens);
            let tokens = self.tokens(forest, slots.clone(), arithmetic, None);
            let mut x = self.embed(&tokens.ids);
            for (layer, block_cache) in cache.blocks.iter_mut().enumerate() {
                x = self.pass(layer, &tokens, adapter).forward(x, Some((block_cache, slots.start))).0;
            }
            states.push(self.final_states(x));
            cache.slots = slots.end;
        }
        Tensor::cat(states, 0)
    }

    /// As [`Self::states`], keeping what [`Self::backward`] needs: with `recompute`, only each block's input.
    pub fn trace(
        &self,
        forest: &Forest,
        adapter: &Adapter<B>,
        arithmetic: Arithmetic,
        dropout: DropoutPlan,
        recompute: bool,
    ) -> (Rows<B>, Trace<B>) {
        let tokens =
            self.tokens(forest, 0..forest.len(), arithmetic, Some(dropout).filter(|plan| plan.rate > 0.0));
        let (mut x, mut blocks) = (self.embed(&tokens.ids), Vec::new());
        for layer in 0..self.blocks.len() {
            let (output, saved) = self.pass(layer, &tokens, Some(adapter)).forward(x.clone(), None);
            blocks.push(if recompute { Kept::Input(x) } else { Kept::Activations(Box::new(saved)) });
            x = output;
        }
        (self.final_states(x.clone()), Trace { tokens, blocks, unnormed: x })
    }

    /// The adapter's gradient as one vector, from those of the final states and of the `rag` and `param` heads.
    pub fn backward(
        &self,
        trace: Trace<B>,
        adapter: &Adapter<B>,
        states: Rows<B>,
        heads: [Head<B>; 2],
    ) -> Tensor<B, 1> {
        let mut grad = B::rms_norm_backward(
            B::activations(states),
            trace.unnormed,
            self.norm.clone(),
            self.config.epsilon,
        );
        let mut blocks = Vec::new();
        for (layer, kept) in trace.blocks.into_iter().enumerate().rev() {
            let pass = self.pass(layer, &trace.tokens, Some(adapter));
            let saved = match kept {
                Kept::Activations(saved) => *saved,
                Kept::Input(input) => pass.forward(input, None).1,
            };
            let (input, loras) = pass.backward(grad, saved);
            blocks.push((layer, loras));
            grad = input;
        }
        adapter.flat_gradient(blocks, heads)
    }

    fn embed(&self, ids: &[u32]) -> B::Activations {
        let (rows, scale) = (B::embed(&self.embedding, ids), self.config.embedding_scale);
        B::activations(if scale == 1.0 { rows } else { rows * scale })
    }

    fn final_states(&self, x: B::Activations) -> Rows<B> {
        B::rows(B::rms_norm(x, self.norm.clone(), self.config.epsilon))
    }

    fn tokens(
        &self,
        forest: &Forest,
        slots: Range<usize>,
        arithmetic: Arithmetic,
        dropout: Option<DropoutPlan>,
    ) -> Tokens<B> {
        let (nodes, kinds, mut positions) =
            (&forest.nodes()[slots.clone()], &self.config.attention, Vec::new());
        for (layer, kind) in kinds.iter().enumerate() {
            positions.push(match kinds[..layer].iter().position(|earlier| earlier == kind) {
                Some(earlier) => Arc::clone(&positions[earlier]),
                None => Arc::new(Positions::new(kind, &self.config, forest, slots.clone(), &self.device)),
            });
        }
        Tokens {
            ids: nodes.iter().map(|node| node.token).collect(),
            paths: nodes.iter().map(|node| node.path).collect(),
            positions,
            arithmetic,
            dropout,
        }
    }

    fn pass<'a>(
        &'a self,
        layer: usize,
        tokens: &'a Tokens<B>,
        adapter: Option<&'a Adapter<B>>,
    ) -> BlockPass<'a, B> {
        let salted = |DropoutPlan { rate, seed }| Dropout {
            rate,
            keys: &tokens.paths,
            salt: kernels::mix(seed, layer as u32),
        };
        BlockPass {
            block: &self.blocks[layer],
            config: &self.config,
            positions: &tokens.positions[layer],
            arithmetic: tokens.arithmetic,
            loras: adapter.map(|adapter| &adapter.blocks[layer]),
            dropout: tokens.dropout.map(salted),
        }
    }
}
