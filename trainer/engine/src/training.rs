//! The optimiser step: gradient accumulation, clipping and AdamW, on one flat vector of weights.

use std::collections::HashMap;

use burn::{
    optim::{AdamW, AdamWState, AdaptiveMomentumState, SimpleOptimizer},
    tensor::Tensor,
};
use kernels::Kernels;
use model::{Adapter, AdapterShape, AdapterWeights, Decoder, DropoutPlan, read_values};
use pollster::block_on;
use shared::objective::{LogProbs, Outputs, Target, Terms};

use crate::{
    Error, Pair, Step, StepReport, Training, TrainingSettings, TrainingState,
    device_failure::unless_failed,
    gradient::{Packed, reference_log_probs, summed_gradient},
    optimiser::adamw,
    replicas::Replicas,
};

pub struct Trainer<'a, B: Kernels> {
    replicas: &'a Replicas<B>,
    settings: TrainingSettings,
    shape: AdapterShape,
    /// The f32 master weights and then any gate, on the first device.
    weights: Tensor<B, 1>,
    optimiser: AdamW,
    momentum: AdaptiveMomentumState<B, 1>,
    /// The backbone's log-probabilities never change, so each pair's are computed once.
    references: HashMap<[Vec<u32>; 3], LogProbs>,
}

fn reference_key(pair: &Pair) -> [Vec<u32>; 3] {
    [&pair.prompt, &pair.chosen, &pair.rejected].map(Vec::clone)
}

/// What some pairs give, beside their gradient.
#[derive(Default)]
struct Tally {
    terms: Vec<Terms>,
    references: Vec<LogProbs>,
    tokens: usize,
}

/// Splits off the longest start of `pairs` that fits in `budget` tokens, and at least one pair.
fn micro_batch<'a, 'p>(pairs: &mut &'a [&'p Pair], budget: usize) -> &'a [&'p Pair] {
    let totals = pairs.iter().scan((0, &[][..]), |(total, before), pair| {
        // Questions on one passage read it once.
        let shared = pair.prompt.iter().zip(*before).take_while(|(own, other)| own == other).count();
        (*total, *before) = (*total + pair.tokens() - shared, &pair.prompt);
        Some(*total)
    });
    let (taken, rest) = pairs.split_at(totals.take_while(|&total| total <= budget).count().max(1));
    *pairs = rest;
    taken
}

impl<'a, B: Kernels> Trainer<'a, B> {
    pub fn new(replicas: &'a Replicas<B>, state: &TrainingState, settings: TrainingSettings) -> Self {
        let length = state.weights.values().len() + usize::from(settings.objective.learned_weight);
        let upload = |values: &[f32]| {
            let mut values = values.to_vec();
            values.resize(length, 0.0);
            B::run(|| Tensor::from_floats(&values[..], replicas.first().device()))
        };
        Self {
            replicas,
            settings,
            shape: state.weights.shape().clone(),
            weights: upload(&[state.weights.values(), state.gate.as_slice()].concat()),
            optimiser: adamw(settings.weight_decay).build(),
            momentum: AdaptiveMomentumState::new(
                state.steps,
                upload(&state.moments[0]),
                upload(&state.moments[1]),
            ),
            references: HashMap::new(),
        }
    }

    fn references_of(&self, decoder: &Decoder<B>, pairs: &[&Pair]) -> Result<Vec<LogProbs>, model::Error> {
        let known = |pair: &Pair| match self.settings.objective.dpo_weight {
            0.0 => Some(LogProbs::default()),
            _ => pair.reference.or_else(|| self.references.get(&reference_key(pair)).copied()),
        };
        match pairs.iter().map(|pair| known(pair)).collect() {
            Some(known) => Ok(known),
            None => {
                let arithmetic = decoder.compute().for_training(self.settings.plan.keep_weights);
                reference_log_probs(decoder, pairs.iter().copied(), arithmetic)
            }
        }
    }

    fn gate(&self, weights: &Tensor<B, 1>) -> Result<Option<f32>, model::Error> {
        let read = || block_on(read_values(weights.clone().narrow(0, self.shape.parameters(), 1)));
        Ok(self.settings.objective.learned_weight.then(read).transpose()?.map(|gate| gate[0]))
    }

    /// One replica's work: the gradient of the summed loss of its pairs, on the first device.
    fn accumulate(
        &self,
        decoder: &Decoder<B>,
        mut remaining: &[&Pair],
        lambda: f64,
    ) -> Result<(Tensor<B, 1>, Tally), model::Error> {
        let TrainingSettings { objective, dropout, plan, seed, .. } = self.settings;
        let seed =
            [seed as u32, (seed >> 32) as u32, self.momentum.time as u32].into_iter().fold(0, kernels::mix);
        let (weights, dropout) =
            (self.replicas.copy_for(decoder, &self.weights)?, DropoutPlan { rate: dropout, seed });
        let adapter = Adapter::from_flat(&self.shape, &weights);
        let (mut sum, mut tally) = (weights.zeros_like(), Tally::default());
        let gate = self.gate(&weights)?;
        while !remaining.is_empty() {
            let pairs = micro_batch(&mut remaining, plan.micro_batch_tokens);
            let (references, packed) = (
                self.references_of(decoder, pairs)?,
                Packed::new(pairs.iter().copied(), objective.param_head),
            );
            let mut by_gate = 0.0;
            let gradient = summed_gradient(decoder, &adapter, &packed, dropout, plan, |index, outputs| {
                let (pair, reference) = (pairs[index], references[index]);
                let target = Target {
                    quadrant: pair.quadrant,
                    junk: pair.junk,
                    reference,
                    chosen_tokens: pair.chosen.len(),
                    teacher: pair.teacher_opinion,
                };
                let (terms, gradient) = objective.evaluate_weighted(
                    &Outputs { gate: gate.unwrap_or(0.0).into(), ..*outputs },
                    &target,
                    lambda,
                    pair.weighting,
                );
                by_gate += gradient.gate as f32;
                tally.terms.push(terms);
                gradient
            })?;
            sum = sum
                + match gate {
                    None => gradient,
                    Some(_) => {
                        Tensor::cat(vec![gradient, Tensor::from_floats([by_gate], decoder.device())], 0)
                    }
                };
            tally.references.extend(references);
            tally.tokens += packed.tokens();
        }
        Ok((self.replicas.copy_from(decoder, sum)?, tally))
    }

    fn mean_gradient(&mut self, step: Step<'_>) -> Result<(Tensor<B, 1>, Tally), Error> {
        let shares = self
            .replicas
            .share(step.pairs, |_, decoder, pairs| self.accumulate(decoder, pairs, step.lambda))?;
        let (mut sums, mut all) = (Vec::new(), Tally::default());
        for (sum, tally) in shares {
            sums.push(sum);
            all.terms.extend(tally.terms);
            all.references.extend(tally.references);
            all.tokens += tally.tokens;
        }
        self.references
            .extend(step.pairs.iter().map(|pair| reference_key(pair)).zip(all.references.iter().copied()));
        let sum = || sums.into_iter().reduce(Tensor::add).expect("there is a replica");
        Ok((B::run(|| sum() / step.pairs.len().max(1) as f32), all))
    }

    /// Returns the gradient's norm.
    fn descend(&mut self, mut gradient: Tensor<B, 1>, learning_rate: f64) -> Result<f64, model::Error> {
        let squares = block_on(read_values(B::sums_of_squares(gradient.clone())))?;
        let (norm, limit) =
            (squares.into_iter().map(f64::from).sum::<f64>().sqrt(), self.settings.max_gradient_norm);
        if limit > 0.0 && norm > limit {
            gradient = gradient * (limit / norm);
        }
        let state = Some(AdamWState::new(self.momentum.clone()));
        let (weights, state) = self.optimiser.step(learning_rate, self.weights.clone(), gradient, state);
        self.weights = weights;
        self.momentum = state.expect("AdamW always keeps a state").momentum;
        Ok(norm)
    }

    fn to_host(&self, flat: &Tensor<B, 1>) -> Result<AdapterWeights, Error> {
        let mut values = read(flat)?;
        values.truncate(self.shape.parameters());
        Ok(AdapterWeights::new(self.shape.clone(), values).expect("the vector keeps its length"))
    }
}

fn read<B: Kernels>(vector: &Tensor<B, 1>) -> Result<Vec<f32>, Error> {
    unless_failed(B::run(|| block_on(read_values(vector.clone())))).map_err(divergence)
}

/// In training, a value that is not finite points at the settings and not at the checkpoint.
fn divergence(error: Error) -> Error {
    if matches!(error, Error::Model(model::Error::NotFinite)) { Error::Diverged } else { error }
}

impl<B: Kernels> Training for Trainer<'_, B> {
    fn step(&mut self, step: Step<'_>) -> Result<StepReport, Error> {
        let (gradient, Tally { terms, tokens, .. }) = self.mean_gradient(step).map_err(divergence)?;
        let terms = Terms::mean(&terms);
        if !terms.loss.is_finite() {
            return Err(Error::Diverged);
        }
        let gradient_norm =
            unless_failed(B::run(|| self.descend(gradient, step.learning_rate))).map_err(divergence)?;
        Ok(StepReport { terms, gradient_norm, tokens })
    }

    fn gradient(&mut self, step: Step<'_>) -> Result<(Vec<Terms>, AdapterWeights), Error> {
        let (gradient, tally) = self.mean_gradient(step).map_err(divergence)?;
        Ok((tally.terms, self.to_host(&gradient)?))
    }

    fn state(&self) -> Result<TrainingState, Error> {
        Ok(TrainingState {
            weights: self.to_host(&self.weights)?,
            gate: unless_failed(B::run(|| self.gate(&self.weights))).map_err(divergence)?,
            moments: [read(&self.momentum.moment_1)?, read(&self.momentum.moment_2)?],
            steps: self.momentum.time,
        })
    }
}
