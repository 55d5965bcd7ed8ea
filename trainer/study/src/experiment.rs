//! What a study's rows share: the backbone, the folder, and the questions' labels.

use std::path::{Path, PathBuf};

use backbone::Backbone;
use pipeline::{
    label::Labeller,
    labelled::{Label, LabelledRecord},
    pairs,
    preference::PreferencePair,
    recipe::{Pairing, Recipe},
    run_folder::RunFolder,
};
use records::{Record, matching::as_spelt};
use serde::{Deserialize, Serialize};
use shared::Quadrant;
use support::{Result, files};

use crate::{
    definition::{Kind, TRAINING_KEYS},
    plan::Job,
    questions::{Part, Questions},
    row::{self, FORMAT_VERSION},
};

const ROWS: &str = "rows";
/// The questions that one process labels at a time.
const SHARE: usize = 1024;

/// A training record's quadrant, closed-book answer and open-book answer, and whether that is right.
type StoredLabel = (Quadrant, Option<String>, Option<String>, bool);

/// Sampling may differ between machines, so the labels travel with the rows. They have none of the records' text.
#[derive(Serialize, Deserialize)]
struct Labels {
    format_version: u64,
    training: Vec<StoredLabel>,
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

    pub fn path(&self, name: &str, settings: impl Serialize) -> PathBuf {
        let hash = files::fingerprint(&(&self.fingerprint, settings));
        self.folder.path(ROWS).join(format!("{name}-{hash:.12}.json"))
    }

    /// Its name has a hash of all that it depends on, and of nothing about this machine.
    pub fn row_path(&self, job: &Job) -> PathBuf {
        let mut settings = job.recipe.settings(match job.kind {
            Kind::Untrained(_) => &["eval."],
            Kind::Trained(_) => TRAINING_KEYS,
        });
        // Stored rows keep their names, though they were made without a choice of conflict.
        settings.retain(|(key, value)| match key.as_str() {
            "train.micro_batch_tokens" | "train.recompute" | "train.checkpoint_seconds" => false,
            "loss.conflict" => value.as_str() != Some("kappa"),
            _ => true,
        });
        self.path(&job.id, settings)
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

    /// Makes the file `path`, unless it is there. Without `waits`, it leaves one that another process is making.
    pub fn make(
        &mut self,
        path: &Path,
        waits: bool,
        make: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if !path.is_file()
            && let Some(_claim) = self.folder.claim(path, waits)?
            && !path.is_file()
        {
            // Other processes may have left samples since.
            self.labeller.keeping(self.folder)?;
            make(self)?;
        }
        Ok(())
    }

    fn label_share(&mut self, is_training: bool, records: &[Record]) -> Result<Vec<StoredLabel>> {
        if !is_training {
            return Ok(self
                .labeller
                .quadrants(records, "test")?
                .iter()
                .map(|one| (one.quadrant, None, None, false))
                .collect());
        }
        let stored = |LabelledRecord { label, .. }| {
            (label.quadrant, label.closed_book_answer, label.open_book_answer, label.open_book_right)
        };
        Ok(self.labeller.label(records, "training")?.into_iter().map(stored).collect())
    }

    /// Each process takes the shares that no other has, and then waits for theirs.
    pub fn label(&mut self) -> Result<()> {
        let path = self.labels_path();
        if path.is_file() {
            return Ok(());
        }
        let parts = [vec![&self.questions.split.training[..]], self.records()].concat();
        let mut shares = Vec::new();
        for (part, records) in parts.iter().enumerate() {
            let file = |at| {
                self.folder.shared_work_path(&format!("labels/{:.12}-{part}-{at}.json", self.fingerprint))
            };
            shares.extend(records.chunks(SHARE).enumerate().map(|(at, records)| (part, records, file(at))));
        }
        for waits in [false, true] {
            for (part, records, file) in &shares {
                self.make(file, waits, |own| {
                    let labels = Labels {
                        format_version: FORMAT_VERSION,
                        training: own.label_share(*part == 0, records)?,
                        parts: Vec::new(),
                    };
                    files::write(file, files::json_line(&labels).as_bytes())
                })?;
            }
        }
        let mut joined = vec![Vec::new(); parts.len()];
        for (part, records, file) in &shares {
            let share = row::read_file(file, |share: &Labels| share.training.len() == records.len())?;
            joined[*part].extend(share.into_iter().flat_map(|share| share.training));
        }
        let training = joined.remove(0);
        let parts = joined.iter().map(|part| part.iter().map(|label| label.0).collect()).collect();
        let labels = Labels { format_version: FORMAT_VERSION, training, parts };
        self.make(&path, true, |_| files::write(&path, files::json_line(&labels).as_bytes()))
    }

    fn labels(&mut self) -> Result<Labels> {
        self.label()?;
        let fits = |labels: &Labels| {
            labels.training.len() == self.questions.split.training.len()
                && labels.parts.iter().map(Vec::len).eq(self.records().iter().map(|part| part.len()))
        };
        row::read_file(&self.labels_path(), fits)?.ok_or_else(|| row::vanished(&self.labels_path()))
    }

    /// With the study's own seed, so that every row and every seed has the same pairs.
    pub fn pairs(&mut self, settings: &Pairing) -> Result<Vec<PreferencePair>> {
        pairs::build(&self.labelled_training()?, settings, self.labeller.recipe.seed)
    }

    fn labelled_training(&mut self) -> Result<Vec<LabelledRecord>> {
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
