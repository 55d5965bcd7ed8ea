//! [`Engine`] for a decoder's replicas on any backend.

use kernels::Kernels;
use model::{
    Adapter, AdapterWeights, AssessmentInput, Assessor, Completion, Ending, Forest, Read, Request, Sampling,
    read_values,
};
use pollster::block_on;
use shared::{Assessment, objective::LogProbs};

use crate::{
    Engine, Error, Pair, Training, TrainingSettings, TrainingState, gradient::reference_log_probs,
    replicas::Replicas, training::Trainer,
};

impl<B: Kernels> Engine for Replicas<B> {
    fn sample(
        &self,
        ending: &dyn Ending,
        requests: &[Request],
        sampling: &Sampling,
    ) -> Result<Vec<Vec<Completion>>, Error> {
        let shares = self.share(requests, |decoder, requests| {
            block_on(model::generate(decoder, None, ending, requests, sampling))
        })?;
        Ok(shares.concat())
    }

    fn assess(&self, adapter: &AdapterWeights, input: AssessmentInput<'_>) -> Result<Vec<Assessment>, Error> {
        let AssessmentInput { prompter, card, queries, extras } = input;
        let shares = self.share(queries, |decoder, queries| {
            let adapter = &Adapter::new(adapter, decoder.device());
            block_on(Assessor { decoder, adapter, prompter, card }.assess(queries, extras))
        })?;
        Ok(shares.concat())
    }

    fn read(
        &self,
        adapter: &AdapterWeights,
        ending: &dyn Ending,
        requests: &[Request],
        alternatives: usize,
    ) -> Result<Vec<Read>, Error> {
        let shares = self.share(requests, |decoder, requests| {
            block_on(model::read(
                decoder,
                &Adapter::new(adapter, decoder.device()),
                ending,
                requests,
                alternatives,
            ))
        })?;
        Ok(shares.concat())
    }

    fn references(&self, pairs: &[Pair]) -> Result<Vec<LogProbs>, Error> {
        let shares = self.share(pairs, |decoder, pairs| match pairs {
            [] => Ok(Vec::new()),
            pairs => reference_log_probs(decoder, pairs, decoder.compute().for_training(false)),
        })?;
        Ok(shares.concat())
    }

    fn logits(&self, adapter: Option<&AdapterWeights>, sequences: &[Vec<u32>]) -> Result<Vec<f32>, Error> {
        let (mut forest, decoder) = (Forest::default(), self.first());
        let slots: Vec<usize> = sequences.iter().flat_map(|tokens| forest.extend(None, tokens)).collect();
        if slots.is_empty() {
            return Ok(Vec::new());
        }
        B::run(|| {
            let adapter = adapter.map(|weights| Adapter::new(weights, decoder.device()));
            let arithmetic = decoder.compute().for_inference();
            let states =
                decoder.states(&forest, adapter.as_ref(), arithmetic).select(0, decoder.indices(slots));
            Ok(block_on(read_values(decoder.output().logits(&states, arithmetic)))?)
        })
    }

    fn states(&self, adapter: &AdapterWeights, prompts: &[&[u32]]) -> Result<Vec<Vec<f32>>, Error> {
        let shares = self.share(prompts, |decoder, prompts| {
            if prompts.is_empty() {
                return Ok(Vec::new());
            }
            let (mut forest, adapter) = (Forest::default(), Adapter::new(adapter, decoder.device()));
            let ends = decoder.indices(prompts.iter().map(|prompt| forest.add_prompt(prompt)));
            let states = decoder.states(&forest, Some(&adapter), decoder.compute().for_inference());
            let values = block_on(read_values(states.select(0, ends)))?;
            Ok(values.chunks(values.len() / prompts.len()).map(<[f32]>::to_vec).collect())
        })?;
        Ok(shares.concat())
    }

    fn train(&self, state: &TrainingState, settings: TrainingSettings) -> Box<dyn Training + '_> {
        Box::new(Trainer::new(self, state, settings))
    }

    fn reserved_bytes(&self) -> Option<u64> {
        B::run(|| B::reserved_bytes(self.first().device()))
    }
}
