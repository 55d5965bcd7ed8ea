//! Makes the rows that a study's folder lacks, and then its report.

use std::fs;

use backbone::{Machine, public_name};
use pipeline::{
    history::Entry,
    jobs,
    options::RunOptions,
    recipe::Recipe,
    run_folder::{PAGE, RECIPE, REPORT},
};
use serde_json::{Value, json};
use support::{Result, files, refuse};

use crate::{
    analysis,
    definition::Kind,
    estimate,
    experiment::Experiment,
    options::StudyOptions,
    outside,
    plan::RowPlan,
    questions::{KEYS, Questions},
    render,
    report::{MadeWith, Report, Trial},
    row::Method,
    study::Study,
};

/// Returns the tables of scores, unless only an estimate was asked for.
pub fn run(shared: RunOptions, options: &StudyOptions) -> Result<Option<String>> {
    let (recipe, out) = options.recipe_and_folder(shared.clone())?;
    if options.estimate {
        return estimate::alone(recipe, &shared, &out).map(|()| None);
    }
    let machine = shared.machine(recipe.needs_cuda)?;
    let (recipe, backbone, questions) = Questions::read(recipe, Some(&machine))?;
    require_one_test(&recipe, &questions, &machine)?;
    let outside = outside::read(&options.add, &backbone, &recipe, &questions, &out)?;
    let entry = Entry::new(&shared.program, Some(&machine));
    let study = Study::open(&out, (recipe, backbone, questions), &entry)?;
    let (mut plan, experiment) = (RowPlan::new(&study.recipe)?, &mut study.experiment()?);
    estimate::announce(experiment, &plan)?;

    let trials = tune(&study, experiment, &mut plan)?;
    study.work_on(experiment, plan.every_job()?)?;
    let mut methods = Vec::new();
    for (name, jobs) in plan.methods()? {
        methods.push(study.method(experiment, name, &jobs)?);
    }
    for system in outside {
        methods.push(system.mark(experiment, study.questions.clone())?);
    }
    let mut sweeps = Vec::new();
    for (key, points) in plan.sweeps()? {
        let point = |(value, jobs): (String, Vec<_>)| {
            Ok((value.clone(), study.method(experiment, format!("ERA, {key}={value}"), &jobs)?))
        };
        let points = points.into_iter().map(point).collect::<Result<Vec<_>>>()?;
        sweeps.push((key, points));
    }
    write_report(&study, &methods, &sweeps, trials, entry).map(Some)
}

/// Variants stand in one table, so they must answer the same questions.
fn require_one_test(recipe: &Recipe, questions: &Questions, machine: &Machine) -> Result<()> {
    for (name, jobs) in RowPlan::new(recipe)?.methods()? {
        if let Some(key) = jobs[0].recipe.differing_key(recipe, KEYS)
            && !Questions::read(jobs[0].recipe.clone(), Some(machine))?.2.tests_as(questions)
        {
            refuse!(
                "with its {key}, {name} has other test questions than the study. Name them in data.test, or sweep that key"
            );
        }
    }
    Ok(())
}

fn tune(study: &Study, experiment: &mut Experiment<'_>, plan: &mut RowPlan<'_>) -> Result<Vec<Trial>> {
    let tuning = plan.tuning()?;
    // These fill the wait for another process's trials.
    let untrained = plan.every_job()?.into_iter().filter(|job| matches!(job.kind, Kind::Untrained(_)));
    study.work_on(
        experiment,
        tuning.iter().flat_map(|(_, all)| all).map(|(_, job)| job.clone()).chain(untrained),
    )?;
    let mut trials = Vec::new();
    for (method, candidates) in tuning {
        let mut tried = Vec::new();
        for (settings, job) in candidates {
            let held_out_overall_f1 = study.method(experiment, method.clone(), &[job])?.rows[0].held_out_f1;
            tried.push(Trial { method: method.clone(), settings, held_out_overall_f1, chosen: false });
        }
        if let Some(best) =
            tried.iter_mut().rev().max_by(|a, b| a.held_out_overall_f1.total_cmp(&b.held_out_overall_f1))
        {
            best.chosen = true;
            plan.choose(method, best.settings.clone());
        }
        trials.extend(tried);
    }
    Ok(trials)
}

fn write_report(
    study: &Study,
    methods: &[Method],
    sweeps: &[(String, Vec<(String, Method)>)],
    trials: Vec<Trial>,
    entry: Entry,
) -> Result<String> {
    let Study { recipe, folder, .. } = study;
    let (base, made_with) = (public_name(&study.backbone.base.identity), MadeWith::from(entry));
    let report = Report::new(methods, sweeps, trials, &study.questions, (&base, &made_with), recipe);
    let errors = if recipe.study.list_errors { analysis::errors(methods) } else { Vec::new() };
    let _lock = folder.wait_for_shards()?;
    // Another release may score otherwise, and then nothing could make its report again.
    let earlier =
        fs::read(folder.path(REPORT)).ok().and_then(|json| serde_json::from_slice::<Value>(&json).ok());
    if earlier.is_some_and(|earlier| {
        ["version", "commit"].iter().any(|key| earlier["made_with"][key] != json!(made_with)[key])
    }) {
        [REPORT, PAGE].into_iter().try_for_each(|name| folder.keep_copy(name))?;
    }
    files::write(&folder.path(REPORT), files::json_line(&report).as_bytes())?;
    let swept = sweeps.iter().flat_map(|(_, points)| points).map(|(_, method)| method);
    render::write(&report, methods.iter().chain(swept), &errors, folder)
}

/// What a run or a study of the recipe would download, its variants and sweeps included.
pub fn fetch(options: &RunOptions) -> Result<()> {
    let saved = options.out.as_ref().map(|out| out.join(RECIPE)).filter(|path| path.is_file());
    let mut recipes = vec![options.recipe_or(saved)?];
    for job in RowPlan::new(&recipes[0].clone())?.every_job()? {
        if recipes.iter().all(|known| job.recipe.differing_key(known, KEYS).is_some()) {
            recipes.push(job.recipe);
        }
    }
    recipes.iter().try_for_each(jobs::fetch)
}
