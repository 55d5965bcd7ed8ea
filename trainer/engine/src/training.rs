//! The optimiser step: gradient accumulation, clipping and AdamW, on one flat vector of weights.

use std::collections::HashMap;

use burn::{
    optim::{AdamW, AdamWConfig, AdamWState, AdaptiveMomentumState, SimpleOptimizer},
    tensor::Tensor,
};
use kernels::Kernels;
use model::{Adapter, AdapterShape, AdapterWeights, Decoder, DropoutPlan, read_values};
use pollster::block_on;
use shared::objective::{LogProbs, Objective, Target, Terms};

use crate::{
    Error, Pair, Training,
    gradient::{Packed, reference_log_probs, summed_gradient},
};

/// The default is the paper's.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TrainingSettings {
    pub objective: Objective,
    pub dropout: f32,
    pub weight_decay: f32,
    /// 0 turns clipping off.
    pub max_gradient_norm: f64,
    /// The most tokens in one pass, unless a single pair has more. It changes memory, not the result.
    pub micro_batch_tokens: usize,
    pub seed: u64,
}

impl Default for TrainingSettings {
    fn default() -> Self {
        let objective = Objective::default();
        Self {
            objective,
            dropout: 0.05,
            weight_decay: 0.05,
            max_gradient_norm: 1.0,
            micro_batch_tokens: 1024,
            seed: 0,
        }
    }
}

/// All that is needed to go on as if training had not stopped.
#[derive(Clone, Debug, PartialEq)]
pub struct TrainingState {
    pub weights: AdapterWeights,
    /// AdamW's first and second moments, one for each weight.
    pub moments: [Vec<f32>; 2],
    pub steps: usize,
}

impl TrainingState {
    pub fn start(weights: AdapterWeights) -> Self {
        let zeros = vec![0.0; weights.values().len()];
        Self { weights, moments: [zeros.clone(), zeros], steps: 0 }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    pub pairs: &'a [&'a Pair],
    pub learning_rate: f64,
    /// The weight of the KL terms.
    pub lambda: f64,
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct StepReport {
    /// Means over the step's pairs.
    pub terms: Terms,
    /// Before clipping.
    pub gradient_norm: f64,
    /// Tokens that went through the adapter, each shared one counted once.
    pub tokens: usize,
}

pub struct Trainer<'a, B: Kernels> {
    decoder: &'a Decoder<B>,
    settings: TrainingSettings,
    shape: AdapterShape,
    weights: Tensor<B, 1>,
    optimiser: AdamW,
    momentum: AdaptiveMomentumState<B, 1>,
    /// The backbone's log-probabilities never change, so each pair's are computed once.
    references: HashMap<Pair, LogProbs>,
}

struct MeanGradient<B: Kernels> {
    flat: Tensor<B, 1>,
    terms: Vec<Terms>,
    tokens: usize,
}

/// Splits off the longest start of `pairs` that fits in `budget` tokens, and at least one pair.
fn micro_batch<'a, 'p>(pairs: &mut &'a [&'p Pair], budget: usize) -> &'a [&'p Pair] {
    let totals = pairs.iter().scan(0, |total, pair| {
        *total += pair.prompt.len() + pair.closed_book_prompt.len() + pair.chosen.len() + pair.rejected.len();
        Some(*total)
    });
    let (taken, rest) = pairs.split_at(totals.take_while(|&total| total <= budget).count().max(1));
    *pairs = rest;
    taken
}

impl<'a, B: Kernels> Trainer<'a, B> {
    pub fn new(decoder: &'a Decoder<B>, state: &TrainingState, settings: TrainingSettings) -> Self {
        let upload = |values: &[f32]| Tensor::from_floats(values, decoder.device());
        Self {
            decoder,
            settings,
            shape: state.weights.shape().clone(),
            weights: upload(state.weights.values()),
            // PyTorch's ε. Burn's own is 1e-5.
            optimiser: AdamWConfig::new().with_epsilon(1e-8).with_weight_decay(settings.weight_decay).build(),
            momentum: AdaptiveMomentumState::new(
                state.steps,
                upload(&state.moments[0]),
                upload(&state.moments[1]),
            ),
            references: HashMap::new(),
        }
    }

    fn learn_references(&mut self, pairs: &[&Pair]) -> Result<(), model::Error> {
        let new: Vec<&Pair> =
            pairs.iter().copied().filter(|&pair| !self.references.contains_key(pair)).collect();
        if !new.is_empty() {
            let log_probs = reference_log_probs(self.decoder, &Packed::new(new.iter().copied(), false))?;
            self.references.extend(new.into_iter().cloned().zip(log_probs));
        }
        Ok(())
    }

    fn mean_gradient(&mut self, step: Step<'_>) -> Result<MeanGradient<B>, model::Error> {
        let TrainingSettings { objective, dropout, micro_batch_tokens, seed, .. } = self.settings;
        let seed =
            [seed as u32, (seed >> 32) as u32, self.momentum.time as u32].into_iter().fold(0, kernels::mix);
        let adapter = Adapter::from_flat(&self.shape, &self.weights);
        let (mut sum, mut terms, mut tokens) = (self.weights.zeros_like(), Vec::new(), 0);
        let mut remaining = step.pairs;
        while !remaining.is_empty() {
            let pairs = micro_batch(&mut remaining, micro_batch_tokens);
            self.learn_references(pairs)?;
            let packed = Packed::new(pairs.iter().copied(), true);
            let plan = DropoutPlan { rate: dropout, seed };
            let gradient = summed_gradient(self.decoder, &adapter, &packed, plan, |index, outputs| {
                let pair = pairs[index];
                let reference = self.references[pair];
                let target = Target { quadrant: pair.quadrant, reference, chosen_tokens: pair.chosen.len() };
                let (pair_terms, gradient) = objective.evaluate(outputs, &target, step.lambda);
                terms.push(pair_terms);
                gradient
            })?;
            sum = sum + gradient.into_flat();
            tokens += packed.tokens();
        }
        Ok(MeanGradient { flat: sum / step.pairs.len().max(1) as f32, terms, tokens })
    }

    fn to_host(&self, flat: Tensor<B, 1>) -> Result<AdapterWeights, Error> {
        let values = block_on(read_values(flat)).map_err(divergence)?;
        Ok(AdapterWeights::new(self.shape.clone(), values).expect("the vector keeps its length"))
    }
}

/// In training, a value that is not finite points at the settings and not at the checkpoint.
fn divergence(error: model::Error) -> Error {
    if error == model::Error::NotFinite { Error::Diverged } else { error.into() }
}

impl<B: Kernels> Training for Trainer<'_, B> {
    fn step(&mut self, step: Step<'_>) -> Result<StepReport, Error> {
        let MeanGradient { mut flat, terms, tokens } = self.mean_gradient(step).map_err(divergence)?;
        let squares = block_on(read_values((flat.clone() * flat.clone()).sum())).map_err(divergence)?;
        let (terms, gradient_norm) = (Terms::mean(&terms), f64::from(squares[0]).sqrt());
        if !terms.loss.is_finite() {
            return Err(Error::Diverged);
        }
        let limit = self.settings.max_gradient_norm;
        if limit > 0.0 && gradient_norm > limit {
            flat = flat * (limit / gradient_norm);
        }
        let state = Some(AdamWState::new(self.momentum.clone()));
        let (weights, state) = self.optimiser.step(step.learning_rate, self.weights.clone(), flat, state);
        self.weights = weights;
        self.momentum = state.expect("AdamW always keeps a state").momentum;
        Ok(StepReport { terms, gradient_norm, tokens })
    }

    fn gradient(&mut self, step: Step<'_>) -> Result<(Vec<Terms>, AdapterWeights), Error> {
        let gradient = self.mean_gradient(step).map_err(divergence)?;
        Ok((gradient.terms, self.to_host(gradient.flat)?))
    }

    fn state(&self) -> Result<TrainingState, Error> {
        let read = |moment: &Tensor<B, 1>| block_on(read_values(moment.clone())).map_err(divergence);
        Ok(TrainingState {
            weights: self.to_host(self.weights.clone())?,
            moments: [read(&self.momentum.moment_1)?, read(&self.momentum.moment_2)?],
            steps: self.momentum.time,
        })
    }
}
