//! Dividing a recipe's questions into those to train on, to tune on and to report on.

use std::collections::HashSet;

use shared::answers::normalise;

use super::{Answers, Record, Sources, read_sources};
use crate::{
    corpus::Supplier,
    error::{Result, refuse},
    files, matching,
    recipe::Recipe,
    shard::Shard,
};

/// The share of the training file that becomes the test set when there is no test file.
const TEST_SHARE: f64 = 0.2;

/// Each part is in its file's order.
pub struct Split {
    pub training: Vec<Record>,
    pub held_out: Vec<Record>,
    /// The recipe's own calibration questions, if it has any.
    pub calibration: Vec<Record>,
    pub test: Vec<Record>,
}

/// Records in the order of their questions' hashes. So a larger draw holds a smaller one, and the
/// records of one question are never split between two parts.
struct Deck(Vec<Card>);

struct Card {
    hash: u64,
    position: usize,
    record: Record,
}

/// The same for two ways of writing a question.
pub fn question_hash(seed: u32, record: &Record) -> u64 {
    files::seed_from(&(seed, normalise(&record.query.question)))
}

impl Deck {
    fn read(sources: &Sources, wanted: usize, answers: Answers, recipe: &Recipe) -> Result<Self> {
        let card = |(position, record)| Card {
            hash: question_hash(recipe.data.split_seed, &record),
            position,
            record,
        };
        let mut cards: Vec<Card> =
            read_sources(sources, wanted, answers, recipe)?.into_iter().enumerate().map(card).collect();
        cards.sort_by_key(|card| card.hash);
        Ok(Self(cards))
    }

    /// Takes the first `share` of the records, and those that repeat the last one's question.
    fn deal(&mut self, share: f64) -> Self {
        let wanted = (share * self.0.len() as f64).round() as usize;
        let end = wanted
            .checked_sub(1)
            .map_or(0, |last| self.0.partition_point(|card| card.hash <= self.0[last].hash));
        Self(self.0.drain(..end).collect())
    }

    /// A `limit` of 0 keeps all.
    fn at_most(mut self, limit: usize) -> Self {
        if limit > 0 {
            self.0.truncate(limit);
        }
        self
    }

    fn into_records(mut self) -> Vec<Record> {
        self.0.sort_by_key(|card| card.position);
        self.0.into_iter().map(|card| card.record).collect()
    }
}

fn without_questions_of(others: &[Record], mut records: Vec<Record>) -> Vec<Record> {
    let taken: HashSet<String> = others.iter().map(|record| normalise(&record.query.question)).collect();
    records.retain(|record| !taken.contains(&normalise(&record.query.question)));
    records
}

impl Split {
    pub fn read(recipe: &Recipe) -> Result<Self> {
        Self::read_with(recipe, Answers::Required)
    }

    pub fn read_with(recipe: &Recipe, answers: Answers) -> Result<Self> {
        let data = &recipe.data;
        let has_test = !data.test.all().is_empty();
        let wanted = data.train_questions as f64 / if has_test { 1.0 } else { 1.0 - TEST_SHARE };
        let mut pool = Deck::read(&data.train, wanted.ceil() as usize, answers, recipe)?;
        let test = if has_test {
            Deck::read(&data.test, data.test_questions, answers, recipe)?
        } else {
            pool.deal(TEST_SHARE)
        };
        let (mut training, test) = (pool.at_most(data.train_questions), test.at_most(data.test_questions));
        let held_out = training.deal(data.held_out);
        if training.0.is_empty() || test.0.is_empty() {
            refuse!("{} has too few different questions to set some aside for testing. Add more", data.train);
        }
        let [training, held_out, test] = [training, held_out, test].map(Deck::into_records);
        let supplier = Supplier::new(recipe, training.iter().chain(&held_out).chain(&test))?;
        let [training, held_out, test] = [training, held_out, test].map(|part| supplier.supply(part));
        let training = training?;
        let calibration = Self::calibration(recipe, &training)?;
        let (held_out, test) = (held_out?, without_questions_of(&calibration, test?));
        if test.is_empty() {
            refuse!("every test question is a calibration question. Lower data.calibration_questions");
        }
        Ok(Self { training, held_out, calibration, test })
    }

    /// Questions that were `trained` on would flatter the error rate, so they are left out.
    pub fn calibration(recipe: &Recipe, trained: &[Record]) -> Result<Vec<Record>> {
        Self::beside(recipe, &recipe.data.calibration, recipe.data.calibration_questions, trained)
    }

    /// Up to `limit` questions of `sources`, without the questions of `others`.
    pub fn beside(
        recipe: &Recipe,
        sources: &Sources,
        limit: usize,
        others: &[Record],
    ) -> Result<Vec<Record>> {
        if sources.all().is_empty() {
            return Ok(Vec::new());
        }
        let records = Deck::read(sources, limit, Answers::Required, recipe)?.at_most(limit).into_records();
        Supplier::complete(recipe, without_questions_of(others, records))
    }

    /// Whether these questions and the recipe go together.
    pub fn check(&self, recipe: &Recipe) -> Result<()> {
        self.warn_if_tested_on(&self.training);
        matching::warn_if_unsuited_to(&self.training, recipe);
        if recipe.data.passages > 0 && self.training.iter().all(|record| record.query.passages.is_empty()) {
            refuse!(
                "no question of {} has a passage. Give --corpus a folder of documents, or name their column with \
                 --map passages=NAME",
                recipe.data.train
            );
        }
        Ok(())
    }

    /// With only a shard's part of the held-out and test questions.
    pub fn part(&self, shard: Shard) -> Self {
        let [held_out, test] = [&self.held_out, &self.test].map(|records| shard.of(records).to_vec());
        Self { training: self.training.clone(), held_out, calibration: Vec::new(), test }
    }

    pub fn warn_if_tested_on(&self, trained: &[Record]) {
        let leaked = self.test.len() - without_questions_of(trained, self.test.clone()).len();
        if leaked > 0 {
            note!("warning: {leaked} test questions are training questions too, so the scores will flatter");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_records_of_one_question_stay_in_one_part() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("thrice.jsonl");
        let record = |at: usize| serde_json::json!({"question": format!("Why {}?", at % 31), "answers": "So", "ctxs": []});
        files::write_lines(&path, (0..93).map(record)).unwrap();
        let mut draft = crate::recipe::Draft::load(crate::recipe::DEFAULT).unwrap();
        draft.assign(&format!("data.train={}", path.display())).unwrap();
        let Split { training, held_out, test, .. } = Split::read(&draft.finish().unwrap()).unwrap();
        assert_eq!([training.len(), held_out.len(), test.len()], [63, 9, 21]);
        let distinct = |part: Vec<Record>| {
            part.into_iter().map(|record| record.query.question).collect::<HashSet<_>>().len()
        };
        assert_eq!([training, held_out, test].map(distinct), [21, 3, 7]);
    }
}
