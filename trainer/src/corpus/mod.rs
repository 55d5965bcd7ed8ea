//! Passages for questions that have none, and near misses for a set that has only gold ones.

mod cutting;
pub mod documents;
mod index;

use shared::{Passage, answers};

pub use self::{cutting::cut, index::Index};
use crate::{
    data::{Record, question_hash, whole_text},
    error::Result,
    matching,
    recipe::Recipe,
};

/// Near misses are sought among this many of the best passages.
const CANDIDATES: usize = 50;

pub struct Supplier<'a> {
    recipe: &'a Recipe,
    index: Option<Index>,
}

impl<'a> Supplier<'a> {
    /// Without a corpus, near misses come from the passages of `records`.
    pub fn new<'r>(recipe: &'a Recipe, records: impl Iterator<Item = &'r Record>) -> Result<Self> {
        let corpus = &recipe.corpus;
        let index = if !corpus.path.is_empty() {
            Some(Index::of_corpus(&corpus.path, corpus.passage_words, recipe.data.skip_bad)?)
        } else if corpus.near_misses > 0.0 {
            Some(Index::of_passages(records.flat_map(|record| &record.query.passages))?)
        } else {
            None
        };
        Ok(Self { recipe, index })
    }

    pub fn complete(recipe: &'a Recipe, records: Vec<Record>) -> Result<Vec<Record>> {
        Self::new(recipe, records.iter())?.supply(records)
    }

    /// Each near miss follows the record that it was made from.
    pub fn supply(&self, records: Vec<Record>) -> Result<Vec<Record>> {
        let Some(index) = &self.index else { return Ok(records) };
        let mut supplied = Vec::new();
        for mut record in records {
            if record.query.passages.is_empty() && !self.recipe.corpus.path.is_empty() {
                record.set_passages(index.search(&record.query.question, self.recipe.data.passages)?);
            }
            let near_miss = self.near_miss(index, &record)?;
            supplied.extend([record].into_iter().chain(near_miss));
        }
        Ok(supplied)
    }

    /// The question again, with the best passages that lack its answer.
    fn near_miss(&self, index: &Index, record: &Record) -> Result<Option<Record>> {
        let (own, accepted) = (record.top(self.recipe.data.passages).passages, record.accepted());
        let holds_answer = |passage: &Passage| {
            let text = whole_text(passage);
            accepted.iter().any(|alias| {
                answers::contains(&text, alias) || matching::overlaps(&text, alias, &record.query.question)
            })
        };
        // Another seed than the split's, whose first questions are the test set.
        let draw = question_hash(!self.recipe.data.split_seed, record) as f64 / u64::MAX as f64;
        if draw > self.recipe.corpus.near_misses || !own.iter().any(holds_answer) {
            return Ok(None);
        }
        let mut passages = index.search(&record.query.question, CANDIDATES + own.len())?;
        passages.retain(|passage| !holds_answer(passage));
        // As many as the original, or their number would give the label away.
        passages.truncate(own.len());
        if passages.is_empty() {
            return Ok(None);
        }
        let mut near_miss = Record { context_answer: None, ..record.clone() };
        near_miss.line.fields.shift_remove("context_answer");
        near_miss.set_id(format!("{}-near-miss", record.query.id));
        near_miss.set_passages(passages);
        Ok(Some(near_miss))
    }
}
