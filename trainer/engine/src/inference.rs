//! [`Engine`] for a decoder on any backend.

use std::{fs, path::PathBuf};

use kernels::Kernels;
use model::{
    Adapter, AdapterWeights, AssessmentInput, Checkpoint, Completion, Config, Decoder, Forest, Prompter,
    Request, Sampling, read_values,
};
use pollster::block_on;
use shared::Assessment;

use crate::{Engine, Error, Training, TrainingSettings, TrainingState, training::Trainer};

pub fn load<B: Kernels>(
    device: B::Device,
    config: &Config,
    shards: &[PathBuf],
) -> Result<Box<dyn Engine>, Error> {
    let mut checkpoint = Checkpoint::<B>::new(config.clone(), device);
    for path in shards {
        let bytes = fs::read(path).map_err(|error| Error::Read(path.clone(), error))?;
        checkpoint.add_shard(&path.display().to_string(), &bytes)?;
    }
    Ok(Box::new(checkpoint.finish()?))
}

impl<B: Kernels> Engine for Decoder<B> {
    fn sample(
        &self,
        prompter: &Prompter,
        requests: &[Request],
        sampling: &Sampling,
    ) -> Result<Vec<Vec<Completion>>, Error> {
        if requests.is_empty() {
            return Ok(Vec::new());
        }
        Ok(block_on(model::generate(self, None, prompter, requests, sampling))?.completions)
    }

    fn assess(&self, adapter: &AdapterWeights, input: AssessmentInput<'_>) -> Result<Vec<Assessment>, Error> {
        Ok(block_on(model::assess(self, &Adapter::new(adapter, self.device()), input))?)
    }

    fn logits(&self, adapter: Option<&AdapterWeights>, sequences: &[Vec<u32>]) -> Result<Vec<f32>, Error> {
        let mut forest = Forest::default();
        let slots: Vec<usize> = sequences.iter().flat_map(|tokens| forest.extend(None, tokens)).collect();
        if slots.is_empty() {
            return Ok(Vec::new());
        }
        let adapter = adapter.map(|weights| Adapter::new(weights, self.device()));
        let states = self.states(&forest, adapter.as_ref()).select(0, self.indices(slots));
        Ok(block_on(read_values(Decoder::logits(self, states)))?)
    }

    fn train(&self, state: &TrainingState, settings: TrainingSettings) -> Box<dyn Training + '_> {
        Box::new(Trainer::new(self, state, settings))
    }
}
