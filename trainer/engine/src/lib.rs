//! Generation and the training step behind a non-generic interface.
//!
//! This is the one native crate that names a backend, so an edit to a command does not compile
//! Burn's kernels again.

mod device;
mod gradient;
mod inference;
mod memory;
mod replicas;
mod source;
mod training;

use std::{collections::BTreeMap, path::PathBuf};

pub use device::{Device, DeviceChoice, Finding, findings};
pub use kernels::{
    Operands, Path,
    allocator::{Allocator, keep_freed_pages},
    check::{Deviation, Random},
};
pub use memory::{Needs, Plan};
use model::{
    AdapterWeights, AssessmentInput, Completion, Compute, Config, Ending, Precision, Quantisation, Read,
    Request, Sampling,
};
use shared::{
    Assessment, Quadrant,
    objective::{Junk, LogProbs, Terms},
};
pub use source::{Source, open_shards};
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
#[derive(Clone, Debug, PartialEq)]
pub struct Pair {
    pub prompt: Vec<u32>,
    pub closed_book_prompt: Vec<u32>,
    pub chosen: Vec<u32>,
    pub rejected: Vec<u32>,
    pub quadrant: Quadrant,
    pub junk: Option<Junk>,
    /// The backbone's log-probabilities, if they are known already.
    pub reference: Option<LogProbs>,
    /// A teacher's α of Supported and of Unsupported.
    pub teacher_opinion: Option<[f64; 2]>,
    /// A teacher's likeliest tokens with their chances, for each token of `chosen` or for none.
    pub teacher_tokens: Vec<Vec<(u32, f32)>>,
}

impl Pair {
    pub fn new(
        [prompt, closed_book_prompt]: [Vec<u32>; 2],
        [chosen, rejected]: [Vec<u32>; 2],
        quadrant: Quadrant,
    ) -> Self {
        let (junk, reference, teacher_opinion, teacher_tokens) = (None, None, None, Vec::new());
        Self {
            prompt,
            closed_book_prompt,
            chosen,
            rejected,
            quadrant,
            junk,
            reference,
            teacher_opinion,
            teacher_tokens,
        }
    }

    /// At most what it takes in a pass, since shared tokens count once there.
    pub fn tokens(&self) -> usize {
        self.prompt.len() + self.closed_book_prompt.len() + self.chosen.len() + self.rejected.len()
    }
}

/// A base model, with a copy on each of its devices.
pub trait Engine {
    /// The backbone's samples for each request.
    fn sample(
        &self,
        ending: &dyn Ending,
        requests: &[Request],
        sampling: &Sampling,
    ) -> Result<Vec<Vec<Completion>>, Error>;

    fn assess(&self, adapter: &AdapterWeights, input: AssessmentInput<'_>) -> Result<Vec<Assessment>, Error>;

    /// The heads' logits and the greedy answer, with each step's `alternatives` likeliest tokens.
    fn read(
        &self,
        adapter: &AdapterWeights,
        ending: &dyn Ending,
        requests: &[Request],
        alternatives: usize,
    ) -> Result<Vec<Read>, Error>;

    /// The backbone's log-probabilities of each pair's answers, from one packed pass.
    fn references(&self, pairs: &[Pair]) -> Result<Vec<LogProbs>, Error>;

    /// The logits after each token of each sequence, `[tokens, vocabulary]`, from one packed pass.
    fn logits(&self, adapter: Option<&AdapterWeights>, sequences: &[Vec<u32>]) -> Result<Vec<f32>, Error>;

    /// What a head reads after each prompt, from one packed pass.
    fn states(&self, adapter: &AdapterWeights, prompts: &[&[u32]]) -> Result<Vec<Vec<f32>>, Error>;

    fn train(&self, state: &TrainingState, settings: TrainingSettings) -> Box<dyn Training + '_>;

    /// The memory held on the first device, if it has its own.
    fn reserved_bytes(&self) -> Option<u64>;
}

/// An adapter in training, with its optimiser.
pub trait Training {
    /// One optimiser step on the mean loss of the step's pairs.
    fn step(&mut self, step: Step<'_>) -> Result<StepReport, Error>;

    /// Each pair's terms and the gradient of their mean loss, without a step.
    fn gradient(&mut self, step: Step<'_>) -> Result<(Vec<Terms>, AdapterWeights), Error>;

    fn state(&self) -> Result<TrainingState, Error>;
}

/// Evaluates `$body` with `$backend` as the backend of `$device`, and `$convert` as the way from a
/// [`Device`] to that backend's own.
macro_rules! on_backend {
    ($device:expr, |$backend:ident, $convert:ident| $body:expr) => {
        match $device.0 {
            device::Kind::Cpu => {
                type $backend = burn_flex::Flex;
                let $convert = |_: &Device| burn_flex::FlexDevice;
                $body
            }
            #[cfg(feature = "cuda")]
            device::Kind::Cuda(_) => {
                type $backend = burn_cuda::Cuda;
                let $convert =
                    |device: &Device| burn_cuda::CudaDevice { index: device.cuda_index().unwrap_or(0) };
                $body
            }
            #[cfg(feature = "wgpu")]
            device::Kind::Wgpu => {
                type $backend = burn_wgpu::Wgpu;
                let $convert = |_: &Device| burn_wgpu::WgpuDevice::default();
                $body
            }
        }
    };
}

/// There must be at least one device, and all of one kind.
pub fn load(
    devices: &[Device],
    config: &Config,
    quantisation: Quantisation,
    compute: Compute,
    source: &Source,
) -> Result<Box<dyn Engine>, Error> {
    on_backend!(devices[0], |B, convert| {
        let load = |device| source.load::<B>(config, quantisation, compute, &convert(device));
        Ok(Box::new(replicas::Replicas::new(devices.iter().map(load).collect::<Result<_, _>>()?)))
    })
}

/// Each operation's worst deviation from its reference, over `cases` random shapes.
pub fn check_kernels(device: Device, compute: Compute, cases: u32) -> BTreeMap<String, Deviation> {
    on_backend!(device, |B, convert| {
        <B as kernels::Kernels>::run(|| {
            kernels::check::against_reference::<B>(
                &convert(&device),
                compute,
                cases,
                device.cuda_index().is_some(),
            )
        })
    })
}

/// How a device multiplies by a frozen matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Paths {
    pub training: Path,
    pub inference: Path,
}

/// For matrices that are held in `precision`.
pub fn paths(device: Device, compute: Compute, precision: Precision) -> Paths {
    on_backend!(device, |B, _convert| {
        let [training, inference] = [compute.for_training(false), compute.for_inference()]
            .map(|allowed| <B as kernels::Kernels>::path(allowed, precision));
        Paths { training, inference }
    })
}
