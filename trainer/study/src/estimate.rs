//! How long the rest of a study will take, from the time of one short pass.

use std::{collections::HashMap, time::Instant};

use engine::Pair;
use pipeline::label::Labeller;
use records::Record;
use shared::Quadrant;
use support::Result;
use tracing::info;

use crate::{
    experiment::Experiment,
    plan::{Baseline, Job, Kind, RowPlan},
    questions::KEYS,
    row::Row,
};

const TIMED_PROMPTS: usize = 8;
/// What each costs, in forward passes over a question's prompt.
const TRAINING: f64 = 2.8;
const ANSWERING: f64 = 1.6;

pub fn announce(experiment: &Experiment<'_>, plan: &RowPlan<'_>) -> Result<()> {
    let mut plan = plan.clone();
    // Tuning will choose one of its own rows, which is then done. So far as they are, their scores tell which.
    for (name, candidates) in plan.tuning()? {
        let f1 = |job: &Job| {
            Row::read(&experiment.row_path(job), experiment.questions)
                .ok()
                .flatten()
                .map_or(0.0, |row| row.held_out_f1)
        };
        let best = candidates.into_iter().rev().max_by(|a, b| f1(&a.1).total_cmp(&f1(&b.1)));
        plan.choose(name, best.map(|(settings, _)| settings).unwrap_or_default());
    }
    let Labeller { backbone, recipe, .. } = experiment.labeller;
    let is_swept = |job: &Job| job.recipe.differing_key(recipe, KEYS).map(|_| job.title.clone());
    let rows: HashMap<_, _> =
        plan.every_job()?.into_iter().map(|job| ((experiment.row_path(&job), is_swept(&job)), job)).collect();
    let left: Vec<&Job> = rows
        .iter()
        .filter(|((path, swept), _)| swept.is_some() || !path.is_file())
        .map(|(_, job)| job)
        .collect();
    if left.is_empty() {
        info!("All {} rows are done", rows.len());
        return Ok(());
    }

    let training = &experiment.questions.split.training;
    let prompts = |records: &[Record]| {
        let sample = records.iter().step_by(records.len().div_ceil(200).max(1));
        backbone
            .prompt_texts(sample, recipe.data.passages)?
            .iter()
            .map(|shown| Ok(backbone.prompter.prompt(&[], shown)?))
            .collect::<Result<Vec<_>>>()
    };
    let mean_tokens = |prompts: &[Vec<u32>]| {
        prompts.iter().map(Vec::len).sum::<usize>() as f64 / prompts.len().max(1) as f64
    };
    let (sample, answer) = (prompts(training)?, backbone.prompter.answer("")?);
    let timed = &sample[..TIMED_PROMPTS.min(sample.len())];
    let pairs: Vec<Pair> = timed
        .iter()
        .map(|prompt| Pair::new([prompt.clone(), Vec::new()], [answer.clone(), answer.clone()], Quadrant::UN))
        .collect();
    // The first pass pays for loading and for tuning kernels.
    backbone.engine()?.references(&pairs)?;
    let started = Instant::now();
    backbone.engine()?.references(&pairs)?;
    let per_token = started.elapsed().as_secs_f64() / (mean_tokens(timed) * timed.len() as f64);

    let tested = experiment
        .questions
        .sets
        .iter()
        .map(|(_, records)| Ok(mean_tokens(&prompts(records)?) * records.len() as f64));
    let testing = ANSWERING * tested.sum::<Result<f64>>()?;
    let tokens = |job: &&Job| match job.kind {
        Kind::Trained(_) => {
            let pairs = if job.recipe.pairs.count == 0 { training.len() } else { job.recipe.pairs.count };
            TRAINING * mean_tokens(&sample) * (pairs * job.recipe.train.epochs) as f64 + testing
        }
        // These use another row's pass.
        Kind::Untrained(Baseline::Logprob(_) | Baseline::PTrue(0.6..)) => 0.0,
        Kind::Untrained(_) => testing,
    };
    let labelling = if experiment.labels_path().is_file() {
        0.0
    } else {
        ANSWERING * mean_tokens(&sample) * training.len() as f64
    };
    let minutes = per_token * (labelling + left.iter().map(tokens).sum::<f64>()) / 60.0;
    let time = if minutes < 120.0 {
        format!("{:.0} minutes", minutes.max(2.0))
    } else {
        format!("{:.0} hours", minutes / 60.0)
    };
    info!("{} of {} rows are left, which will take about {time}", left.len(), rows.len());
    Ok(())
}
