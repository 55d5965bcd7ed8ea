//! A run's `report.html`: its scores, its training curves, and its errors by cause.

use std::{fs, path::Path};

use minijinja::context;
use serde_json::Value;
use shared::{
    Quadrant,
    metrics::{Metrics, Outcome, Response},
    selective::risk_coverage,
};

use super::{report::Results, score};
use crate::{
    html::{self, Plot},
    run_folder::{READING, TRAINING_LOG},
};

/// Steps are averaged down to so many points, since one step's loss is mostly noise.
const POINTS: usize = 60;

/// Each one's title, what it measures, and its keys in the log.
const CURVES: [(&str, &str, &[&str]); 3] = [
    ("Loss", "Loss", &["loss", "sft", "dpo"]),
    ("The heads' losses", "Loss", &["edl_rag", "edl_param"]),
    ("Uncertainty and conflict", "Mass", &["u_rag", "u_param", "kappa"]),
];

/// Each with what may help.
const CAUSES: [(&str, &str); 5] = [
    (
        "Answered, though the passages lack the answer",
        "Train on more near misses, raise pairs.idk_ratio, or ask with --max-error.",
    ),
    (
        "Abstained, though a passage holds the answer",
        "Train on more answerable questions, or lower pairs.idk_ratio.",
    ),
    (
        "Gave another answer than the passage's",
        "If these are right in other words, try --matcher contains. Otherwise train on more questions.",
    ),
    (
        "Abstained, though the backbone knows the answer",
        "Known questions with Noisy passages are few. --near-misses adds some.",
    ),
    (
        "Misled, though the backbone knows the answer",
        "It followed passages that lack the answer. Train on more such questions.",
    ),
];

fn cause(Outcome { quadrant, response, .. }: Outcome) -> Option<usize> {
    match (quadrant, response) {
        (Quadrant::UN, Response::Abstained) => None,
        (Quadrant::UN, _) => Some(0),
        (_, Response::Correct) => None,
        (Quadrant::KN, Response::Abstained) => Some(3),
        (Quadrant::KN, _) => Some(4),
        (_, Response::Abstained) => Some(1),
        _ => Some(2),
    }
}

fn curves(log: &Path, stage: &str) -> Vec<Plot> {
    let log = fs::read_to_string(log).unwrap_or_default();
    let steps: Vec<Value> = log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let mean = |steps: &[Value], key: &str| {
        steps.iter().filter_map(|step| step[key].as_f64()).sum::<f64>() / steps.len() as f64
    };
    let curve = |key: &str| -> Vec<[f64; 2]> {
        steps
            .chunks(steps.len().div_ceil(POINTS).max(1))
            .map(|some| [mean(some, "step"), mean(some, key)])
            .collect()
    };
    let plot = |(title, measure, keys): (&str, &str, &[&'static str])| {
        let mut series: Vec<_> = keys.iter().map(|&key| (key, curve(key))).collect();
        series.retain(|(_, points)| points.iter().any(|point| point[1] != 0.0));
        (!series.is_empty()).then(|| Plot::lines(&format!("{stage}: {title}"), ["Step", measure], &series))
    };
    CURVES.into_iter().filter_map(plot).collect()
}

/// `run` is the folder that trained the adapter, if these results are kept in it.
pub fn render(results: &Results, model: &str, summary: &str, run: Option<&Path>) -> String {
    let methods = [&results.era, &results.untrained];
    let [own, backbone] = methods.map(|method| score::rows(&Metrics::of(method.outcomes())));
    let scores: Vec<_> = own
        .iter()
        .zip(backbone)
        .map(|(own, backbone)| (own.0, [own.1, backbone.1].map(score::figure)))
        .collect();
    let risks = methods.map(|method| {
        (
            method.name,
            risk_coverage(&method.scored)
                .iter()
                .map(|point| [point.coverage, point.risk])
                .collect::<Vec<_>>(),
        )
    });
    let risks: Vec<_> = risks.into_iter().filter(|(_, points)| !points.is_empty()).collect();
    let mut plots = vec![Plot::risks(&risks)];
    if let Some(run) = run {
        plots.extend(curves(&run.join(TRAINING_LOG), "Training"));
        plots.extend(curves(&run.join(READING).join(TRAINING_LOG), "Reading").into_iter().take(1));
    }
    let plots: Vec<String> = plots.iter().map(Plot::svg).collect();
    let outcomes = results.era.outcomes();
    let group = |(at, (name, remedy))| {
        let cases =
            results.era.predictions.iter().zip(&outcomes).filter(|(_, outcome)| cause(**outcome) == Some(at));
        context! { name, remedy, cases => cases.map(|(prediction, _)| prediction).collect::<Vec<_>>() }
    };
    let causes: Vec<_> = CAUSES.into_iter().enumerate().map(group).collect();
    html::render(
        include_str!("page.html"),
        context! { model, method => results.era.name, questions => outcomes.len(), scores, plots, causes, summary },
    )
}
