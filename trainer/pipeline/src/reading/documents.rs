//! Policies, manuals, invoices, tables and mails, made from model-written patterns.
//!
//! Each states only some of its kind's facts, for some of its entities. So a question that it does not answer
//! differs from one that it does in one thing, and has a tempting answer of the right type nearby.

use rand::{
    RngExt, SeedableRng,
    seq::{IndexedRandom, SliceRandom},
};
use serde::Deserialize;
use shared::Passage;

use super::{
    lesson::{Lesson, Question},
    pattern::{Lists, expand},
};
use crate::invention::{Random, capitalised, retyped};

const ENTITY: &str = "<e>";
const VALUE: &str = "<v>";
/// The chances that a fact is stated, that a table's cell is filled, and that a document comes as several passages.
const STATED: f64 = 0.55;
const FILLED: f64 = 0.92;
const IN_PARTS: f64 = 0.2;
/// At most, for each document.
const ANSWERED: usize = 6;
const NEAR_MISSES: usize = 4;

#[derive(Deserialize)]
struct Patterns {
    values: Lists,
    kinds: Vec<Kind>,
}

#[derive(Deserialize)]
struct Kind {
    titles: Vec<String>,
    entities: Vec<String>,
    /// Of the entities' column in a table.
    heading: String,
    facts: Vec<Fact>,
    /// A sentence for yes, one for no, and the question.
    #[serde(default)]
    rules: Vec<[String; 3]>,
}

#[derive(Deserialize)]
struct Fact {
    value: String,
    label: String,
    statement: String,
    question: String,
}

struct Writer<'a> {
    lists: &'a Lists,
    random: &'a mut Random,
    questions: Vec<Question>,
}

impl Writer<'_> {
    fn text(&mut self, pattern: &str, entity: &str, value: &str) -> String {
        let text = expand(pattern, self.lists, self.random).replace(ENTITY, entity).replace(VALUE, value);
        capitalised(&text.replace("..", "."))
    }

    fn ask(&mut self, pattern: &str, entity: &str, answer: Option<String>) {
        let text = retyped(&self.text(pattern, entity, ""), self.random);
        self.questions.push(Question { text, answer });
    }

    /// Asks for the fact, and gives its value with the chance `stated`.
    fn value(&mut self, fact: &Fact, entity: &str, stated: f64) -> Option<String> {
        let is_stated = self.random.random_bool(stated);
        let value = is_stated.then(|| expand(&format!("{{{}}}", fact.value), self.lists, self.random));
        self.ask(&fact.question, entity, value.clone());
        value
    }

    fn sentence(&mut self, fact: &Fact, entity: &str) -> Option<String> {
        self.value(fact, entity, STATED).map(|value| self.text(&fact.statement, entity, &value))
    }

    fn paragraph(&mut self, mut sentences: Vec<String>) -> String {
        sentences.shuffle(self.random);
        let [mark, gap] =
            *[["", " "], ["", " "], ["", "\n"], ["- ", "\n"]].choose(self.random).expect("there are layouts");
        sentences.iter().map(|sentence| format!("{mark}{sentence}")).collect::<Vec<_>>().join(gap)
    }

    fn table(&mut self, heading: &str, facts: &[&Fact], entities: &[&String]) -> String {
        let mut rows = vec![
            [heading]
                .into_iter()
                .chain(facts.iter().map(|fact| &*fact.label))
                .map(str::to_owned)
                .collect::<Vec<_>>(),
        ];
        for entity in entities {
            let cells = facts.iter().map(|fact| self.value(fact, entity, FILLED).unwrap_or("-".into()));
            rows.push([capitalised(entity)].into_iter().chain(cells).collect());
        }
        let [start, between, end] = *[["| ", " | ", " |"], ["", " | ", ""], ["", "\t", ""], ["", "; ", ""]]
            .choose(self.random)
            .expect("there are layouts");
        if !start.is_empty() {
            rows.insert(1, vec!["---".into(); facts.len() + 1]);
        }
        rows.iter().map(|cells| format!("{start}{}{end}", cells.join(between))).collect::<Vec<_>>().join("\n")
    }

    /// The facts of some entities, as a table or in sentences. One entity, and often a fact, is only asked about.
    fn entities(&mut self, kind: &Kind, mut facts: Vec<&Fact>) -> String {
        let count = self.random.random_range(3..6);
        let mut entities: Vec<&String> = kind.entities.sample(self.random, count).collect();
        entities.shuffle(self.random);
        facts.shuffle(self.random);
        let (absent, kept) =
            (entities.remove(0), self.random.random_range(facts.len().div_ceil(2)..=facts.len().min(3)));
        let unstated = facts.split_off(kept);
        for (fact, entity) in
            facts.iter().map(|fact| (fact, absent)).chain(unstated.iter().zip(entities.clone()))
        {
            self.ask(&fact.question, entity, None);
        }
        if self.random.random_bool(0.5) {
            return self.table(&kind.heading, &facts, &entities);
        }
        let cases = entities.iter().take(3).flat_map(|entity| facts.iter().map(move |fact| (fact, entity)));
        let sentences = cases.filter_map(|(fact, entity)| self.sentence(fact, entity)).collect();
        self.paragraph(sentences)
    }

    /// The other facts and the rules, as a form or in sentences.
    fn general(&mut self, kind: &Kind, facts: Vec<&Fact>) -> String {
        let mut rules = Vec::new();
        for [yes, no, question] in &kind.rules {
            let stated = self.random.random_bool(STATED).then(|| self.random.random_bool(0.5));
            self.ask(question, "", stated.map(|holds| if holds { "yes" } else { "no" }.into()));
            rules.extend(stated.map(|holds| self.text(if holds { yes } else { no }, "", "")));
        }
        if self.random.random_bool(0.3) {
            let field = |fact: &&Fact| Some(format!("{}: {}", fact.label, self.value(fact, "", STATED)?));
            return facts.iter().filter_map(field).chain(rules).collect::<Vec<_>>().join("\n");
        }
        let sentences = facts.iter().filter_map(|fact| self.sentence(fact, "")).chain(rules).collect();
        self.paragraph(sentences)
    }

    fn document(mut self, kind: &Kind) -> Lesson {
        let (by_entity, general) = kind.facts.iter().partition(|fact| fact.question.contains(ENTITY));
        let mut parts = match self.random.random_range(0..4) {
            0 => vec![self.entities(kind, by_entity)],
            1 => vec![self.general(kind, general)],
            _ => vec![self.entities(kind, by_entity), self.general(kind, general)],
        };
        parts.shuffle(self.random);
        if let Some(title) = kind.titles.choose(self.random).filter(|_| self.random.random_bool(0.7)) {
            parts[0] = format!("{}\n{}", self.text(title, "", ""), parts[0]);
        }
        let parts = if self.random.random_bool(IN_PARTS) { parts } else { vec![parts.join("\n")] };

        self.questions.shuffle(self.random);
        let (answered, missed): (Vec<_>, Vec<_>) =
            self.questions.into_iter().partition(|question| question.answer.is_some());
        let questions =
            answered.into_iter().take(ANSWERED).chain(missed.into_iter().take(NEAR_MISSES)).collect();
        Lesson { passages: parts.into_iter().map(Passage::untitled).collect(), questions }
    }
}

pub fn write(count: usize, seed: u64) -> Vec<Lesson> {
    let Patterns { values, kinds } =
        toml::from_str(include_str!("../../../sample/documents.toml")).expect("a test reads them");
    let mut random = Random::seed_from_u64(seed);
    let document =
        |kind| Writer { lists: &values, random: &mut random, questions: Vec::new() }.document(kind);
    kinds.iter().cycle().take(count).map(document).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use shared::answers;

    use super::*;

    #[test]
    fn answers_are_in_their_documents_and_a_question_alone_does_not_give_them_away() {
        let (mut answered, mut missed) = (HashSet::new(), HashSet::new());
        for Lesson { passages, questions } in write(3000, 1) {
            let text = passages.iter().map(|passage| &*passage.text).collect::<Vec<_>>().join("\n");
            for Question { text: question, answer } in questions {
                assert!(!format!("{text}{question}").contains(['{', '}', '<', '>']), "{text} {question}");
                let is_stated =
                    |answer: &String| answers::yes_or_no(answer).is_some() || text.contains(answer);
                assert!(answer.iter().all(is_stated), "{answer:?} is not in {text}");
                if answer.is_some() { &mut answered } else { &mut missed }
                    .insert(answers::normalise(&question));
            }
        }
        let both = answered.intersection(&missed).count();
        assert!(4 * both > 3 * answered.union(&missed).count(), "{both} of {}", answered.len());
    }
}
