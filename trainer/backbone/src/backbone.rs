//! A base model with its prompt builder. Its weights load when they are first needed.

use std::sync::OnceLock;

use engine::{AdaptedEngine, Engine, Pair, Paths};
use model::{
    AdapterWeights, Completion, Compute, PromptText, Prompter, Quantisation, Request, Sampling, Template,
};
use records::Record;
use shared::{Quadrant, objective::LogProbs};
use support::{Error, Memo, Result, files, refuse};

use crate::{base::Base, machine::Machine};

/// Questions on each device between two saves. Larger batches decode more efficiently, and lose more to a kill.
const BATCH: usize = 64;

/// The same, for work that takes all its questions in one pass.
const PASS: usize = 8;

/// Raise it with any change that alters a generation, a label or a study's row, so that none that is stored is reused.
const RESULTS_REVISION: u32 = 4;

pub type SampleMemo = Memo<Vec<Completion>>;

pub struct Backbone {
    pub base: Base,
    pub prompter: Prompter,
    pub quantisation: Quantisation,
    pub compute: Compute,
    /// `None` when shards should have left every result.
    pub machine: Option<Machine>,
    engine: OnceLock<Box<dyn Engine>>,
}

impl Backbone {
    pub fn new(
        base: Base,
        template: Template,
        quantisation: Quantisation,
        compute: Compute,
        machine: Option<&Machine>,
    ) -> Result<Self> {
        let (prompter, machine) = (base.prompter(template)?, machine.cloned());
        Ok(Self { base, prompter, quantisation, compute, machine, engine: OnceLock::new() })
    }

    pub fn machine(&self) -> Result<&Machine> {
        let Some(machine) = &self.machine else {
            refuse!(
                "the shards ran with other questions or settings. Run them again alike, or finish here with `era label`"
            );
        };
        Ok(machine)
    }

    pub fn engine(&self) -> Result<&dyn Engine> {
        if let Some(engine) = self.engine.get() {
            return Ok(&**engine);
        }
        let engine = self.base.load(self.machine()?, self.quantisation, self.compute)?;
        Ok(&**self.engine.get_or_init(|| engine))
    }

    pub fn batch(&self) -> usize {
        BATCH * self.machine.as_ref().map_or(1, |machine| machine.devices.len())
    }

    pub fn paths(&self) -> Result<Paths> {
        Ok(self.machine()?.paths(self.compute, self.quantisation, &self.base.config))
    }

    /// The model as an adapter is trained on it. Adapters store a hash of this, so it must not change.
    pub fn identity(&self) -> String {
        let model = files::fingerprint(&(
            &self.base.identity.fingerprint,
            self.quantisation,
            self.prompter.template(),
        ));
        if self.compute == Compute::F32 { model } else { files::fingerprint(&(model, self.compute)) }
    }

    /// All that the model's outputs depend on, beside their input. The processor is not part of it, so
    /// results move between machines.
    pub fn fingerprint(&self) -> String {
        files::fingerprint(&(self.identity(), RESULTS_REVISION))
    }

    /// Each record with its first `passages` passages, as the model will see it.
    pub fn prompt_texts<'a>(
        &self,
        records: impl IntoIterator<Item = &'a Record>,
        passages: usize,
    ) -> Result<Vec<PromptText>> {
        let fit = |record: &Record| {
            self.prompter
                .fit(&record.top(passages))
                .map_err(|error| Error::from(error).at(&record.line.place))
        };
        records.into_iter().map(fit).collect()
    }

    /// The untrained model's samples for each request.
    pub fn sample(
        &self,
        task: &str,
        memo: &mut SampleMemo,
        requests: &[Request],
        sampling: Sampling,
    ) -> Result<Vec<Vec<Completion>>> {
        let setting = files::fingerprint(&(self.fingerprint(), sampling));
        let key = |request: &Request| {
            files::fingerprint(&(&setting, &request.prompt, request.samples, request.seed))
        };
        memo.fill(task, requests, self.batch(), key, || {
            let engine = self.engine()?;
            Ok(move |batch: &[Request]| Ok(engine.sample(&self.prompter, batch, &sampling)?))
        })
    }

    /// The untrained model's likeliest answer to each prompt.
    pub fn answer(
        &self,
        task: &str,
        memo: &mut SampleMemo,
        prompts: Vec<Vec<u32>>,
    ) -> Result<Vec<Completion>> {
        let requests: Vec<Request> =
            prompts.into_iter().map(|prompt| Request { prompt, samples: 1, seed: 0 }).collect();
        Ok(self.sample(task, memo, &requests, Sampling::GREEDY)?.into_iter().flatten().collect())
    }

    /// The untrained model's log-probabilities of each pair's answers.
    pub fn references(&self, task: &str, memo: &mut Memo<LogProbs>, pairs: &[Pair]) -> Result<Vec<LogProbs>> {
        let setting = self.fingerprint();
        let key = |pair: &Pair| files::fingerprint(&(&setting, &pair.prompt, &pair.chosen, &pair.rejected));
        memo.fill(task, pairs, self.batch() / BATCH * PASS, key, || {
            let engine = self.engine()?;
            Ok(move |batch: &[Pair]| Ok(engine.references(batch)?))
        })
    }

    /// After each prompt, the softmax over two words, for the first of them.
    pub fn chance_of(
        &self,
        words: [&str; 2],
        task: &str,
        memo: &mut Memo<LogProbs>,
        prompts: &[Vec<u32>],
    ) -> Result<Vec<f64>> {
        let mut answers = [self.prompter.answer(words[0])?, self.prompter.answer(words[1])?];
        // Without the stop token, since an untrained model may go on.
        answers.iter_mut().for_each(|tokens| tokens.truncate(tokens.len() - 1));
        let pair = |prompt: &Vec<u32>| Pair::new([prompt.clone(), Vec::new()], answers.clone(), Quadrant::UN);
        let both = self.references(task, memo, &prompts.iter().map(pair).collect::<Vec<_>>())?;
        Ok(both.into_iter().map(chance_of_chosen).collect())
    }

    /// A copy of the adapter goes to each device, and stays there while the result lives.
    pub fn with_adapter(&self, weights: &AdapterWeights) -> Result<Box<dyn AdaptedEngine>> {
        Ok(self.engine()?.with_adapter(weights))
    }
}

/// The softmax over the two answers.
pub fn chance_of_chosen(LogProbs { chosen, rejected }: LogProbs) -> f64 {
    1.0 / (1.0 + (rejected - chosen).exp())
}
