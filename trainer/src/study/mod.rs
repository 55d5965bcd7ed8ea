//! `era study`: the paper's baselines, ablations and analyses on one recipe.
//!
//! plan → rows (`untrained`, `trained`, `outside`) → `report` → `render`

mod analysis;
mod bench;
mod estimate;
mod measures;
mod outside;
mod plan;
mod render;
mod report;
mod row;
mod trained;
mod untrained;

use std::path::Path;

use self::{
    bench::{Bench, Questions},
    plan::{Job, Kind, Plan},
    report::{Method, Report, Sweep, Trial},
    row::Row,
};
use crate::{
    adapter_folder::public_name,
    backbone::Backbone,
    cli::StudyOptions,
    data::Record,
    error::{Result, refuse},
    files,
    machine::Machine,
    recipe::Recipe,
    run_folder::{ADAPTER, LABELLED, REPORT, RunFolder},
};

/// Makes the rows that the folder lacks.
struct Study<'a> {
    recipe: &'a Recipe,
    machine: &'a Machine,
    folder: &'a RunFolder,
    backbone: Backbone,
    questions: Questions,
}

pub fn run(recipe: Recipe, options: &StudyOptions, machine: &Machine, out: &Path) -> Result<()> {
    // A wrong row's name should cost no download.
    Plan::new(&recipe)?;
    let (recipe, backbone, questions) = Questions::read(recipe, machine)?;
    let (recipe, mut plan) = (&recipe, Plan::new(&recipe)?);
    let outside =
        options.add.iter().map(|entry| outside::read(entry, &questions, out)).collect::<Result<Vec<_>>>()?;
    if out.join(ADAPTER).exists() || out.join(LABELLED).exists() {
        refuse!("{} holds a run, whose report the study would replace. Choose another --out", out.display());
    }
    let folder = &if options.estimate { RunFolder::untouched(out) } else { RunFolder::open(out, recipe)? };
    let study = Study { recipe, machine, folder, backbone, questions };
    let mut bench = Bench::new(&study.backbone, recipe, &study.questions, folder)?;
    estimate::announce(&bench, &plan)?;
    if options.estimate {
        return Ok(());
    }
    bench.labeller.keeping(folder)?;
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
                held_out_overall_f1: study.row(&mut bench, &job)?.held_out_f1,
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
        let rows = jobs.iter().map(|job| study.row(&mut bench, job)).collect::<Result<_>>()?;
        methods.push(Method { name: name.into(), rows });
    }
    for system in outside {
        methods.push(system.mark(&mut bench)?);
    }
    let mut sweeps = Vec::new();
    for (key, points) in plan.sweeps()? {
        let point = |(value, job): (String, Job)| Ok((value, study.row(&mut bench, &job)?));
        sweeps.push(Sweep::new(key, points.into_iter().map(point).collect::<Result<_>>()?, recipe));
    }

    let base = public_name(&study.backbone.base.identity);
    let report = Report::new(&methods, sweeps, trials, &study.questions, &base, recipe);
    files::write(&folder.path(REPORT), files::json_line(&report).as_bytes())?;
    let errors =
        if recipe.study.list_errors { analysis::errors(&methods, &study.questions) } else { Vec::new() };
    render::write(&report, &errors, folder)
}

impl Study<'_> {
    /// A sweep of the model, the data or the labelling gets a bench of its own.
    fn row(&self, bench: &mut Bench<'_>, job: &Job) -> Result<Row> {
        if job.recipe.differing_key(self.recipe, bench::KEYS).is_none() {
            return row_on(bench, job);
        }
        let mut recipe = job.recipe.clone();
        recipe.seed = self.recipe.seed;
        let (recipe, backbone, questions) = Questions::read(recipe, self.machine)?;
        let is_same_model = backbone.fingerprint() == self.backbone.fingerprint();
        let mut bench = Bench::new(
            if is_same_model { &self.backbone } else { &backbone },
            &recipe,
            &questions,
            self.folder,
        )?;
        bench.labeller.keeping(self.folder)?;
        row_on(&mut bench, job)
    }
}

fn row_on(bench: &mut Bench<'_>, job: &Job) -> Result<Row> {
    let path = bench.row_path(job);
    if let Some(row) = Row::read(&path, bench.questions)? {
        return Ok(row);
    }
    note!("Row: {}", job.title);
    let row = match job.kind {
        Kind::Untrained(baseline) => untrained::row(bench, baseline)?,
        Kind::Trained(_) => trained::row(bench, job, &path)?,
    };
    row.write(&path).map(|()| row)
}
