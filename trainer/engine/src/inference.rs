//! [`Engine`] for a decoder's replicas on any backend.

use std::sync::Mutex;

use kernels::Kernels;
use model::{
    Adapter, AdapterOutput, AdapterWeights, AssessmentInput, Assessor, Completion, Ending, Forest, Prefix,
    Request, Sampling, read_values,
};
use pollster::block_on;
use shared::{Assessment, objective::LogProbs};

use crate::{
    AdaptedEngine, Engine, Error, Pair, Training, TrainingSettings, TrainingState,
    gradient::reference_log_probs, replicas::Replicas, training::Trainer,
};

impl<B: Kernels> Engine for Replicas<B> {
    fn sample(
        &self,
        ending: &dyn Ending,
        requests: &[Request],
        sampling: &Sampling,
    ) -> Result<Vec<Vec<Completion>>, Error> {
        let shares = self.share(requests, |_, decoder, requests| {
            block_on(model::generate(decoder, None, ending, requests, sampling))
        })?;
        Ok(shares.concat())
    }

    fn references(&self, pairs: &[Pair]) -> Result<Vec<LogProbs>, Error> {
        let shares = self.share(pairs, |_, decoder, pairs| match pairs {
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

    fn with_adapter(&self, weights: &AdapterWeights) -> Box<dyn AdaptedEngine> {
        let adapters = self.all().iter().map(|decoder| B::run(|| Adapter::new(weights, decoder.device())));
        let closed_book = self.all().iter().map(|_| Mutex::default()).collect();
        Box::new(AdaptedReplicas { adapters: adapters.collect(), closed_book, replicas: self.clone() })
    }

    fn train(&self, state: &TrainingState, settings: TrainingSettings) -> Box<dyn Training + '_> {
        Box::new(Trainer::new(self, state, settings))
    }

    fn reserved_bytes(&self) -> Option<u64> {
        B::run(|| B::reserved_bytes(self.first().device()))
    }
}

struct AdaptedReplicas<B: Kernels> {
    replicas: Replicas<B>,
    /// One on each replica's device.
    adapters: Vec<Adapter<B>>,
    closed_book: Vec<Mutex<Option<Prefix<B>>>>,
}

impl<B: Kernels> AdaptedEngine for AdaptedReplicas<B> {
    fn assess(&self, input: AssessmentInput<'_>) -> Result<Vec<Assessment>, Error> {
        let AssessmentInput { prompter, card, queries, extras } = input;
        let shares = self.replicas.share(queries, |replica, decoder, queries| {
            // A card's memory is planned without it. Another thread reads the examples anew, and does not wait.
            let is_on_the_host = B::reserved_bytes(decoder.device()).is_none();
            let mut closed_book = self.closed_book[replica].try_lock().ok().filter(|_| is_on_the_host);
            let assessor = Assessor { decoder, adapter: &self.adapters[replica], prompter, card };
            block_on(assessor.assess(queries, extras, closed_book.as_deref_mut()))
        })?;
        Ok(shares.concat())
    }

    fn outputs(
        &self,
        ending: &dyn Ending,
        requests: &[Request],
        alternatives: usize,
    ) -> Result<Vec<AdapterOutput>, Error> {
        let shares = self.replicas.share(requests, |replica, decoder, requests| {
            block_on(model::adapter_outputs(decoder, &self.adapters[replica], ending, requests, alternatives))
        })?;
        Ok(shares.concat())
    }

    fn states(&self, prompts: &[&[u32]]) -> Result<Vec<Vec<f32>>, Error> {
        let shares = self.replicas.share(prompts, |replica, decoder, prompts| {
            if prompts.is_empty() {
                return Ok(Vec::new());
            }
            let mut forest = Forest::default();
            let ends = decoder.indices(prompts.iter().map(|prompt| forest.add_prompt(prompt)));
            let states =
                decoder.states(&forest, Some(&self.adapters[replica]), decoder.compute().for_inference());
            let values = block_on(read_values(states.select(0, ends)))?;
            Ok(values.chunks(values.len() / prompts.len()).map(<[f32]>::to_vec).collect())
        })?;
        Ok(shares.concat())
    }
}
