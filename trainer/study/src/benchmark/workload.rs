//! Token sequences with the shape of real work, for a model that has no tokenizer.

use engine::{Pair, Random};
use model::{Config, Ending, Request};
use shared::Quadrant;

const QUESTION_TOKENS: usize = 16;
pub const ANSWER_TOKENS: usize = 6;
const DEMONSTRATION_TOKENS: usize = 56;
pub const SHORTEST_PAIR: usize = 2 * (QUESTION_TOKENS + ANSWER_TOKENS);

/// Ends every answer at the same length.
pub struct After(pub usize);

impl Ending for After {
    fn finished_answer(&self, tokens: &[u32]) -> Option<String> {
        (tokens.len() >= self.0).then(String::new)
    }
}

pub struct Workload {
    random: Random,
    vocabulary: usize,
}

impl Workload {
    pub fn new(config: &Config) -> Self {
        Self { random: Random::new(1), vocabulary: config.vocabulary }
    }

    pub fn tokens(&mut self, count: usize) -> Vec<u32> {
        (0..count).map(|_| self.random.within(0..self.vocabulary) as u32).collect()
    }

    /// `tokens`, at least [`SHORTEST_PAIR`], is the length of all four parts of each.
    pub fn pairs(&mut self, count: usize, tokens: usize) -> Vec<Pair> {
        let pair = |number: usize| {
            let prompts =
                [tokens - QUESTION_TOKENS - 2 * ANSWER_TOKENS, QUESTION_TOKENS].map(|it| self.tokens(it));
            Pair::new(prompts, [(); 2].map(|()| self.tokens(ANSWER_TOKENS)), Quadrant::ALL[number % 4])
        };
        (0..count).map(pair).collect()
    }

    /// Closed-book questions after the same demonstrations.
    pub fn probes(&mut self, count: usize, samples: usize) -> Vec<Request> {
        let demonstrations = self.tokens(DEMONSTRATION_TOKENS);
        let probe = |seed| Request {
            prompt: [&demonstrations[..], &self.tokens(QUESTION_TOKENS)].concat(),
            samples,
            seed,
        };
        (0..count as u64).map(probe).collect()
    }
}
