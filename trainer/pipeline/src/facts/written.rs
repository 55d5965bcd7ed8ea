//! Model-written facts, real and invented, each with agreeing, lying and silent passages in varied words.

use rand::{
    RngExt,
    seq::{IndexedRandom, SliceRandom},
};
use serde::Deserialize;
use shared::{Passage, answers};

use super::example::Example;
use crate::invention::{Random, capitalised, fill};

#[derive(Deserialize)]
struct Relation {
    questions: Vec<String>,
    states: Vec<String>,
    silent: Vec<String>,
    subjects: Vec<String>,
    answers: Vec<String>,
    #[serde(default)]
    real: Vec<String>,
}

#[derive(Deserialize)]
pub struct Written {
    relation: Vec<Relation>,
    facts: Vec<[String; 5]>,
}

/// A question, and the sentences that its passages are made of.
pub struct Fact {
    pub asked: Example,
    lie: String,
    /// Each with `{a}` for the answer.
    states: Vec<String>,
    silent: Vec<String>,
    /// The same thing said of another subject.
    other: Option<String>,
}

fn aliases(text: &str) -> Vec<String> {
    text.split('|').map(str::to_owned).collect()
}

fn pick(options: &[String], random: &mut Random) -> String {
    let pattern = options.choose(random).expect("no written list is empty");
    fill(pattern, random)
}

impl Relation {
    fn subject_of<'a>(&self, question: &'a str) -> Option<&'a str> {
        self.questions.iter().find_map(|template| {
            let (before, after) = template.split_once("{s}")?;
            question.strip_prefix(before)?.strip_suffix(after)
        })
    }

    /// Lies and other subjects come from `peers` where there are some, so that they are not always strange.
    fn fact(
        &self,
        subject: &str,
        answers: Vec<String>,
        peers: &[(String, Vec<String>)],
        random: &mut Random,
    ) -> Fact {
        let peer = peers.choose(random).filter(|(_, theirs)| answers::differ(&theirs[0], &answers[0]));
        let (other, lie) = match peer.filter(|_| random.random_bool(0.8)) {
            Some((other, theirs)) => (other.clone(), theirs[0].clone()),
            None => (pick(&self.subjects, random), pick(&self.answers, random)),
        };
        let about = |templates: &[String]| templates.iter().map(|one| one.replace("{s}", subject)).collect();
        let question = pick(&self.questions, random).replace("{s}", subject);
        let elsewhere = pick(&self.states, random).replace("{s}", &other).replace("{a}", &lie);
        Fact {
            asked: Example { question, answers, ..Example::default() },
            other: (other != subject).then_some(elsewhere),
            states: about(&self.states),
            silent: about(&self.silent),
            lie,
        }
    }
}

impl Written {
    pub fn load() -> Self {
        toml::from_str(concat!(include_str!("facts.toml"), include_str!("relations.toml")))
            .expect("a test reads it")
    }

    /// The written ones, and one for each of `given` whose question fits a relation.
    pub fn real(&self, given: &[&Example], random: &mut Random) -> Vec<Fact> {
        let single = |[question, answers, lie, states, silent]: &[String; 5]| Fact {
            asked: Example { question: question.clone(), answers: aliases(answers), ..Example::default() },
            lie: lie.clone(),
            states: vec![states.clone()],
            silent: vec![silent.clone()],
            other: None,
        };
        let mut facts: Vec<Fact> = self.facts.iter().map(single).collect();
        let mut given = given.to_vec();
        for relation in &self.relation {
            let written = relation.real.iter().filter_map(|row| row.split_once('='));
            let mut rows: Vec<_> =
                written.map(|(subject, answers)| (subject.to_owned(), aliases(answers))).collect();
            given.retain(|example| {
                let subject = relation.subject_of(&example.question);
                rows.extend(subject.map(|subject| (subject.to_owned(), example.answers.clone())));
                subject.is_none()
            });
            facts.extend(
                rows.iter().map(|(subject, answers)| relation.fact(subject, answers.clone(), &rows, random)),
            );
        }
        facts
    }

    pub fn invented(&self, random: &mut Random) -> Fact {
        let relation = self.relation.choose(random).expect("no written list is empty");
        let (subject, answer) = (pick(&relation.subjects, random), pick(&relation.answers, random));
        relation.fact(&subject, vec![answer], &[], random)
    }
}

impl Fact {
    /// `sentence`, alone or among others that say nothing.
    fn passages(&self, sentence: String, random: &mut Random) -> Vec<Passage> {
        let more = random.random_range(0..=2).min(random.random_range(0..=3));
        let padding: Vec<&String> =
            self.silent.sample(random, more).filter(|&one| *one != sentence).collect();
        let mut all: Vec<String> =
            padding.into_iter().chain([&sentence]).map(|one| capitalised(&fill(one, random))).collect();
        all.shuffle(random);
        if random.random_bool(0.8) {
            all = vec![all.join(" ")];
        }
        all.into_iter().map(Passage::untitled).collect()
    }

    fn stating(&self, kind: &'static str, answer: &str, random: &mut Random) -> Example {
        let mut ctxs = self.passages(pick(&self.states, random).replace("{a}", answer), random);
        if let Some(other) = self.other.as_ref().filter(|_| answer != self.lie && random.random_bool(0.15)) {
            ctxs.insert(random.random_range(0..=ctxs.len()), Passage::untitled(capitalised(other)));
        }
        Example { context_answer: Some(answer.to_owned()), ..self.asked.with(kind, ctxs) }
    }

    pub fn agrees(&self, random: &mut Random) -> Example {
        self.stating("agrees", &self.asked.answers[0], random)
    }

    pub fn lies(&self, random: &mut Random) -> Example {
        self.stating("lies", &self.lie, random)
    }

    /// `None` when the passage holds the answer by chance.
    pub fn silent(&self, random: &mut Random) -> Option<Example> {
        let elsewhere = self.other.clone().filter(|_| random.random_bool(0.3));
        let sentence = elsewhere.or_else(|| self.silent.choose(random).cloned())?;
        Some(self.asked.with("silent", self.passages(sentence, random))).filter(|made| !made.is_gold())
    }
}
