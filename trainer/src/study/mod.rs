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
    backbone::Backbone,
    cli::StudyOptions,
    data::Record,
    error::{Result, refuse},
    files,
    machine::Machine,
    recipe::Recipe,
    run_folder::{ADAPTER, REPORT, RunFolder},
};

/// Makes the rows that the folder lacks.
struct Study<'a> {
    recipe: &'a Recipe,
    machine: &'a Machine,
    folder: &'a RunFolder,
    backbone: Backbone,
    questions: Questions,
}

pub fn run(recipe: &Recipe, options: &StudyOptions, machine: &Machine, out: &Path) -> Result<()> {
    let mut plan = Plan::new(recipe)?;
    let (questions, backbone) = (Questions::read(recipe)?, Backbone::for_recipe(recipe, machine)?);
    let outside =
        options.add.iter().map(|entry| outside::read(entry, &questions)).collect::<Result<Vec<_>>>()?;
    if out.join(ADAPTER).exists() {
        refuse!("{} holds a run, whose report the study would replace. Choose another --out", out.display());
    }
    let folder = &RunFolder::open(out, recipe)?;
    let study = Study { recipe, machine, folder, backbone, questions };
    let mut bench = Bench::new(&study.backbone, recipe, &study.questions, folder)?;
    estimate::announce(&bench, &plan)?;
    let tested = study.questions.sets.iter().flat_map(|(_, records)| records);
    files::write_lines(&folder.path("test-questions.jsonl"), tested.map(Record::as_read))?;
    if options.estimate {
        return Ok(());
    }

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

    let report =
        Report::new(&methods, sweeps, trials, &study.questions, &study.backbone.base.identity, recipe);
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
        let is_same_model =
            recipe.differing_key(self.recipe, &["model", "quantisation.", "prompt."]).is_none();
        let other = (!is_same_model).then(|| Backbone::for_recipe(&recipe, self.machine)).transpose()?;
        let questions = Questions::read(&recipe)?;
        row_on(
            &mut Bench::new(other.as_ref().unwrap_or(&self.backbone), &recipe, &questions, self.folder)?,
            job,
        )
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
