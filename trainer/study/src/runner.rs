//! Makes the rows that a study's folder lacks, and then its report.

use backbone::{Backbone, Machine, public_name};
use pipeline::{
    options::RunOptions,
    recipe::Recipe,
    run_folder::{ADAPTER, LABELLED, REPORT, RunFolder},
};
use records::Record;
use support::{Result, files, refuse};
use tracing::info;

use crate::{
    analysis, estimate,
    experiment::Experiment,
    options::StudyOptions,
    outside,
    plan::{Job, Kind, RowPlan},
    questions::{KEYS, Questions},
    render,
    report::{Report, Sweep, Trial},
    row::{Method, Row},
    trained, untrained,
};

struct Study<'a> {
    recipe: &'a Recipe,
    machine: &'a Machine,
    folder: &'a RunFolder,
    backbone: Backbone,
    questions: Questions,
}

/// Returns the tables of scores, unless only an estimate was asked for.
pub fn run(shared: RunOptions, options: &StudyOptions) -> Result<Option<String>> {
    let (recipe, out) = options.recipe_and_folder(shared.clone())?;
    let (machine, out) = (&shared.machine(recipe.needs_cuda)?, out.as_path());
    if !recipe.from.is_empty() || recipe.reading.is_wanted() {
        refuse!(
            "a study trains every row from the backbone. Leave out `from` and the reading stage, or use `era run`"
        );
    }
    // A wrong row's name should cost no download.
    RowPlan::new(&recipe)?;
    let (recipe, backbone, questions) = Questions::read(recipe, machine)?;
    let (recipe, mut plan) = (&recipe, RowPlan::new(&recipe)?);
    let outside =
        options.add.iter().map(|entry| outside::read(entry, &questions, out)).collect::<Result<Vec<_>>>()?;
    if out.join(ADAPTER).exists() || out.join(LABELLED).exists() {
        refuse!("{} holds a run, whose report the study would replace. Choose another --out", out.display());
    }
    let folder = &if options.estimate { RunFolder::untouched(out) } else { RunFolder::open(out, recipe)? };
    let study = Study { recipe, machine, folder, backbone, questions };
    let mut experiment = Experiment::new(&study.backbone, recipe, &study.questions, folder)?;
    estimate::announce(&experiment, &plan)?;
    if options.estimate {
        return Ok(None);
    }
    experiment.labeller.keeping(folder)?;
    folder.save_recipe(recipe)?;
    let tested = study.questions.sets.iter().flat_map(|(_, records)| records);
    folder.save_test_questions(&files::json_lines(tested.map(Record::as_read)))?;

    let mut trials = Vec::new();
    for (name, candidates) in plan.tuning()? {
        let mut tried = Vec::new();
        for (settings, job) in candidates {
            tried.push(Trial {
                method: name,
                settings,
                held_out_overall_f1: study.row(&mut experiment, &job)?.held_out_f1,
                chosen: false,
            });
        }
        if let Some(best) =
            tried.iter_mut().rev().max_by(|a, b| a.held_out_overall_f1.total_cmp(&b.held_out_overall_f1))
        {
            best.chosen = true;
            plan.choose(name, best.settings.clone());
        }
        trials.extend(tried);
    }
    let mut methods = Vec::new();
    for (name, jobs) in plan.methods()? {
        let rows = jobs.iter().map(|job| study.row(&mut experiment, job)).collect::<Result<_>>()?;
        methods.push(Method { name: name.into(), rows });
    }
    for system in outside {
        methods.push(system.mark(&mut experiment)?);
    }
    let mut sweeps = Vec::new();
    for (key, points) in plan.sweeps()? {
        let point = |(value, job): (String, Job)| Ok((value, study.row(&mut experiment, &job)?));
        sweeps.push(Sweep::new(key, points.into_iter().map(point).collect::<Result<_>>()?, recipe));
    }

    let base = public_name(&study.backbone.base.identity);
    let report = Report::new(&methods, sweeps, trials, &study.questions, &base, recipe);
    files::write(&folder.path(REPORT), files::json_line(&report).as_bytes())?;
    let errors =
        if recipe.study.list_errors { analysis::errors(&methods, &study.questions) } else { Vec::new() };
    render::write(&report, &errors, folder).map(Some)
}

impl Study<'_> {
    /// A sweep of the model, the data or the labelling gets an experiment of its own.
    fn row(&self, experiment: &mut Experiment<'_>, job: &Job) -> Result<Row> {
        if job.recipe.differing_key(self.recipe, KEYS).is_none() {
            return row_on(experiment, job);
        }
        let mut recipe = job.recipe.clone();
        recipe.seed = self.recipe.seed;
        let (recipe, backbone, questions) = Questions::read(recipe, self.machine)?;
        let is_same_model = backbone.fingerprint() == self.backbone.fingerprint();
        let mut experiment = Experiment::new(
            if is_same_model { &self.backbone } else { &backbone },
            &recipe,
            &questions,
            self.folder,
        )?;
        experiment.labeller.keeping(self.folder)?;
        row_on(&mut experiment, job)
    }
}

fn row_on(experiment: &mut Experiment<'_>, job: &Job) -> Result<Row> {
    let path = experiment.row_path(job);
    if let Some(row) = Row::read(&path, experiment.questions)? {
        return Ok(row);
    }
    info!("Row: {}", job.title);
    let row = match job.kind {
        Kind::Untrained(baseline) => untrained::row(experiment, baseline)?,
        Kind::Trained(_) => trained::row(experiment, job, &path)?,
    };
    row.write(&path).map(|()| row)
}
