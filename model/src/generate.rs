//! Batched decoding with a key-value cache. Samples that agree so far are computed once.

use kernels::{Kernels, Rows};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use serde::{Deserialize, Serialize};

use crate::{
    Adapter, Decoder, Ending, Error, Forest, Sampling,
    choices::Choices,
    decoder::Cache,
    logits::LogitRows,
    sampling::{draw, highest, likeliest_of},
};

/// Prompt tokens in one batch, after sharing. It bounds the cache.
pub const BATCH_TOKENS: usize = 4096;
/// Prompts in one batch.
const BATCH_PROMPTS: usize = 128;
/// Branches whose logits are held at once.
const LOGIT_ROWS: usize = 64;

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
    /// The length limit ended it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut: bool,
    /// Summed over `tokens`, before any sampling filter.
    pub log_probability: f64,
    /// The one that ended the answer included.
    pub tokens: usize,
    /// Only on request: at each step, the likeliest tokens with their probabilities, likeliest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub alternatives: Vec<Vec<(u32, f32)>>,
}

/// Samples of one request that have drawn the same tokens so far.
struct Branch {
    request: usize,
    slot: usize,
    tokens: Vec<u32>,
    log_probability: f64,
    alternatives: Vec<Vec<(u32, f32)>>,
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
    Generator::new(decoder, adapter, ending, *sampling).run(requests, None, async |_| Ok(Vec::new())).await
}

/// An earlier prompt's keys and values. A later one reads only the tokens from where it differs.
pub struct Prefix<B: Kernels> {
    prompt: Vec<u32>,
    cache: Cache<B>,
}

impl<B: Kernels> Prefix<B> {
    pub(crate) fn shared_with(&self, prompt: &[u32]) -> usize {
        self.prompt.iter().zip(prompt).take_while(|(a, b)| a == b).count()
    }
}

pub(crate) struct Generator<'a, B: Kernels> {
    pub decoder: &'a Decoder<B>,
    pub adapter: Option<&'a Adapter<B>>,
    pub ending: &'a dyn Ending,
    pub sampling: Sampling,
    /// How many of each step's likeliest tokens to keep.
    pub alternatives: usize,
    /// An answer is given up once it is less likely than this.
    pub least_probability: f64,
}

impl<'a, B: Kernels> Generator<'a, B> {
    pub fn new(
        decoder: &'a Decoder<B>,
        adapter: Option<&'a Adapter<B>>,
        ending: &'a dyn Ending,
        sampling: Sampling,
    ) -> Self {
        Self { decoder, adapter, ending, sampling, alternatives: 0, least_probability: 0.0 }
    }

    /// Before a batch is decoded, `read` gets the final state at each of its prompts' last tokens. It may return what each
    /// can say, and those are then decoded greedily.
    /// `prefix` must come from the same decoder and adapter, and is left for the next call.
    pub async fn run<'c>(
        &self,
        mut requests: &[Request],
        mut prefix: Option<&mut Option<Prefix<B>>>,
        mut read: impl AsyncFnMut(Rows<B>) -> Result<Vec<Option<Choices<'c>>>, Error>,
    ) -> Result<Vec<Vec<Completion>>, Error> {
        let (&Self { decoder, adapter, .. }, mut completions) = (self, Vec::new());
        let arithmetic = decoder.compute().for_inference();
        while !requests.is_empty() {
            let (mut forest, mut ends) = (Forest::default(), Vec::new());
            while ends.len() < requests.len().min(BATCH_PROMPTS) && forest.len() < BATCH_TOKENS {
                ends.push(forest.add_prompt(&requests[ends.len()].prompt));
            }
            let (taken, rest) = requests.split_at(ends.len());
            let mut batch = Batch::new(forest, &ends, taken, self);

            let mut cache = decoder.cache(&batch.forest);
            if let Some(earlier) = prefix.as_deref_mut().and_then(Option::take) {
                let common = earlier.shared_with(&taken[0].prompt);
                // Each prompt's last state is needed, so its last token is read again.
                cache = earlier.cache;
                cache.slots = ends.iter().copied().fold(common, usize::min);
            }
            let mut first_slot = cache.slots;
            let mut fresh = decoder.advance(&batch.forest, &mut cache, adapter, arithmetic);
            batch.choices =
                read(fresh.clone().select(0, decoder.indices(ends.iter().map(|end| end - first_slot))))
                    .await?;
            while !batch.branches.is_empty() {
                let (branches, next_first_slot) = (std::mem::take(&mut batch.branches), batch.forest.len());
                for branches in branches.chunks(LOGIT_ROWS) {
                    let rows = decoder.indices(branches.iter().map(|branch| branch.slot - first_slot));
                    let logits = decoder.output().logits(&fresh.clone().select(0, rows), arithmetic);
                    batch.step(branches, &LogitRows::read(logits, batch.reach(branches)).await?)?;
                }
                first_slot = next_first_slot;
                if !batch.branches.is_empty() {
                    fresh = decoder.advance(&batch.forest, &mut cache, adapter, arithmetic);
                }
            }
            if let Some(prefix) = &mut prefix {
                **prefix = Some(Prefix { prompt: taken[0].prompt.clone(), cache });
            }
            completions.extend(batch.completions);
            requests = rest;
        }
        Ok(completions)
    }
}

/// The host's side of decoding.
struct Batch<'a, 'c> {
    forest: Forest,
    branches: Vec<Branch>,
    completions: Vec<Vec<Completion>>,
    generators: Vec<ChaCha8Rng>,
    /// For each request, or for none.
    choices: Vec<Option<Choices<'c>>>,
    requests: &'a [Request],
    ending: &'a dyn Ending,
    sampling: Sampling,
    alternatives: usize,
    least_log_probability: f64,
}

impl<'a> Batch<'a, '_> {
    fn new<B: Kernels>(
        forest: Forest,
        ends: &[usize],
        requests: &'a [Request],
        by: &Generator<'a, B>,
    ) -> Self {
        let start = |(request, &slot): (usize, &usize)| {
            let samples = (0..requests[request].samples).collect();
            Branch {
                request,
                slot,
                tokens: Vec::new(),
                log_probability: 0.0,
                alternatives: Vec::new(),
                samples,
            }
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
            choices: Vec::new(),
            requests,
            ending: by.ending,
            sampling: by.sampling,
            alternatives: by.alternatives,
            least_log_probability: by.least_probability.ln(),
        }
    }

    fn seen<'s>(&'s self, branch: &'s Branch) -> impl Iterator<Item = u32> + 's {
        self.requests[branch.request].prompt.iter().chain(&branch.tokens).copied()
    }

    /// How many of its likeliest tokens any of the branches needs. `None` is all, as guided decoding needs.
    fn reach(&self, branches: &[Branch]) -> Option<usize> {
        let most = |most: usize, branch| Some(most.max(self.sampling.reach(self.seen(branch))?));
        branches.iter().try_fold(self.alternatives, most).filter(|_| self.choices.iter().all(Option::is_none))
    }

    /// Draws a token for every sample, given each branch's logits.
    fn step(&mut self, branches: &[Branch], logits: &LogitRows) -> Result<(), Error> {
        for (branch, logits) in branches.iter().zip(logits.each()) {
            let candidates = match self.choices.get_mut(branch.request).and_then(Option::as_mut) {
                Some(choices) => vec![(likeliest_of(&choices.after(&branch.tokens)?, logits.values), 1.0)],
                None => self
                    .sampling
                    .candidates(logits.values, self.seen(branch).filter_map(|token| logits.place_of(token))),
            };
            let generator = &mut self.generators[branch.request];
            let mut drawn: Vec<(u32, usize)> = branch
                .samples
                .iter()
                .map(|&sample| (draw(&candidates, generator.random()), sample))
                .collect();
            drawn.sort_unstable();
            let normaliser = logits.normaliser;
            let mut alternatives = branch.alternatives.clone();
            if self.alternatives > 0 {
                let chance =
                    |(place, logit)| (logits.token_at(place), (f64::from(logit) - normaliser).exp() as f32);
                alternatives
                    .push(highest(logits.values, self.alternatives).into_iter().map(chance).collect());
            }
            for agreeing in drawn.chunk_by(|a, b| a.0 == b.0) {
                let place = agreeing[0].0;
                let token = logits.token_at(place);
                self.grow(
                    token,
                    Branch {
                        tokens: [&branch.tokens[..], &[token]].concat(),
                        log_probability: branch.log_probability + f64::from(logits.values[place as usize])
                            - normaliser,
                        samples: agreeing.iter().map(|&(_, sample)| sample).collect(),
                        alternatives: alternatives.clone(),
                        ..*branch
                    },
                );
            }
        }
        Ok(())
    }

    /// Finishes a branch that has just drawn `token`, or gives the token a slot.
    fn grow(&mut self, token: u32, mut branch: Branch) {
        let given_up = || {
            (branch.log_probability < self.least_log_probability)
                .then(|| self.ending.unfinished_answer(&branch.tokens))
        };
        if let Some(text) = self.ending.finished_answer(&branch.tokens).or_else(given_up) {
            let Branch { log_probability, alternatives, .. } = branch;
            let cut = self.ending.is_cut(&branch.tokens);
            let completion =
                Completion { text, cut, log_probability, tokens: branch.tokens.len(), alternatives };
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
