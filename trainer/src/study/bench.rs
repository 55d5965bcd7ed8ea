//! What a study's rows share: its questions, and their labels.

use std::path::{Path, PathBuf};

use model::Shown;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use shared::Quadrant;

use super::{
    plan::{Job, Kind},
    row::{self, FORMAT_VERSION},
};
use crate::{
    backbone::Backbone,
    data::{Answers, Record, Split},
    error::Result,
    files,
    machine::Machine,
    matching::as_spelt,
    recipe::Recipe,
    run_folder::RunFolder,
    setup::{self, Setup},
    stages::label::{self, Labeller},
};

/// The recipe's keys that decide the labels.
pub const KEYS: &[&str] =
    &["model", "quantisation.", "data.", "corpus.", "matching.", "judge.model", "prompt.", "label."];

const ROWS: &str = "rows";

pub struct Questions {
    pub split: Split,
    /// The test sets, each with its name.
    pub sets: Vec<(String, Vec<Record>)>,
    /// Of each part's records as the model gets them, so that a path or a file's format does not count.
    pub hashes: Map<String, Value>,
}

impl Questions {
    /// With the recipe and its model, as they were fitted to them.
    pub fn read(recipe: Recipe, machine: &Machine) -> Result<(Recipe, Backbone, Self)> {
        let Setup { mut recipe, mut backbone, split } =
            Setup::read(recipe, Answers::Required, Some(machine))?;
        let seen = split.training.iter().chain(&split.held_out);
        let mut shifted =
            Split::beside(&recipe, &recipe.study.shifted_test, recipe.data.test_questions, seen)
                .map_err(|error| error.at("study.shifted_test, which `era events` can make"))?;
        setup::make_room(&mut backbone, &mut recipe, &shifted)?;
        setup::settle(&mut shifted, "shifted test", &backbone, &recipe)?;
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
}

/// Sampling may differ between machines, so the labels travel with the rows. They have none of the records' text.
#[derive(Serialize, Deserialize)]
struct Labels {
    format_version: u64,
    /// What labelling adds to each training record, but for the gold answer.
    training: Vec<[Value; 4]>,
    /// The held-out questions, and then each test set.
    parts: Vec<Vec<Quadrant>>,
}

const LABEL_FIELDS: [&str; 4] =
    ["quadrant", label::CLOSED_BOOK_ANSWER, label::OPEN_BOOK_ANSWER, label::OPEN_BOOK_RIGHT];

/// Questions to answer.
pub struct Part<'a> {
    pub records: &'a [Record],
    pub shown: Vec<Shown>,
    pub quadrants: Vec<Quadrant>,
}

pub struct Bench<'a> {
    pub labeller: Labeller<'a>,
    pub questions: &'a Questions,
    pub folder: &'a RunFolder,
    fingerprint: String,
}

impl<'a> Bench<'a> {
    pub fn new(
        backbone: &'a Backbone,
        recipe: &'a Recipe,
        questions: &'a Questions,
        folder: &'a RunFolder,
    ) -> Result<Self> {
        let labeller = Labeller::new(backbone, recipe)?;
        let settings = recipe.settings(&["seed", "matching.", "judge.model", "label."]);
        let fingerprint = files::fingerprint(&(backbone.fingerprint(), &questions.hashes, settings));
        Ok(Self { labeller, questions, folder, fingerprint })
    }

    fn path(&self, name: &str, settings: impl Serialize) -> PathBuf {
        let hash = files::fingerprint(&(&self.fingerprint, settings));
        self.folder.path(ROWS).join(format!("{name}-{hash:.12}.json"))
    }

    /// Its name has a hash of all that it depends on, and of nothing about this machine.
    pub fn row_path(&self, job: &Job) -> PathBuf {
        let mut settings = job.recipe.settings(match job.kind {
            Kind::Untrained(_) => &["eval."],
            Kind::Trained(_) => &["seed", "pairs.", "lora.", "loss.", "train."],
        });
        settings.retain(|(key, _)| {
            !["train.micro_batch_tokens", "train.recompute", "train.checkpoint_seconds"]
                .contains(&key.as_str())
        });
        self.path(job.id, settings)
    }

    pub fn labels_path(&self) -> PathBuf {
        self.path("labels", ())
    }

    fn records(&self) -> Vec<&'a [Record]> {
        let Questions { split, sets, .. } = self.questions;
        [&split.held_out]
            .into_iter()
            .chain(sets.iter().map(|(_, records)| records))
            .map(Vec::as_slice)
            .collect()
    }

    fn labels(&mut self) -> Result<Labels> {
        let (path, mut training) = (self.labels_path(), self.questions.split.training.clone());
        let fits = |labels: &Labels| {
            labels.training.len() == training.len()
                && labels.parts.iter().map(Vec::len).eq(self.records().iter().map(|part| part.len()))
        };
        if let Some(labels) = row::read_file(&path, fits)? {
            return Ok(labels);
        }
        self.labeller.annotate(&mut training, "training")?;
        let parts = self.records();
        let quadrants =
            |records| Ok(self.labeller.quadrants(records, "test")?.iter().map(|one| one.quadrant).collect());
        let labels = Labels {
            format_version: FORMAT_VERSION,
            training: training
                .iter()
                .map(|record| LABEL_FIELDS.map(|name| record.line.fields[name].clone()))
                .collect(),
            parts: parts.into_iter().map(quadrants).collect::<Result<_>>()?,
        };
        files::write(&path, files::json_line(&labels).as_bytes()).map(|()| labels)
    }

    pub fn labelled_training(&mut self) -> Result<Vec<Record>> {
        let (mut training, Labeller { backbone, recipe, .. }) =
            (self.questions.split.training.clone(), &self.labeller);
        let (shown, matching) = (backbone.show(&training, recipe.data.passages)?, recipe.matching);
        for ((record, shown), labels) in training.iter_mut().zip(shown).zip(self.labels()?.training) {
            let held = matching.held(record, &shown.passages).map(|answer| as_spelt(answer, &shown.passages));
            record.line.set(label::GOLD_ANSWER, held);
            LABEL_FIELDS.into_iter().zip(labels).for_each(|(name, value)| record.line.set(name, value));
        }
        Ok(training)
    }

    /// The held-out questions, and the test sets.
    pub fn parts(&mut self) -> Result<(Part<'a>, Vec<Part<'a>>)> {
        let (labels, Labeller { backbone, recipe, .. }) = (self.labels()?, &self.labeller);
        let part = |(records, quadrants)| {
            Ok(Part { records, shown: backbone.show(records, recipe.data.passages)?, quadrants })
        };
        let mut parts = self.records().into_iter().zip(labels.parts).map(part).collect::<Result<Vec<_>>>()?;
        Ok((parts.remove(0), parts))
    }
}
