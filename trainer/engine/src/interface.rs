//! What a loaded model can do, whatever its backend.

use model::{AdapterOutput, AdapterWeights, AssessmentInput, Completion, Ending, Request, Sampling};
use shared::{
    Assessment,
    objective::{LogProbs, Objective, Terms},
};

use crate::{Error, MemoryPlan, Pair};

/// A base model, with a copy on each of its devices.
pub trait Engine: Send + Sync {
    /// The backbone's samples for each request.
    fn sample(
        &self,
        ending: &dyn Ending,
        requests: &[Request],
        sampling: &Sampling,
    ) -> Result<Vec<Vec<Completion>>, Error>;

    /// The backbone's log-probabilities of each pair's answers, from one packed pass.
    fn references(&self, pairs: &[Pair]) -> Result<Vec<LogProbs>, Error>;

    /// The logits after each token of each sequence, `[tokens, vocabulary]`, from one packed pass.
    fn logits(&self, adapter: Option<&AdapterWeights>, sequences: &[Vec<u32>]) -> Result<Vec<f32>, Error>;

    /// Copies the adapter to each device. The result shares the base.
    fn with_adapter(&self, weights: &AdapterWeights) -> Box<dyn AdaptedEngine>;

    fn train(&self, state: &TrainingState, settings: TrainingSettings) -> Box<dyn Training + '_>;

    /// The memory held on the first device, if it has its own.
    fn reserved_bytes(&self) -> Option<u64>;
}

/// A base model with an adapter that stays on its devices.
pub trait AdaptedEngine: Send + Sync {
    fn assess(&self, input: AssessmentInput<'_>) -> Result<Vec<Assessment>, Error>;

    /// The heads' logits and the greedy answer, with each step's `alternatives` likeliest tokens.
    fn outputs(
        &self,
        ending: &dyn Ending,
        requests: &[Request],
        alternatives: usize,
    ) -> Result<Vec<AdapterOutput>, Error>;

    /// What a head reads after each prompt, from one packed pass.
    fn states(&self, prompts: &[&[u32]]) -> Result<Vec<Vec<f32>>, Error>;
}

/// An adapter in training, with its optimiser.
pub trait Training {
    /// One optimiser step on the mean loss of the step's pairs.
    fn step(&mut self, step: Step<'_>) -> Result<StepReport, Error>;

    /// Each pair's terms and the gradient of their mean loss, without a step.
    fn gradient(&mut self, step: Step<'_>) -> Result<(Vec<Terms>, AdapterWeights), Error>;

    fn state(&self) -> Result<TrainingState, Error>;
}

/// The default is the paper's.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TrainingSettings {
    pub objective: Objective,
    pub dropout: f32,
    pub weight_decay: f32,
    /// 0 turns clipping off.
    pub max_gradient_norm: f64,
    pub plan: MemoryPlan,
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
            plan: MemoryPlan { micro_batch_tokens: 1024, recompute: false, keep_weights: true },
            seed: 0,
        }
    }
}

/// All that is needed to go on as if training had not stopped.
#[derive(Clone, Debug, PartialEq)]
pub struct TrainingState {
    pub weights: AdapterWeights,
    /// The g of a learned weight, where the objective has one.
    pub gate: Option<f32>,
    /// AdamW's first and second moments, one for each weight and then one for the gate.
    pub moments: [Vec<f32>; 2],
    pub steps: usize,
}

impl TrainingState {
    pub fn start(weights: AdapterWeights) -> Self {
        let zeros = vec![0.0; weights.values().len()];
        Self { weights, gate: None, moments: [zeros.clone(), zeros], steps: 0 }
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
