//! A question's pool of ten passages, and the three of them that a retriever would give.

use rand::{SeedableRng, rngs::ChaCha8Rng, seq::IndexedRandom};
use records::corpus::Index;
use shared::{Passage, answers};
use support::{Result, files};

use super::{Item, Sourced};

pub const HARD: usize = 4;
const EASY: usize = 5;
const TOP: usize = 3;
const CANDIDATES: usize = 100;

impl Item {
    fn admits(&self, passage: &Passage) -> bool {
        let is_new = !self.hard_negatives.iter().chain(&self.easy_negatives).any(|other| other == passage);
        is_new && !passage.text.is_empty() && !answers::contains(&passage.text, &self.answers[0])
    }

    pub fn offer_hard(&mut self, passage: Passage) {
        if self.hard_negatives.len() < HARD && self.admits(&passage) {
            self.hard_negatives.push(passage);
        }
    }
}

/// Near misses among the articles stand in for hard negatives that gave the answer away. An item that still has no
/// full pool is left out.
pub fn complete(mut items: Vec<Item>, sourced: &[Sourced], seed: u32) -> Result<Vec<Item>> {
    let index = Index::of_passages(sourced.iter().flat_map(|one| &one.passages))?;
    let all: Vec<(&String, &Passage)> =
        sourced.iter().flat_map(|one| one.passages.iter().map(move |passage| (&one.url, passage))).collect();
    for item in &mut items {
        index
            .search(&item.question, CANDIDATES)?
            .into_iter()
            .for_each(|passage| item.offer_hard(Passage::untitled(passage.text)));
        for (url, passage) in
            all.sample(&mut ChaCha8Rng::seed_from_u64(files::seed_from(&(seed, &item.id))), CANDIDATES)
        {
            let passage = Passage::untitled(&passage.text);
            if item.easy_negatives.len() < EASY && **url != item.url && item.admits(&passage) {
                item.easy_negatives.push(passage);
            }
        }
    }
    items.retain(|item| item.hard_negatives.len() == HARD && item.easy_negatives.len() == EASY);
    Ok(items)
}

/// By BM25 within the pool, with `gold` in the gold passage's place. It need not be among them.
pub fn top(item: &Item, gold: &Passage) -> Result<Vec<Passage>> {
    let pool = || item.hard_negatives.iter().chain([gold]).chain(&item.easy_negatives);
    let mut ranked = Index::of_passages(pool())?.search(&item.question, TOP)?;
    let unmatched: Vec<Passage> =
        pool().filter(|passage| !ranked.contains(passage)).take(TOP - ranked.len()).cloned().collect();
    ranked.extend(unmatched);
    Ok(ranked)
}
