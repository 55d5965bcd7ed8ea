//! A row that trains an adapter.

use std::{
    fs,
    path::{Path, PathBuf},
};

use backbone::StoredAdapter;
use model::AdapterCard;
use pipeline::{
    html::rounded,
    run_folder::{ADAPTER, RunFolder, TRAINING_LOG},
    training::{self, Course},
};
use shared::metrics::Metrics;
use support::Result;

use crate::{adapted, experiment::Experiment, plan::Job, row::Row};

const LOSS_POINTS: usize = 40;

/// The run that has trained this adapter already: for other test questions, or in an earlier release.
fn finished(runs: &Path, fingerprint: &str) -> Option<PathBuf> {
    let card =
        |run: &Path| AdapterCard::parse(&fs::read(run.join(ADAPTER).join(AdapterCard::FILE)).ok()?).ok();
    let runs = fs::read_dir(runs).ok()?.flatten().map(|run| run.path());
    runs.filter(|run| card(run).is_some_and(|card| card.training_fingerprint == fingerprint)).min()
}

/// Its run folder is named after its file at `path`.
pub fn row(experiment: &mut Experiment<'_>, Job { recipe, .. }: &Job, path: &Path) -> Result<Row> {
    let (paired, (held_out, mut parts)) = (experiment.pairs(&recipe.pairs)?, experiment.parts()?);
    let (backbone, runs) = (experiment.labeller.backbone, experiment.folder.path("runs"));
    let mut pairs = training::tokenise(backbone, recipe, &paired)?;
    let fingerprint = training::fingerprint(backbone, recipe, &Course { pairs: &pairs, ..Course::default() });
    let finished = finished(&runs, &fingerprint).and_then(|run| Some((StoredAdapter::read(&run).ok()?, run)));
    let (adapter, run) = match finished {
        Some(finished) => finished,
        None => {
            if recipe.loss.dpo_weight > 0.0 {
                let references = backbone.references(
                    "Reference log-probabilities",
                    &mut experiment.folder.memo("references")?,
                    &pairs,
                )?;
                pairs
                    .iter_mut()
                    .zip(references)
                    .for_each(|(pair, reference)| pair.reference = Some(reference));
            }
            let run = runs.join(path.file_stem().unwrap_or_default());
            let folder = RunFolder::open(&run, recipe)?;
            folder.save_recipe(recipe)?;
            (training::run(backbone, recipe, Course { pairs: &pairs, ..Course::default() }, &folder)?, run)
        }
    };
    parts.insert(0, held_out);
    let mut row = adapted::row(experiment, backbone, &adapter, &parts)?;
    row.held_out_f1 = Metrics::of(row.sets.remove(0).iter().map(|one| one.outcome)).overall_f1.unwrap_or(0.0);
    row.loss = loss_curve(&run);
    Ok(row)
}

fn loss_curve(run: &Path) -> Vec<[f64; 2]> {
    let log = fs::read_to_string(run.join(TRAINING_LOG)).unwrap_or_default();
    let losses: Vec<f64> = log
        .lines()
        .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok()?["loss"].as_f64())
        .collect();
    let steps = losses.len().div_ceil(LOSS_POINTS).max(1);
    let point = |(at, chunk): (usize, &[f64])| {
        [(at * steps + chunk.len()) as f64, rounded(chunk.iter().sum::<f64>() / chunk.len() as f64, 4)]
    };
    losses.chunks(steps).enumerate().map(point).collect()
}
