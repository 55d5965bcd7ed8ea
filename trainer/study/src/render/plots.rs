//! A report's plots, in coordinates from 0 to 100 that the page's template draws.

use serde::Serialize;

use crate::{
    analysis::GRID,
    plan::ERA,
    report::{Report, Scores, Set},
    row::rounded,
};

/// More lines than this cannot be told apart, so they go to another plot.
const LINES: usize = 6;

#[derive(Default, Serialize)]
pub struct Plot {
    title: String,
    x_title: String,
    x_ticks: Vec<(f64, String)>,
    y_ticks: Vec<(f64, String)>,
    lines: Vec<(String, Vec<[f64; 2]>)>,
    /// Of a simplex: places, each with a radius.
    dots: Option<Vec<[f64; 3]>>,
}

/// The end of an axis from 0 that reaches `most`, and its ticks.
fn axis(most: f64) -> (f64, Vec<(f64, String)>) {
    let most = most.max(0.01);
    let unit = 10f64.powf((most / 5.0).log10().floor());
    let step = [1.0, 2.0, 5.0]
        .map(|factor| factor * unit)
        .into_iter()
        .find(|step| step * 5.0 >= most)
        .unwrap_or(10.0 * unit);
    let steps = (most / step).ceil();
    let tick =
        |at: u32| (rounded(100.0 * f64::from(at) / steps, 1), rounded(f64::from(at) * step, 4).to_string());
    (steps * step, (0..=steps as u32).map(tick).collect())
}

fn lines(title: &str, x_title: &str, series: &[(&str, Vec<[f64; 2]>)]) -> Plot {
    let [(width, x_ticks), (height, y_ticks)] = [0, 1].map(|side| {
        axis(series.iter().flat_map(|(_, points)| points).map(|point| point[side]).fold(0.0, f64::max))
    });
    let place = |[x, y]: &[f64; 2]| [x / width, y / height].map(|share| rounded(100.0 * share, 1));
    let lines = series
        .iter()
        .map(|(name, points)| ((*name).to_owned(), points.iter().map(place).collect()))
        .collect();
    Plot { title: title.into(), x_title: x_title.into(), x_ticks, y_ticks, lines, dots: None }
}

/// ERA is the first line of each.
fn beside_era(title: &str, x_title: &str, series: Vec<(&str, Vec<[f64; 2]>)>) -> Vec<Plot> {
    let (era, others): (Vec<_>, Vec<_>) =
        series.into_iter().filter(|(_, points)| !points.is_empty()).partition(|(name, _)| *name == ERA);
    let groups: Vec<_> = if others.is_empty() {
        era.iter().map(|_| &others[..]).collect()
    } else {
        others.chunks(LINES - 1).collect()
    };
    groups.into_iter().map(|group| lines(title, x_title, &[&era, group].concat())).collect()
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
        let mut plot = lines("ERA's Overall F1", &sweep.key, &series.collect::<Vec<_>>());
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
