//! Generation and the training step behind a non-generic interface.
//!
//! This is the one native crate that names a backend, so an edit to a command does not compile
//! Burn's kernels again.

mod device;
mod gradient;
mod inference;
mod training;

use std::path::PathBuf;

pub use device::{Device, DeviceChoice};
use model::{AdapterWeights, AssessmentInput, Completion, Config, Prompter, Request, Sampling};
use shared::{Assessment, Quadrant, objective::Terms};
pub use training::{Step, StepReport, TrainingSettings, TrainingState};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Model(#[from] model::Error),
    #[error("cannot read {path}: {cause}", path = .0.display(), cause = .1)]
    Read(PathBuf, std::io::Error),
    #[error("the loss or its gradient is no longer finite. Lower train.learning_rate and run again")]
    Diverged,
}

/// A preference pair in tokens. Each answer ends with its stop token.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pair {
    pub prompt: Vec<u32>,
    pub closed_book_prompt: Vec<u32>,
    pub chosen: Vec<u32>,
    pub rejected: Vec<u32>,
    pub quadrant: Quadrant,
}

/// A base model on a device.
pub trait Engine {
    /// The backbone's samples for each request.
    fn sample(
        &self,
        prompter: &Prompter,
        requests: &[Request],
        sampling: &Sampling,
    ) -> Result<Vec<Vec<Completion>>, Error>;

    fn assess(&self, adapter: &AdapterWeights, input: AssessmentInput<'_>) -> Result<Vec<Assessment>, Error>;

    /// The logits after each token of each sequence, `[tokens, vocabulary]`, from one packed pass.
    fn logits(&self, adapter: Option<&AdapterWeights>, sequences: &[Vec<u32>]) -> Result<Vec<f32>, Error>;

    fn train(&self, state: &TrainingState, settings: TrainingSettings) -> Box<dyn Training + '_>;
}

/// An adapter in training, with its optimiser.
pub trait Training {
    /// One optimiser step on the mean loss of the step's pairs.
    fn step(&mut self, step: Step<'_>) -> Result<StepReport, Error>;

    /// Each pair's terms and the gradient of their mean loss, without a step.
    fn gradient(&mut self, step: Step<'_>) -> Result<(Vec<Terms>, AdapterWeights), Error>;

    fn state(&self) -> Result<TrainingState, Error>;
}

/// Loads the safetensors `shards` of the model that `config` describes.
pub fn load(device: Device, config: &Config, shards: &[PathBuf]) -> Result<Box<dyn Engine>, Error> {
    match device.0 {
        device::Kind::Cpu => inference::load::<burn_flex::Flex>(burn_flex::FlexDevice, config, shards),
        #[cfg(feature = "cuda")]
        device::Kind::Cuda(index) => {
            inference::load::<burn_cuda::Cuda>(burn_cuda::CudaDevice { index }, config, shards)
        }
        #[cfg(feature = "wgpu")]
        device::Kind::Wgpu => {
            inference::load::<burn_wgpu::Wgpu>(burn_wgpu::WgpuDevice::default(), config, shards)
        }
    }
}
