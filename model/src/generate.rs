//! Batched decoding with a key-value cache. Samples that agree so far are computed once.

use kernels::{Kernels, Rows};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use serde::{Deserialize, Serialize};

use crate::{
    Adapter, Decoder, Error, Forest, Sampling, read_values,
    sampling::{draw, log_sum_exp},
};

/// Prompt tokens in one batch, after sharing. It bounds the cache.
pub const BATCH_TOKENS: usize = 4096;
/// Prompts in one batch.
const BATCH_PROMPTS: usize = 128;
/// Branches whose logits are held at once.
const LOGIT_ROWS: usize = 64;

/// Says where an answer stops.
pub trait Ending: Sync {
    /// The answer's text, once `tokens` are all of it.
    fn finished_answer(&self, tokens: &[u32]) -> Option<String>;
}

#[derive(Clone, Debug)]
pub struct Request {
    pub prompt: Vec<u32>,
    /// With 0, only the prompt's final state is computed.
    pub samples: usize,
    /// A request's samples depend on this, and not on the other requests.
    pub seed: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Completion {
    /// The first line, trimmed.
    pub text: String,
    /// Summed over `tokens`, before any sampling filter.
    pub log_probability: f64,
    /// The one that ended the answer included.
    pub tokens: usize,
}

/// Samples of one request that have drawn the same tokens so far.
struct Branch {
    request: usize,
    slot: usize,
    tokens: Vec<u32>,
    log_probability: f64,
    samples: Vec<usize>,
}

/// The samples of each request.
pub async fn generate<B: Kernels>(
    decoder: &Decoder<B>,
    adapter: Option<&Adapter<B>>,
    ending: &dyn Ending,
    requests: &[Request],
    sampling: &Sampling,
) -> Result<Vec<Vec<Completion>>, Error> {
    generate_reading(decoder, adapter, ending, requests, sampling, async |_| Ok(())).await
}

/// Before a batch is decoded, `read` gets the final state at each of its prompts' last tokens.
pub(crate) async fn generate_reading<B: Kernels>(
    decoder: &Decoder<B>,
    adapter: Option<&Adapter<B>>,
    ending: &dyn Ending,
    mut requests: &[Request],
    sampling: &Sampling,
    mut read: impl AsyncFnMut(Rows<B>) -> Result<(), Error>,
) -> Result<Vec<Vec<Completion>>, Error> {
    let mut completions = Vec::new();
    while !requests.is_empty() {
        let (mut forest, mut ends) = (Forest::default(), Vec::new());
        while ends.len() < requests.len().min(BATCH_PROMPTS) && forest.len() < BATCH_TOKENS {
            ends.push(forest.add_prompt(&requests[ends.len()].prompt));
        }
        let (taken, rest) = requests.split_at(ends.len());
        let mut batch = Batch::new(forest, &ends, taken, ending, sampling);

        let mut cache = decoder.cache(&batch.forest);
        let mut first_slot = 0;
        let mut fresh = decoder.advance(&batch.forest, &mut cache, adapter);
        read(fresh.clone().select(0, decoder.indices(ends))).await?;
        while !batch.branches.is_empty() {
            let (branches, next_first_slot) = (std::mem::take(&mut batch.branches), batch.forest.len());
            for branches in branches.chunks(LOGIT_ROWS) {
                let rows = decoder.indices(branches.iter().map(|branch| branch.slot - first_slot));
                let logits = read_values(decoder.output().logits(&fresh.clone().select(0, rows))).await?;
                batch.step(branches, logits.chunks(decoder.config().vocabulary));
            }
            first_slot = next_first_slot;
            if !batch.branches.is_empty() {
                fresh = decoder.advance(&batch.forest, &mut cache, adapter);
            }
        }
        completions.extend(batch.completions);
        requests = rest;
    }
    Ok(completions)
}

/// The host's side of decoding.
struct Batch<'a> {
    forest: Forest,
    branches: Vec<Branch>,
    completions: Vec<Vec<Completion>>,
    generators: Vec<ChaCha8Rng>,
    requests: &'a [Request],
    ending: &'a dyn Ending,
    sampling: &'a Sampling,
}

impl<'a> Batch<'a> {
    fn new(
        forest: Forest,
        ends: &[usize],
        requests: &'a [Request],
        ending: &'a dyn Ending,
        sampling: &'a Sampling,
    ) -> Self {
        let start = |(request, &slot): (usize, &usize)| {
            let samples = (0..requests[request].samples).collect();
            Branch { request, slot, tokens: Vec::new(), log_probability: 0.0, samples }
        };
        Self {
            forest,
            branches: ends
                .iter()
                .enumerate()
                .map(start)
                .filter(|branch| !branch.samples.is_empty())
                .collect(),
            completions: requests
                .iter()
                .map(|request| vec![Completion::default(); request.samples])
                .collect(),
            generators: requests.iter().map(|request| ChaCha8Rng::seed_from_u64(request.seed)).collect(),
            requests,
            ending,
            sampling,
        }
    }

    /// Draws a token for every sample, given each branch's logits.
    fn step<'l>(&mut self, branches: &[Branch], logits: impl Iterator<Item = &'l [f32]>) {
        for (branch, logits) in branches.iter().zip(logits) {
            let seen = self.requests[branch.request].prompt.iter().chain(&branch.tokens).copied();
            let candidates = self.sampling.candidates(logits, seen);
            let generator = &mut self.generators[branch.request];
            let mut drawn: Vec<(u32, usize)> = branch
                .samples
                .iter()
                .map(|&sample| (draw(&candidates, generator.random()), sample))
                .collect();
            drawn.sort_unstable();
            let normaliser = log_sum_exp(logits);
            for agreeing in drawn.chunk_by(|a, b| a.0 == b.0) {
                let token = agreeing[0].0;
                self.grow(
                    token,
                    Branch {
                        tokens: [&branch.tokens[..], &[token]].concat(),
                        log_probability: branch.log_probability + f64::from(logits[token as usize])
                            - normaliser,
                        samples: agreeing.iter().map(|&(_, sample)| sample).collect(),
                        ..*branch
                    },
                );
            }
        }
    }

    /// Finishes a branch that has just drawn `token`, or gives the token a slot.
    fn grow(&mut self, token: u32, mut branch: Branch) {
        if let Some(text) = self.ending.finished_answer(&branch.tokens) {
            let completion =
                Completion { text, log_probability: branch.log_probability, tokens: branch.tokens.len() };
            branch
                .samples
                .iter()
                .for_each(|&sample| self.completions[branch.request][sample] = completion.clone());
        } else {
            branch.slot = self.forest.push(Some(branch.slot), token);
            self.branches.push(branch);
        }
    }
}
