//! Dividing a recipe's questions into those to train on, to tune on and to report on.

use std::collections::HashSet;

use shared::answers::normalise;

use super::{Record, Sources, read_sources};
use crate::{
    error::{Result, refuse},
    files,
    recipe::Data,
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

impl Deck {
    fn read(sources: &Sources, wanted: usize, data: &Data) -> Result<Self> {
        let card = |(position, record): (usize, Record)| Card {
            hash: files::seed_from(&(data.split_seed, normalise(&record.query.question))),
            position,
            record,
        };
        let mut cards: Vec<Card> =
            read_sources(sources, wanted, data.passages)?.into_iter().enumerate().map(card).collect();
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
    pub fn read(data: &Data) -> Result<Self> {
        let has_test = !data.test.all().is_empty();
        let wanted = data.train_questions as f64 / if has_test { 1.0 } else { 1.0 - TEST_SHARE };
        let mut pool = Deck::read(&data.train, wanted.ceil() as usize, data)?;
        let test =
            if has_test { Deck::read(&data.test, data.test_questions, data)? } else { pool.deal(TEST_SHARE) };
        let (mut training, test) = (pool.at_most(data.train_questions), test.at_most(data.test_questions));
        let held_out = training.deal(data.held_out);
        if training.0.is_empty() || test.0.is_empty() {
            refuse!("{} has too few different questions to set some aside for testing. Add more", data.train);
        }
        let (training, held_out) = (training.into_records(), held_out.into_records());
        let calibration = Self::calibration(data, &training)?;
        let test = without_questions_of(&calibration, test.into_records());
        if test.is_empty() {
            refuse!("every test question is a calibration question. Lower data.calibration_questions");
        }
        Ok(Self { training, held_out, calibration, test })
    }

    /// Questions that were `trained` on would flatter the error rate, so they are left out.
    pub fn calibration(data: &Data, trained: &[Record]) -> Result<Vec<Record>> {
        if data.calibration.all().is_empty() {
            return Ok(Vec::new());
        }
        let deck = Deck::read(&data.calibration, data.calibration_questions, data)?;
        Ok(without_questions_of(trained, deck.at_most(data.calibration_questions).into_records()))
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
        let train = Sources::One(path.display().to_string());
        let data = Data {
            train,
            test: Sources::Pooled(Vec::new()),
            calibration: Sources::Pooled(Vec::new()),
            calibration_questions: 0,
            train_questions: 0,
            test_questions: 0,
            held_out: 0.1,
            split_seed: 0,
            passages: 3,
        };
        let Split { training, held_out, test, .. } = Split::read(&data).unwrap();
        assert_eq!([training.len(), held_out.len(), test.len()], [63, 9, 21]);
        let distinct = |part: Vec<Record>| {
            part.into_iter().map(|record| record.query.question).collect::<HashSet<_>>().len()
        };
        assert_eq!([training, held_out, test].map(distinct), [21, 3, 7]);
    }
}
