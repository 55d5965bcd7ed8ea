//! A report's plots.

use pipeline::html::{Plot, axis, rounded};

use crate::{
    analysis::GRID,
    plan::ERA,
    report::{Report, Scores, Set},
};

/// More lines than this cannot be told apart, so they go to another plot.
const LINES: usize = 6;

/// ERA is the first line of each.
fn beside_era(title: &str, x_title: &str, series: Vec<(&str, Vec<[f64; 2]>)>) -> Vec<Plot> {
    let (era, others): (Vec<_>, Vec<_>) =
        series.into_iter().filter(|(_, points)| !points.is_empty()).partition(|(name, _)| *name == ERA);
    let groups: Vec<_> = if others.is_empty() {
        era.iter().map(|_| &others[..]).collect()
    } else {
        others.chunks(LINES - 1).collect()
    };
    groups.into_iter().map(|group| Plot::lines(title, x_title, &[&era, group].concat())).collect()
}

/// KN is at the left corner, UG at the right one, and the rest at the top.
fn simplex(method: &Scores<'_>) -> Option<Plot> {
    let cells = &method.heads.as_ref()?.simplex;
    let all: usize = cells.iter().map(|cell| cell[2]).sum();
    let dot = |&[kn, ug, count]: &[usize; 3]| {
        let rest = (1.0 - (kn + ug) as f64 / GRID).max(0.0);
        [100.0 * (ug as f64 / GRID + rest / 2.0), 100.0 * rest, 18.0 * (count as f64 / all as f64).sqrt()]
            .map(|value| rounded(value, 1))
    };
    let title = format!("{}: what the rag head predicts on KN and UG questions", method.name);
    Some(Plot { title, dots: Some(cells.iter().map(dot).collect()), ..Plot::default() })
}

pub fn of_set(set: &Set<'_>) -> Vec<Plot> {
    let curves = set
        .methods
        .iter()
        .map(|one| (one.name, one.risk_coverage.iter().map(|point| [point.coverage, point.risk]).collect()));
    let simplices = set.methods.iter().filter(|one| [ERA, "CE only"].contains(&one.name)).filter_map(simplex);
    beside_era("Errors among answers", "Share of questions answered", curves.collect())
        .into_iter()
        .chain(simplices)
        .collect()
}

pub fn of_training(report: &Report<'_>) -> Vec<Plot> {
    let mut plots = beside_era(
        "Each method's own loss",
        "Step",
        report.loss.iter().map(|loss| (loss.name, loss.by_step.to_vec())).collect(),
    );
    for sweep in &report.sweeps {
        let series = report.sets().enumerate().map(|(at, set)| {
            let points = sweep
                .points
                .iter()
                .enumerate()
                .filter_map(|(x, point)| Some([x as f64, point.sets.get(at)?.metrics.overall_f1?]));
            (set.set.as_str(), points.collect())
        });
        let mut plot = Plot::lines("ERA's Overall F1", &sweep.key, &series.collect::<Vec<_>>());
        // Values need not be numbers, so they are spaced evenly.
        let (end, _) = axis(sweep.points.len() as f64 - 1.0);
        plot.x_ticks = sweep
            .points
            .iter()
            .enumerate()
            .map(|(x, point)| (100.0 * x as f64 / end, point.value.clone()))
            .collect();
        plots.push(plot);
    }
    plots
}
