//! What a study's rows share: the backbone, the folder, and the questions' labels.

use std::path::PathBuf;

use backbone::Backbone;
use pipeline::{
    label::Labeller,
    labelled::{Label, LabelledRecord},
    recipe::Recipe,
    run_folder::RunFolder,
};
use records::{Record, matching::as_spelt};
use serde::{Deserialize, Serialize};
use shared::Quadrant;
use support::{Result, files};

use crate::{
    plan::{Job, Kind},
    questions::{Part, Questions},
    row::{self, FORMAT_VERSION},
};

const ROWS: &str = "rows";

/// Sampling may differ between machines, so the labels travel with the rows. They have none of the records' text.
#[derive(Serialize, Deserialize)]
struct Labels {
    format_version: u64,
    /// Each training record's quadrant, closed-book answer and open-book answer, and whether that is right.
    training: Vec<(Quadrant, Option<String>, Option<String>, bool)>,
    /// The held-out questions, and then each test set.
    parts: Vec<Vec<Quadrant>>,
}

pub struct Experiment<'a> {
    pub labeller: Labeller<'a>,
    pub questions: &'a Questions,
    pub folder: &'a RunFolder,
    fingerprint: String,
}

impl<'a> Experiment<'a> {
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
        let (path, training) = (self.labels_path(), &self.questions.split.training);
        let fits = |labels: &Labels| {
            labels.training.len() == training.len()
                && labels.parts.iter().map(Vec::len).eq(self.records().iter().map(|part| part.len()))
        };
        if let Some(labels) = row::read_file(&path, fits)? {
            return Ok(labels);
        }
        let labelled = self.labeller.label(training, "training")?;
        let parts = self.records();
        let quadrants =
            |records| Ok(self.labeller.quadrants(records, "test")?.iter().map(|one| one.quadrant).collect());
        let labels = Labels {
            format_version: FORMAT_VERSION,
            training: labelled
                .into_iter()
                .map(|LabelledRecord { label, .. }| {
                    (label.quadrant, label.closed_book_answer, label.open_book_answer, label.open_book_right)
                })
                .collect(),
            parts: parts.into_iter().map(quadrants).collect::<Result<_>>()?,
        };
        files::write(&path, files::json_line(&labels).as_bytes()).map(|()| labels)
    }

    pub fn labelled_training(&mut self) -> Result<Vec<LabelledRecord>> {
        let Labeller { backbone, recipe, .. } = self.labeller;
        let training = &self.questions.split.training;
        let (shown, mut labelled) = (backbone.prompt_texts(training, recipe.data.passages)?, Vec::new());
        for ((record, shown), stored) in training.iter().zip(shown).zip(self.labels()?.training) {
            let (quadrant, closed_book_answer, open_book_answer, open_book_right) = stored;
            let gold_answer = recipe
                .matching
                .gold_answer(record, &shown.passages)
                .map(|answer| as_spelt(answer, &shown.passages));
            let label =
                Label { quadrant, gold_answer, closed_book_answer, open_book_answer, open_book_right };
            labelled.push(LabelledRecord::new(record.clone(), label));
        }
        Ok(labelled)
    }

    /// The held-out questions, and the test sets.
    pub fn parts(&mut self) -> Result<(Part<'a>, Vec<Part<'a>>)> {
        let (labels, Labeller { backbone, recipe, .. }) = (self.labels()?, &self.labeller);
        let part = |(records, quadrants)| {
            Ok(Part { records, shown: backbone.prompt_texts(records, recipe.data.passages)?, quadrants })
        };
        let mut parts = self.records().into_iter().zip(labels.parts).map(part).collect::<Result<Vec<_>>>()?;
        Ok((parts.remove(0), parts))
    }
}
