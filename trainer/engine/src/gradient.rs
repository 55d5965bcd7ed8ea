//! The shared-prompt pass: one forest of `[prompt][chosen][rejected][closed-book prompt]` for each
//! pair gives both log-probabilities and both heads, and runs backward once.

use std::ops::Range;

use burn::tensor::{IndexingUpdateOp::Add, Int, Tensor};
use kernels::{Arithmetic, Kernels, Rows};
use model::{Adapter, Decoder, DropoutPlan, Error, Forest};
use pollster::block_on;
use shared::objective::{LogProbs, Outputs};

use crate::{MemoryPlan, Pair};

/// Pairs packed into a forest, and the slots at which each is read.
#[derive(Default)]
pub struct Packed {
    forest: Forest,
    prompt_ends: Vec<usize>,
    closed_book_ends: Vec<usize>,
    /// Every answer token, with the slot that predicts it.
    answer_tokens: Vec<(usize, u32)>,
    /// Each pair's chosen and rejected answer, within `answer_tokens`.
    answers: Vec<[Range<usize>; 2]>,
    /// Each pair's tokens from a teacher: their places in `answer_tokens`, and their chances.
    taught: Vec<Vec<(usize, f64)>>,
}

impl Packed {
    /// Without `closed_book`, those prompts take no slots.
    pub fn new<'a>(pairs: impl IntoIterator<Item = &'a Pair>, closed_book: bool) -> Self {
        let mut packed = Self::default();
        for pair in pairs {
            let end = packed.forest.add_prompt(&pair.prompt);
            packed.prompt_ends.push(end);
            let answers = [&pair.chosen, &pair.rejected].map(|answer| packed.add_answer(end, answer));
            packed.add_taught(answers[0].clone(), &pair.teacher_tokens);
            packed.answers.push(answers);
            let closed_book_end = closed_book.then(|| packed.forest.add_prompt(&pair.closed_book_prompt));
            packed.closed_book_ends.push(closed_book_end.unwrap_or(end));
        }
        packed
    }

    fn add_taught(&mut self, chosen: Range<usize>, steps: &[Vec<(u32, f32)>]) {
        let mut taught = Vec::new();
        for (own, step) in chosen.zip(steps) {
            for &(token, chance) in step {
                taught.push((self.answer_tokens.len(), chance.into()));
                self.answer_tokens.push((self.answer_tokens[own].0, token));
            }
        }
        self.taught.push(taught);
    }

    fn add_answer(&mut self, prompt_end: usize, answer: &[u32]) -> Range<usize> {
        // Nothing is predicted from the stop token, so it needs no slot.
        let slots = self.forest.extend(Some(prompt_end), &answer[..answer.len().saturating_sub(1)]);
        let start = self.answer_tokens.len();
        self.answer_tokens.extend([prompt_end].into_iter().chain(slots).zip(answer.iter().copied()));
        start..self.answer_tokens.len()
    }

    pub fn tokens(&self) -> usize {
        self.forest.len()
    }
}

/// The answer tokens' log-probabilities. Theirs are the only positions where logits are computed.
struct Readout<B: Kernels> {
    slots: Tensor<B, 1, Int>,
    by_token: kernels::TokenLogProbs<B>,
}

impl<B: Kernels> Readout<B> {
    fn new(
        decoder: &Decoder<B>,
        packed: &Packed,
        states: Rows<B>,
        backward: bool,
        arithmetic: Arithmetic,
    ) -> Result<Self, Error> {
        let (slots, targets): (Vec<usize>, Vec<u32>) = packed.answer_tokens.iter().copied().unzip();
        let slots = decoder.indices(slots);
        let by_token = block_on(decoder.output().log_probs(
            &states.select(0, slots.clone()),
            &targets,
            backward,
            arithmetic,
        ))?;
        if by_token.values.iter().all(|value| value.is_finite()) {
            Ok(Self { slots, by_token })
        } else {
            Err(Error::NotFinite)
        }
    }

    fn log_probs(&self, packed: &Packed) -> Vec<LogProbs> {
        let sum = |answer: &Range<usize>| self.by_token.values[answer.clone()].iter().sum();
        packed
            .answers
            .iter()
            .map(|[chosen, rejected]| LogProbs { chosen: sum(chosen), rejected: sum(rejected) })
            .collect()
    }

    /// The gradient of the states at `self.slots`.
    fn backward(self, packed: &Packed, gradients: &[Outputs]) -> Rows<B> {
        let mut by_token = vec![0.0; packed.answer_tokens.len()];
        for (([chosen, rejected], taught), gradient) in
            packed.answers.iter().zip(&packed.taught).zip(gradients)
        {
            taught.iter().for_each(|&(at, chance)| by_token[at] = chance * gradient.taught);
            by_token[chosen.clone()].fill(gradient.policy.chosen);
            by_token[rejected.clone()].fill(gradient.policy.rejected);
        }
        self.by_token.backward(&by_token)
    }
}

/// The answers' log-probabilities with the adapter off. In training's own arithmetic, its rounding cancels.
pub fn reference_log_probs<'a, B: Kernels>(
    decoder: &Decoder<B>,
    pairs: impl IntoIterator<Item = &'a Pair>,
    arithmetic: Arithmetic,
) -> Result<Vec<LogProbs>, Error> {
    let packed = &Packed::new(pairs, false);
    Ok(Readout::new(
        decoder,
        packed,
        decoder.reference_states(&packed.forest, arithmetic),
        false,
        arithmetic,
    )?
    .log_probs(packed))
}

/// The gradient of the pairs' summed loss. `loss` maps a pair's number and outputs to their gradient.
pub fn summed_gradient<B: Kernels>(
    decoder: &Decoder<B>,
    adapter: &Adapter<B>,
    packed: &Packed,
    dropout: DropoutPlan,
    plan: MemoryPlan,
    mut loss: impl FnMut(usize, &Outputs) -> Outputs,
) -> Result<Tensor<B, 1>, Error> {
    let arithmetic = decoder.compute().for_training(plan.keep_weights);
    let (states, trace) = decoder.trace(&packed.forest, adapter, arithmetic, dropout, plan.recompute);
    let readout = Readout::new(decoder, packed, states.clone(), true, arithmetic)?;
    let rag_slots = decoder.indices(packed.prompt_ends.iter().copied());
    let param_slots = decoder.indices(packed.closed_book_ends.iter().copied());
    let rag_states = states.clone().select(0, rag_slots.clone());
    let param_states = states.clone().select(0, param_slots.clone());

    let rag = block_on(adapter.rag.logits(rag_states.clone()))?;
    let param = block_on(adapter.param.logits(param_states.clone()))?;
    let gradients: Vec<Outputs> = (readout.log_probs(packed).into_iter().enumerate())
        .map(|(pair, policy)| {
            let taught =
                packed.taught[pair].iter().map(|&(at, chance)| chance * readout.by_token.values[at]).sum();
            loss(
                pair,
                &Outputs { policy, rag_logits: rag[pair], param_logits: param[pair], taught, gate: 0.0 },
            )
        })
        .collect();

    let (rag, param): (Vec<_>, Vec<_>) =
        gradients.iter().map(|pair| (pair.rag_logits, pair.param_logits)).unzip();
    let (rag_states, rag_head) = adapter.rag.backward(rag_states, &rag);
    let (param_states, param_head) = adapter.param.backward(param_states, &param);
    let states = (states.zeros_like())
        .select_assign(0, readout.slots.clone(), readout.backward(packed, &gradients), Add)
        .select_assign(0, rag_slots, rag_states, Add)
        .select_assign(0, param_slots, param_states, Add);
    Ok(decoder.backward(trace, adapter, states, [rag_head, param_head]))
}
