//! A loaded base model with its prompt builder.

use engine::{Device, Engine};
use model::{AdapterWeights, AssessmentInput, Completion, Prompter, Request, Sampling, Shown, Template};
use shared::{Assessment, Query};

use crate::{
    base::Base,
    data::Record,
    error::{Error, Result},
    files,
    memo::Memo,
};

/// Questions between two saves. Larger batches decode more efficiently, and lose more to a kill.
pub const BATCH: usize = 64;

pub type SampleMemo = Memo<Vec<Completion>>;

pub struct Backbone {
    pub base: Base,
    pub prompter: Prompter,
    pub engine: Box<dyn Engine>,
}

impl Backbone {
    pub fn load(base: Base, template: Template, device: Device) -> Result<Self> {
        Ok(Self { prompter: base.prompter(template)?, engine: base.load(device)?, base })
    }

    /// Each record with its first `passages` passages, as the model will see it.
    pub fn show(&self, records: &[Record], passages: usize) -> Result<Vec<Shown>> {
        let fit = |record: &Record| {
            self.prompter
                .fit(&record.top(passages))
                .map_err(|error| Error::from(error).at(&record.line.place))
        };
        records.iter().map(fit).collect()
    }

    /// The untrained model's samples for each request.
    pub fn sample(
        &self,
        task: &str,
        memo: &mut SampleMemo,
        requests: &[Request],
        sampling: Sampling,
    ) -> Result<Vec<Vec<Completion>>> {
        let setting =
            files::fingerprint(&(&self.base.identity.fingerprint, self.prompter.template(), sampling));
        let key = |request: &Request| {
            files::fingerprint(&(&setting, &request.prompt, request.samples, request.seed))
        };
        memo.fill(task, requests, BATCH, key, |batch| {
            Ok(self.engine.sample(&self.prompter, batch, &sampling)?)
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

    pub fn assess(&self, adapter: &AdapterWeights, gamma: f64, queries: &[Query]) -> Result<Vec<Assessment>> {
        Ok(self.engine.assess(adapter, AssessmentInput { prompter: &self.prompter, gamma, queries })?)
    }
}
