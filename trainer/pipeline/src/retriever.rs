//! Passages for questions that have none, and near misses for a set that has only gold ones.

use std::collections::HashSet;

use records::{Record, corpus::Index, groups::question_hash, matching, whole_text};
use shared::Passage;
use support::Result;
use tracing::info;

use crate::recipe::Recipe;

/// Near misses are sought among this many of the best passages.
const CANDIDATES: usize = 50;
/// With a smaller share of questions whose passages lack the answer, pairs would only repeat those few.
const FEWEST_NOISY: f64 = 0.1;
/// Then this share of the gold questions gets a near miss, which makes two in five Noisy.
const FILLING_SHARE: f64 = 0.7;

pub struct Retriever {
    recipe: Recipe,
    index: Option<Index>,
}

impl Retriever {
    pub fn new(recipe: &Recipe) -> Result<Self> {
        let corpus = Some(&recipe.corpus).filter(|corpus| !corpus.path.is_empty());
        let index =
            corpus.map(|corpus| Index::of_corpus(&corpus.path, corpus.passage_words, recipe.data.skip_bad));
        Ok(Self { recipe: recipe.clone(), index: index.transpose()? })
    }

    /// Without a corpus, near misses come from the passages of `records`.
    pub fn or_among<'r>(self, records: impl Iterator<Item = &'r Record>) -> Result<Self> {
        let own = || Index::of_passages(records.flat_map(|record| &record.query.passages));
        Ok(Self { index: Some(self.index.map_or_else(own, Ok)?), ..self })
    }

    /// With the passages and the near misses that the recipe asks for.
    pub fn complete(recipe: &Recipe, records: Vec<Record>) -> Result<Vec<Record>> {
        let (supplier, share) = (Self::new(recipe)?, recipe.corpus.near_misses);
        let records = supplier.retrieve(records)?;
        if share == 0.0 {
            return Ok(records);
        }
        supplier.or_among(records.iter())?.with_near_misses(records, share, &HashSet::new())
    }

    /// Gives passages from the corpus, if there is one, to the records that have none.
    pub fn retrieve(&self, mut records: Vec<Record>) -> Result<Vec<Record>> {
        let Some(index) = &self.index else { return Ok(records) };
        for record in records.iter_mut().filter(|record| record.query.passages.is_empty()) {
            record.set_passages(index.search(&record.query.question, self.recipe.data.passages)?);
            record.retrieved = true;
        }
        Ok(records)
    }

    /// The share of near misses that `training` needs in order to teach abstention. Most often none.
    pub fn share_needed(&self, training: &[Record]) -> f64 {
        let Recipe { corpus, matching, data, .. } = &self.recipe;
        let enough = (FEWEST_NOISY * training.len() as f64).ceil() as usize;
        let is_noisy = |record: &&Record| {
            let texts: Vec<String> = record.top(data.passages).passages.iter().map(whole_text).collect();
            matching.gold_answer(record, &texts).is_none() && !matching.is_undecided(record, &texts)
        };
        let noisy = training.iter().filter(is_noisy).take(enough).count();
        if !corpus.fill_with_near_misses || corpus.near_misses > 0.0 || noisy == enough {
            return 0.0;
        }
        info!(
            "Only {noisy} of {} training questions lack their answer in their passages, so near misses are added",
            training.len()
        );
        FILLING_SHARE
    }

    /// Each near miss follows the record that it was made from, and has none of the `barred` texts.
    pub fn with_near_misses(
        &self,
        records: Vec<Record>,
        share: f64,
        barred: &HashSet<String>,
    ) -> Result<Vec<Record>> {
        let Some(index) = self.index.as_ref().filter(|_| share > 0.0) else { return Ok(records) };
        let mut supplied = Vec::new();
        for record in records {
            // Another seed than the split's, whose first questions are the test set.
            let draw = question_hash(!self.recipe.data.split_seed, &record) as f64 / u64::MAX as f64;
            let near_miss = if draw > share { None } else { self.near_miss(index, &record, barred)? };
            supplied.extend([record].into_iter().chain(near_miss));
        }
        Ok(supplied)
    }

    /// The question again, with the best passages that lack its answer.
    fn near_miss(&self, index: &Index, record: &Record, barred: &HashSet<String>) -> Result<Option<Record>> {
        let own = record.top(self.recipe.data.passages).passages;
        let holds_answer = |passage: &Passage| matching::may_answer(record, &whole_text(passage));
        if !own.iter().any(holds_answer) {
            return Ok(None);
        }
        let found = index.search(&record.query.question, CANDIDATES + own.len())?.into_iter();
        let found = found.filter(|passage| !barred.contains(&passage.text) && !holds_answer(passage));
        // As many as the original, or their number would give the label away.
        let passages: Vec<Passage> = found.take(own.len()).collect();
        if passages.is_empty() {
            return Ok(None);
        }
        let mut near_miss = record.clone();
        near_miss.drop_context_answer();
        near_miss.set_id(format!("{}-near-miss", record.query.id));
        near_miss.set_passages(passages);
        Ok(Some(near_miss))
    }
}
