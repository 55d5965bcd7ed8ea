//! Dividing a recipe's questions into those to train on, to tune on and to report on.

use std::collections::HashSet;

use backbone::PassageSet;
use records::{
    Answers, Record, Sources,
    groups::{gold_passages, group_hashes, identity, question_hash},
};
use serde::Serialize;
use support::{Result, refuse};
use tracing::info;

use crate::{
    recipe::{Recipe, SplitBy},
    retriever::Retriever,
    shard::Shard,
    start,
};

/// The share of the training file that becomes the test set when there is no test file.
const TEST_SHARE: f64 = 0.2;
/// A file's own names for the part to test on, the surest first.
const TEST_PARTS: [&str; 6] = ["test", "validation", "valid", "val", "dev", "eval"];

/// Each part is in its file's order.
#[derive(Clone, Default)]
pub struct Split {
    pub training: Vec<Record>,
    pub held_out: Vec<Record>,
    /// The recipe's own calibration questions, if it has any.
    pub calibration: Vec<Record>,
    pub test: Vec<Record>,
    pub left_out: LeftOut,
    /// Training questions that are left out, since the adapter to go on from has trained on their passages.
    repeats: usize,
    /// The held-out questions were taken from the test's.
    pub is_tuned_on_test: bool,
    /// The test's answers are a teacher's.
    pub is_scored_against_teacher: bool,
}

/// How many test questions are not scored.
#[derive(Clone, Copy, Default, Serialize)]
pub struct LeftOut {
    pub also_in_training: usize,
    /// The adapter read their passages before its own pairs.
    pub on_trained_passages: usize,
    /// Nothing can tell whether their passages answer them.
    pub undecided: usize,
    /// Only a teacher has answered them.
    pub without_answers: usize,
}

/// Records in the order of their hashes. So a larger draw holds a smaller one, and the records that
/// have one hash are never split between two parts.
struct HashOrder(Vec<HashedRecord>);

struct HashedRecord {
    hash: u64,
    position: usize,
    record: Record,
}

impl HashOrder {
    fn new(records: Vec<Record>, by: SplitBy, seed: u32) -> Self {
        let hashes = match by {
            SplitBy::Passages => group_hashes(seed, &records),
            SplitBy::Questions => records.iter().map(|record| question_hash(seed, record)).collect(),
        };
        let hashed = |(position, (record, hash))| HashedRecord { hash, position, record };
        let mut all: Vec<HashedRecord> = records.into_iter().zip(hashes).enumerate().map(hashed).collect();
        all.sort_by_key(|hashed| hashed.hash);
        Self(all)
    }

    /// Takes the first `share` of the records, and the rest of the last one's group. A group that is most
    /// of them stays.
    fn deal(&mut self, share: f64) -> Self {
        let (wanted, mut taken, mut hashes) =
            ((share * self.0.len() as f64).round() as usize, 0, HashSet::new());
        for group in self.0.chunk_by(|a, b| a.hash == b.hash).filter(|group| 2 * group.len() <= self.0.len())
        {
            if taken < wanted {
                taken += group.len();
                hashes.insert(group[0].hash);
            }
        }
        Self(self.0.extract_if(.., |hashed| hashes.contains(&hashed.hash)).collect())
    }

    /// A `limit` of 0 keeps all.
    fn at_most(mut self, limit: usize) -> Self {
        if limit > 0 {
            self.0.truncate(limit);
        }
        self
    }

    fn into_records(mut self) -> Vec<Record> {
        self.0.sort_by_key(|hashed| hashed.position);
        self.0.into_iter().map(|hashed| hashed.record).collect()
    }
}

/// Takes out the records that the file itself sets aside for testing, if it has others too.
fn own_test_part(records: &mut Vec<Record>, by: SplitBy) -> Option<Vec<Record>> {
    let is_of = |part: &str, record: &Record| record.part().is_some_and(|name| name == part);
    let part = TEST_PARTS.into_iter().find(|part| records.iter().any(|record| is_of(part, record)))?;
    let is_divided = by == SplitBy::Passages && !records.iter().all(|record| is_of(part, record));
    is_divided.then(|| records.extract_if(.., |record| is_of(part, record)).collect())
}

/// Up to `limit` questions to test on.
fn draw(recipe: &Recipe, sources: &Sources, limit: usize, answers: Answers) -> Result<Vec<Record>> {
    let mut records = recipe.questions(sources, limit, answers)?;
    let records = own_test_part(&mut records, recipe.data.split).unwrap_or(records);
    Ok(HashOrder::new(records, SplitBy::Questions, recipe.data.split_seed).at_most(limit).into_records())
}

/// Returns how many it removed.
fn remove_questions_of<'a>(others: impl IntoIterator<Item = &'a Record>, records: &mut Vec<Record>) -> usize {
    let taken: HashSet<String> = others.into_iter().map(identity).collect();
    records.extract_if(.., |record| taken.contains(&identity(record))).count()
}

pub(crate) fn remove_questions_on(passages: &PassageSet, records: &mut Vec<Record>) -> usize {
    records.extract_if(.., |record| passages.has_any(gold_passages(record))).count()
}

impl Split {
    /// With no test question that is trained or tuned on.
    pub fn read(recipe: &Recipe, answers: Answers) -> Result<Self> {
        let mut split = Self::read_after(recipe, answers, None)?;
        let Some(adapter) = start::adapter(recipe)? else { return Ok(split) };
        let trained = adapter.passages.all();
        split.test_apart_from(&trained)?;
        split.train_apart_from(&trained, recipe);
        Ok(split)
    }

    /// Nothing is measured on a passage that was `trained` on.
    pub fn test_apart_from(&mut self, trained: &PassageSet) -> Result<()> {
        remove_questions_on(trained, &mut self.held_out);
        remove_questions_on(trained, &mut self.calibration);
        self.left_out.on_trained_passages += remove_questions_on(trained, &mut self.test);
        if self.test.is_empty() {
            refuse!(
                "the adapter has trained on the passage of every test question. Give --test other questions"
            );
        }
        Ok(())
    }

    pub fn train_apart_from(&mut self, trained: &PassageSet, recipe: &Recipe) {
        if !recipe.data.repeat_passages {
            self.repeats = remove_questions_on(trained, &mut self.training);
        }
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        [&self.training, &self.held_out, &self.calibration, &self.test].into_iter().flatten()
    }

    /// Every passage of the questions that something is measured on.
    pub fn measured_passages(&self) -> PassageSet {
        [&self.held_out, &self.calibration, &self.test]
            .into_iter()
            .flatten()
            .flat_map(|record| &record.query.passages)
            .collect()
    }

    /// `trained` are the records that an adapter has learnt from, where they may not be the recipe's.
    pub fn read_after(recipe: &Recipe, answers: Answers, trained: Option<&[Record]>) -> Result<Self> {
        let mut split = Self::deal(recipe, answers)?;
        let Self { training, held_out, calibration, test, .. } = &mut split;
        *calibration = Self::calibration(recipe, training)?;
        remove_questions_of(&*calibration, test);
        if test.is_empty() {
            refuse!("every test question is a calibration question. Lower data.calibration_questions");
        }
        let seen = remove_questions_of(trained.unwrap_or(training).iter().chain(&*held_out), test);
        if test.is_empty() {
            refuse!(
                "every test question is a training question too. Give --test other questions, or leave it out"
            );
        }
        if seen > 0 {
            info!("{seen} test questions are training questions too, and are left out of the scores");
        }
        // The backbone's demonstrations are drawn from these.
        remove_questions_of(&*test, training);
        split.left_out.also_in_training = seen;
        Ok(split)
    }

    fn deal(recipe: &Recipe, answers: Answers) -> Result<Self> {
        let (data, supplier) = (&recipe.data, Retriever::new(recipe)?);
        let has_test = !data.test.all().is_empty();
        let wanted = data.train_questions as f64 / if has_test { 1.0 } else { 1.0 - TEST_SHARE };
        let mut pool =
            supplier.retrieve(recipe.questions(&data.train, wanted.ceil() as usize, answers)?)?;
        let own_test = own_test_part(&mut pool, data.split);
        let mut pool = HashOrder::new(pool, data.split, data.split_seed);
        let test = match own_test {
            _ if has_test => supplier.retrieve(draw(recipe, &data.test, data.test_questions, answers)?)?,
            Some(own) => HashOrder::new(own, SplitBy::Questions, data.split_seed)
                .at_most(data.test_questions)
                .into_records(),
            None => pool.deal(TEST_SHARE).at_most(data.test_questions).into_records(),
        };
        let mut training = pool.at_most(data.train_questions);
        let held_out = training.deal(data.held_out).into_records();
        if training.0.is_empty() || test.is_empty() {
            refuse!(
                "{} has too few questions on different passages to set some aside for testing. Add more, or give --test",
                data.train
            );
        }
        let parts = [training.into_records(), held_out, test];
        let chosen = recipe.corpus.near_misses;
        let needed = chosen.max(supplier.share_needed(&parts[0]));
        let supplier = if needed > 0.0 { supplier.or_among(parts.iter().flatten())? } else { supplier };
        // A test file is the user's own choice of questions.
        let shares = [needed, needed, if has_test { chosen } else { needed }];
        let is_apart = data.split == SplitBy::Passages && needed > 0.0;
        let barred: HashSet<String> = parts[1..]
            .iter()
            .flatten()
            .filter(|_| is_apart)
            .flat_map(gold_passages)
            .map(|one| one.text.clone())
            .collect();
        let [training, held_out, test] = parts;
        Ok(Self {
            training: supplier.with_near_misses(training, shares[0], &barred)?,
            held_out: supplier.with_near_misses(held_out, shares[1], &HashSet::new())?,
            test: supplier.with_near_misses(test, shares[2], &HashSet::new())?,
            ..Self::default()
        })
    }

    /// Questions that were `trained` on would flatter the error rate, so they are left out.
    pub fn calibration(recipe: &Recipe, trained: &[Record]) -> Result<Vec<Record>> {
        Self::beside(recipe, &recipe.data.calibration, recipe.data.calibration_questions, trained)
    }

    /// Up to `limit` questions of `sources`, without the questions of `others`.
    pub fn beside<'a>(
        recipe: &Recipe,
        sources: &Sources,
        limit: usize,
        others: impl IntoIterator<Item = &'a Record>,
    ) -> Result<Vec<Record>> {
        if sources.all().is_empty() {
            return Ok(Vec::new());
        }
        let mut records = draw(recipe, sources, limit, Answers::Required)?;
        remove_questions_of(others, &mut records);
        Retriever::complete(recipe, records)
    }

    /// The built-in sample is too unlike a user's questions to tune the backbone on, so a part of those serves.
    pub fn tune_fairly(&mut self, recipe: &Recipe) {
        if recipe.data.train.is_built_in()
            && !recipe.data.test.is_built_in()
            && !recipe.data.test.all().is_empty()
        {
            let mut test =
                HashOrder::new(std::mem::take(&mut self.test), SplitBy::Passages, recipe.data.split_seed);
            self.held_out = test.deal(TEST_SHARE).into_records();
            (self.training, self.test, self.is_tuned_on_test) =
                (self.held_out.clone(), test.into_records(), true);
        }
    }

    pub fn require_passages(&self, recipe: &Recipe) -> Result<()> {
        if self.repeats > 0 {
            let remedy = "To train on them again, use --set data.repeat_passages=true";
            if !self.training.iter().any(|record| gold_passages(record).next().is_some()) {
                refuse!(
                    "{} has trained on all the gold passages of {}. {remedy}",
                    recipe.from,
                    recipe.data.train
                );
            }
            info!(
                "{} training questions are left out, since {} has trained on their passages. {remedy}",
                self.repeats, recipe.from
            );
        }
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
        Self { training: self.training.clone(), held_out, test, ..Self::default() }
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
        support::files::write_lines(&path, (0..93).map(record)).unwrap();
        let mut draft = crate::recipe::RecipeDraft::load(crate::recipe::DEFAULT).unwrap();
        draft.assign(&format!("data.train={}", path.display())).unwrap();
        let Split { training, held_out, test, .. } =
            Split::read(&draft.finish().unwrap(), Answers::Required).unwrap();
        assert_eq!([training.len(), held_out.len(), test.len()], [63, 9, 21]);
        let distinct = |part: Vec<Record>| {
            part.into_iter().map(|record| record.query.question).collect::<HashSet<_>>().len()
        };
        assert_eq!([training, held_out, test].map(distinct), [21, 3, 7]);
    }
}
