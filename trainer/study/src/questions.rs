//! A study's questions.

use std::path::Path;

use backbone::{Backbone, Machine};
use model::PromptText;
use pipeline::{
    recipe::Recipe,
    setup::{self, Setup},
    split::Split,
};
use records::{Answers, Record};
use serde_json::{Map, Value};
use shared::Quadrant;
use support::{Result, files};

/// The recipe's keys that decide the labels.
pub const KEYS: &[&str] = &[
    "model",
    "compute",
    "quantisation.",
    "data.",
    "corpus.",
    "matching.",
    "judge.model",
    "prompt.",
    "label.",
];

pub struct Questions {
    pub split: Split,
    /// The test sets, each with its name.
    pub sets: Vec<(String, Vec<Record>)>,
    /// Of each part's records as the model gets them, so that a path or a file's format does not count.
    pub hashes: Map<String, Value>,
}

impl Questions {
    /// With the recipe and its model, as they were fitted to them.
    pub fn read(recipe: Recipe, machine: Option<&Machine>) -> Result<(Recipe, Backbone, Self)> {
        let Setup { mut recipe, mut backbone, split } = Setup::read(recipe, Answers::Required, machine)?;
        let seen = split.training.iter().chain(&split.held_out);
        let mut shifted =
            Split::beside(&recipe, &recipe.study.shifted_test, recipe.data.test_questions, seen)
                .map_err(|error| error.at("study.shifted_test, which `era events` can make"))?;
        setup::make_room(&mut backbone, &mut recipe, &shifted)?;
        setup::keep_labellable(&mut shifted, "shifted test", &backbone, &recipe)?;
        let name = |sources: &[String], otherwise: &str| match sources {
            [one] => Path::new(one)
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .split('.')
                .next()
                .unwrap_or_default()
                .to_owned(),
            _ => otherwise.to_owned(),
        };
        let mut sets = vec![(name(recipe.data.test.all(), "test"), split.test.clone())];
        if !shifted.is_empty() {
            sets.push((name(recipe.study.shifted_test.all(), "shifted test"), shifted));
        }
        let hash = |records: &[Record]| {
            let seen = |record: &Record| {
                files::json_line(&(record.top(recipe.data.passages), record.accepted(), record.junk))
            };
            Value::from(files::hash([records.iter().map(seen).collect::<String>().as_bytes()]))
        };
        let parts = [("training", &split.training), ("held_out", &split.held_out)].into_iter();
        let parts =
            parts.chain(["test", "shifted_test"].into_iter().zip(sets.iter().map(|(_, records)| records)));
        let hashes = parts.map(|(name, records)| (name.to_owned(), hash(records))).collect();
        Ok((recipe, backbone, Self { split, sets, hashes }))
    }

    pub fn tested(&self) -> impl Iterator<Item = &Record> {
        self.sets.iter().flat_map(|(_, records)| records)
    }

    /// Whether two methods' answers can be paired. Their passages and their quadrants may differ.
    pub fn tests_as(&self, other: &Self) -> bool {
        let asked = |record: &Record| (record.query.id.clone(), record.query.question.clone());
        self.sets.len() == other.sets.len() && self.tested().map(asked).eq(other.tested().map(asked))
    }
}

/// Questions to answer.
pub struct Part<'a> {
    pub records: &'a [Record],
    pub shown: Vec<PromptText>,
    pub quadrants: Vec<Quadrant>,
}
