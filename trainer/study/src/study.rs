//! A study in its folder, which several processes may work in at once.

use std::{path::Path, rc::Rc};

use backbone::Backbone;
use pipeline::{history::Entry, recipe::Recipe, run_folder::RunFolder};
use records::Record;
use support::{Result, files};
use tracing::info;

use crate::{
    definition::Kind,
    experiment::Experiment,
    plan::Job,
    questions::{KEYS, Questions},
    row::{Method, Row},
    trained, untrained,
};

pub struct Study {
    pub recipe: Recipe,
    pub backbone: Backbone,
    pub questions: Rc<Questions>,
    pub folder: RunFolder,
}

impl Study {
    pub fn open(
        out: &Path,
        (recipe, backbone, questions): (Recipe, Backbone, Questions),
        entry: &Entry,
    ) -> Result<Self> {
        let folder = RunFolder::open_jointly(out, &recipe)?;
        folder.add_to_history(entry)?;
        folder.save_recipe(&recipe)?;
        folder.save_test_questions(&files::json_lines(questions.tested().map(Record::as_read)))?;
        Ok(Self { recipe, backbone, questions: questions.into(), folder })
    }

    pub fn experiment(&self) -> Result<Experiment<'_>> {
        Experiment::new(&self.backbone, &self.recipe, &self.questions, &self.folder)
    }

    /// A job that changes the model, the data or the labelling gets an experiment of its own.
    fn in_experiment<T>(
        &self,
        shared: &mut Experiment<'_>,
        job: &Job,
        work: impl FnOnce(&mut Experiment<'_>, Rc<Questions>) -> Result<T>,
    ) -> Result<T> {
        if job.recipe.differing_key(&self.recipe, KEYS).is_none() {
            return work(shared, self.questions.clone());
        }
        let recipe = Recipe { seed: self.recipe.seed, ..job.recipe.clone() };
        let (recipe, own, questions) = Questions::read(recipe, self.backbone.machine.as_ref())?;
        let backbone = if own.fingerprint() == self.backbone.fingerprint() { &self.backbone } else { &own };
        let questions = Rc::new(questions);
        work(&mut Experiment::new(backbone, &recipe, &questions, &self.folder)?, questions.clone())
    }

    /// Makes those rows that no other process is making.
    pub fn work_on(&self, shared: &mut Experiment<'_>, jobs: impl IntoIterator<Item = Job>) -> Result<()> {
        jobs.into_iter().try_for_each(|job| {
            self.in_experiment(shared, &job, |experiment, _| make(experiment, &job, false))
        })
    }

    /// `jobs` are its seeds. It waits for those that another process has, and takes over from one that has died.
    pub fn method(&self, shared: &mut Experiment<'_>, name: String, jobs: &[Job]) -> Result<Method> {
        self.in_experiment(shared, &jobs[0], |experiment, questions| {
            let row = |job| {
                make(experiment, job, true)?;
                Row::read_made(&experiment.row_path(job), &questions)
            };
            let rows = jobs.iter().map(row).collect::<Result<_>>()?;
            Ok(Method { name, rows, first_seed: jobs[0].recipe.seed, questions })
        })
    }
}

fn make(experiment: &mut Experiment<'_>, job: &Job, waits: bool) -> Result<()> {
    let path = experiment.row_path(job);
    experiment.label()?;
    experiment.make(&path, waits, |experiment| {
        info!("Row: {}", job.title);
        let row = match job.kind {
            Kind::Untrained(baseline) => untrained::row(experiment, baseline)?,
            Kind::Trained(_) => trained::row(experiment, job, &path)?,
        };
        row.write(&path)
    })
}
