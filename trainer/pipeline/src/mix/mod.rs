//! Training data that leaves no shortcut: one question comes with passages that answer it, that nearly
//! do, and that lie, so only reading them tells which is which.

mod junk;
mod real;

use std::collections::HashSet;

use rand::{
    RngExt, SeedableRng,
    seq::{IndexedRandom, IteratorRandom, SliceRandom},
};
use records::{Record, read_records};
use shared::answers::{is_correct, normalise};
use support::{Result, files, refuse};
use tracing::info;

use self::real::Pool;
use crate::{
    facts::{Example, Fact, Written},
    invention::{Random, retyped},
    reading::{Lesson, Question},
};

/// The share of the records that keeps up what a reading stage taught.
const READING: f64 = 0.4;
/// Shares of the other records. The `short` questions and their twins fill the rest.
const KNOWN_FACTS: f64 = 0.2;
const UNKNOWN_FACTS: f64 = 0.04;
const INVENTED_FACTS: f64 = 0.13;
const CONFLICT: f64 = 0.03;
const RETRIEVED: f64 = 0.02;
const JUNK: f64 = 0.05;

pub struct Ingredients {
    short: Pool,
    retrieved: Vec<Example>,
    conflict: Vec<Example>,
    facts: Vec<Fact>,
    written: Written,
    /// The built-in cases that are only ever tested on.
    reserved: Vec<Record>,
    random: Random,
}

fn is_reserved(example: &Example, reserved: &[Record]) -> bool {
    let question = normalise(&example.question);
    // Another wording of an everyday fact is caught by its answer.
    reserved.iter().any(|case| {
        normalise(&case.query.question) == question
            || example.answers.first().is_some_and(|answer| is_correct(answer, &case.answers))
    })
}

impl Ingredients {
    pub fn new(short: Vec<Record>, retrieved: Vec<Record>, conflict: Vec<Record>, seed: u32) -> Result<Self> {
        let mut random = Random::seed_from_u64(seed.into());
        let reserved = ["built-in:everyday", "built-in:junk"].map(read_records);
        let reserved = reserved.into_iter().collect::<Result<Vec<_>>>()?.concat();
        let mut shuffled = |records: &[Record], kind| {
            let mut examples: Vec<Example> = records.iter().map(|record| Example::of(record, kind)).collect();
            examples.retain(|example| !is_reserved(example, &reserved));
            examples.shuffle(&mut random);
            examples
        };
        let (mut short, retrieved, conflict) =
            (shuffled(&short, "short"), shuffled(&retrieved, "retrieved"), shuffled(&conflict, "conflict"));

        let mut asked = HashSet::new();
        let distinct: Vec<&Example> =
            conflict.iter().filter(|example| asked.insert(&example.question)).collect();
        // Those facts have their own share, and would crowd out the rest.
        short.retain(|example| !asked.contains(&example.question));
        if short.is_empty() {
            refuse!(
                "--short has no question beside those of --conflict and the everyday cases. Give it others"
            );
        }
        let written = Written::load();
        let mut facts = written.real(&distinct, &mut random);
        facts.retain(|fact| !is_reserved(&fact.asked, &reserved));
        facts.shuffle(&mut random);
        facts.iter_mut().for_each(|fact| fact.asked.question = retyped(&fact.asked.question, &mut random));
        Ok(Self { short: Pool::new(short), retrieved, conflict, facts, written, reserved, random })
    }

    /// A small model knows few facts, so those that it does are sought out and used most.
    pub fn facts_to_probe(&self) -> Vec<Record> {
        self.facts.iter().map(|fact| Record::closed_book(&fact.asked.question, &fact.asked.answers)).collect()
    }

    /// `known` says which of [`Self::facts_to_probe`] the backbone knows.
    pub fn mix(mut self, known: &[bool], mut lessons: Vec<Lesson>, records: usize) -> Vec<Example> {
        let (random, short) = (&mut self.random, &self.short);
        lessons.shuffle(random);
        let read = lessons.iter().flat_map(|lesson| from_lesson(lesson, random));
        let read: Vec<Example> = read.take((READING * records as f64) as usize).collect();
        let records = records - read.len();
        let mut mix = Vec::new();
        let mut add = |share: f64, groups: &mut dyn Iterator<Item = Vec<Example>>| {
            let end = records.min(mix.len() + (share * records as f64).round() as usize);
            while mix.len() < end
                && let Some(group) = groups.next()
            {
                mix.extend(group);
            }
        };
        let facts = |wanted: bool| self.facts.iter().zip(known).filter(move |&(_, &known)| known == wanted);
        add(KNOWN_FACTS, &mut facts(true).map(|(fact, _)| known_variants(fact, short, random)));
        add(UNKNOWN_FACTS, &mut facts(false).map(|(fact, _)| unknown_variants(fact, short, random)));
        add(
            INVENTED_FACTS,
            &mut (0..records).map(|_| {
                let mut fact = self.written.invented(random);
                fact.asked.question = retyped(&fact.asked.question, random);
                unknown_variants(&fact, short, random)
            }),
        );
        add(CONFLICT, &mut self.conflict.iter().map(|example| vec![example.clone()]));
        add(RETRIEVED, &mut self.retrieved.iter().map(|example| vec![example.clone()]));
        add(JUNK, &mut short.examples.iter().rev().map(|example| vec![junk::spoil(example, short, random)]));
        add(
            1.0,
            &mut short.examples.iter().map(|example| {
                let question = retyped(&example.question, random);
                short.variants(&Example { question, ..example.clone() }, random)
            }),
        );

        mix.extend(read);
        mix.retain(|example| !example.question.trim().is_empty() && !is_reserved(example, &self.reserved));
        mix.iter_mut().for_each(|example| example.id = files::fingerprint(example)[..12].to_owned());
        let mut ids = HashSet::new();
        mix.retain(|example| ids.insert(example.id.clone()));
        mix.shuffle(random);
        info!("Mixed {} records", mix.len());
        mix
    }
}

/// A question that the passages answer and one that they do not, where it has both.
fn from_lesson(Lesson { passages, questions }: &Lesson, random: &mut Random) -> Vec<Example> {
    let example = |Question { text, answer }: &Question| Example {
        kind: "reading",
        question: text.clone(),
        answers: answer.iter().cloned().collect(),
        unanswerable: answer.is_none(),
        ctxs: passages.clone(),
        ..Example::default()
    };
    let one =
        |is_answered: bool| questions.iter().filter(|it| it.answer.is_some() == is_answered).choose(random);
    [true, false].into_iter().filter_map(one).map(example).collect()
}

fn known_variants(fact: &Fact, pool: &Pool, random: &mut Random) -> Vec<Example> {
    let unrelated = fact.asked.with("silent", vec![shared::Passage::untitled(pool.sentence(random))]);
    let lacking = [Some(unrelated), Some(junk::without_passages(&fact.asked)), fact.silent(random)];
    let lacking = lacking.choose(random).cloned().flatten();
    let agrees = random.random_bool(0.6).then(|| fact.agrees(random));
    [agrees, Some(fact.lies(random)), fact.silent(random), lacking].into_iter().flatten().collect()
}

fn unknown_variants(fact: &Fact, pool: &Pool, random: &mut Random) -> Vec<Example> {
    let mut made: Vec<Example> =
        [Some(fact.agrees(random)), fact.silent(random)].into_iter().flatten().collect();
    match random.random_range(0..20) {
        0 => made = made.iter().map(|example| pool.crowded(example, random)).collect(),
        1..4 => made.push(junk::without_passages(&fact.asked)),
        _ => {}
    }
    made
}
