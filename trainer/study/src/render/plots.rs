//! A report's plots.

use pipeline::html::{Plot, Range, axis, rounded};

use crate::{
    analysis::GRID,
    definition::{ERA, slug},
    report::{Report, Scores, Set},
};

/// More lines than this cannot be told apart, so they go to another plot.
const LINES: usize = 6;

type Series<'a> = (&'a str, Vec<[f64; 2]>);

/// ERA is the first line of each.
fn beside_era<'a>(
    name: &str,
    series: Vec<Series<'a>>,
    plot: fn(&[Series<'a>]) -> Plot,
) -> Vec<(String, Plot)> {
    let (era, others): (Vec<_>, Vec<_>) =
        series.into_iter().filter(|(_, points)| !points.is_empty()).partition(|(name, _)| *name == ERA);
    let groups: Vec<_> = if others.is_empty() {
        era.iter().map(|_| &others[..]).collect()
    } else {
        others.chunks(LINES - 1).collect()
    };
    (1..)
        .zip(groups)
        .map(|(number, group)| (format!("{name}-{number}"), plot(&[&era, group].concat())))
        .collect()
}

/// KN is at the left corner, UG at the right one, and the rest at the top.
fn simplex(method: &Scores<'_>) -> Option<(String, Plot)> {
    let cells = &method.heads.as_ref()?.simplex;
    let all: usize = cells.iter().map(|cell| cell[2]).sum();
    let dot = |&[kn, ug, count]: &[usize; 3]| {
        let rest = (1.0 - (kn + ug) as f64 / GRID).max(0.0);
        [100.0 * (ug as f64 / GRID + rest / 2.0), 100.0 * rest, 18.0 * (count as f64 / all as f64).sqrt()]
            .map(|value| rounded(value, 1))
    };
    let title = format!("{}: the rag head on KN and UG questions", method.name);
    Some((
        format!("simplex-{}", slug(method.name)),
        Plot { title, dots: Some(cells.iter().map(dot).collect()), ..Plot::default() },
    ))
}

fn comparison(set: &Set<'_>) -> Plot {
    let range = |Scores { name, summary, .. }: &Scores<'_>| {
        let (value, seeds) = (summary.metrics.overall_f1?, &summary.seed_overall_f1);
        let marks = seeds.iter().flatten().copied().filter(|_| seeds.len() > 1).collect();
        Some(Range { name: (*name).to_owned(), value, ends: summary.interval.unwrap_or([value; 2]), marks })
    };
    let axes = ["Overall F1, its 95% interval, and each seed", "Method"];
    Plot::ranges(&format!("The methods on {}", set.set), axes, set.methods.iter().filter_map(range).collect())
}

/// Each with the name of its file.
pub fn of_set(set: &Set<'_>) -> Vec<(String, Plot)> {
    let curves = set
        .methods
        .iter()
        .map(|one| (one.name, one.risk_coverage.iter().map(|point| [point.coverage, point.risk]).collect()));
    let simplices = set.methods.iter().filter(|one| [ERA, "CE only"].contains(&one.name)).filter_map(simplex);
    [("methods".to_owned(), comparison(set))]
        .into_iter()
        .chain(beside_era("risk", curves.collect(), Plot::risks))
        .chain(simplices)
        .collect()
}

pub fn of_training(report: &Report<'_>) -> Vec<(String, Plot)> {
    let mut plots = beside_era(
        "loss",
        report.loss.iter().map(|loss| (loss.name, loss.by_step.to_vec())).collect(),
        |series| Plot::lines("Each method's own loss", ["Step", "Loss"], series),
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
        let series: Vec<Series<'_>> = series.filter(|(_, points): &Series<'_>| !points.is_empty()).collect();
        let mut plot =
            Plot::lines(&format!("ERA as {} varies", sweep.key), [sweep.key, "Overall F1"], &series);
        // Values need not be numbers, so they are spaced evenly.
        let (end, _) = axis(sweep.points.len() as f64 - 1.0);
        plot.x_ticks = sweep
            .points
            .iter()
            .enumerate()
            .map(|(x, point)| (100.0 * x as f64 / end, point.value.to_owned()))
            .collect();
        plots.push((slug(sweep.key), plot));
    }
    plots
}
