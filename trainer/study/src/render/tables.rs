//! A report's tables, as plain text in cells.

use serde::Serialize;
use shared::metrics::Counts;

use crate::{
    analysis::SIGNALS,
    measures::{Measure, OF_ANSWERS, OF_HEADS},
    report::{Estimate, Report, Scores, Set},
};

#[derive(Serialize)]
pub struct Table {
    pub caption: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

fn table(caption: String, header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Table {
    Table { caption, header: header.iter().map(|&name| name.to_owned()).collect(), rows: rows.collect() }
}

fn number(value: Option<f64>) -> String {
    value.map_or("n/a".into(), |value| format!("{value:.3}").replace('-', "−"))
}

fn with_interval(value: Option<f64>, interval: Option<[f64; 2]>) -> String {
    number(value)
        + &interval
            .map_or(String::new(), |[low, high]| format!(" ({}, {})", number(Some(low)), number(Some(high))))
}

fn row(name: &str, values: impl IntoIterator<Item = Option<f64>>) -> Vec<String> {
    [name.to_owned()].into_iter().chain(values.into_iter().map(number)).collect()
}

pub fn scores(set: &Set<'_>) -> Table {
    let line = |one: &Scores<'_>| {
        let seeds: Vec<String> = one
            .seed_overall_f1
            .iter()
            .filter(|_| one.seed_overall_f1.len() > 1)
            .map(|&f1| number(f1))
            .collect();
        let difference = one
            .difference
            .map_or(String::new(), |Estimate { overall_f1, interval }| with_interval(overall_f1, interval));
        let last = [with_interval(one.metrics.overall_f1, one.interval), difference, seeds.join(", ")];
        [row(one.name, [one.metrics.answer_f1, one.metrics.abstain_f1]), last.into()].concat()
    };
    let counts = set.methods.first().map_or(String::new(), |one| {
        let Counts { kg, kn, ug, un, .. } = one.metrics.counts;
        let [kg, kn, ug, un] = [kg, kn, ug, un].map(|count| count / one.seed_overall_f1.len());
        format!(" (KG {kg}, KN {kn}, UG {ug}, UN {un})")
    });
    table(
        format!("F1 on {}{counts}, with bootstrap 95% intervals", set.set),
        &["Method", "Answer F1", "Abstain F1", "Overall F1", "Minus ERA, same seeds", "Each seed"],
        set.methods.iter().map(line),
    )
}

fn differences(subject: &str, measures: &[Measure], set: &Set<'_>) -> Table {
    let line = |one: &Scores<'_>| {
        let figures: Vec<_> = measures.iter().map(|measure| one.other_differences.get(measure.key)).collect();
        let cells = figures
            .iter()
            .map(|one| one.map_or(number(None), |one| with_interval(Some(one.value), one.interval)));
        figures.iter().any(Option::is_some).then(|| [one.name.to_owned()].into_iter().chain(cells).collect())
    };
    table(
        format!(
            "{subject} on {}: each method minus ERA at the same seeds, with paired 95% intervals",
            set.set
        ),
        &["Method"].into_iter().chain(measures.iter().map(|measure| measure.title)).collect::<Vec<_>>(),
        set.methods.iter().filter_map(line),
    )
}

pub fn of_set(set: &Set<'_>) -> Vec<Table> {
    let (name, methods) = (&set.set, || set.methods.iter());
    let parts = methods().map(|Scores { name, metrics: all, .. }| {
        row(
            name,
            [
                all.answer_recall,
                all.answer_precision,
                all.denoise,
                all.context_utilisation,
                all.abstain_recall,
                all.abstain_precision,
            ],
        )
    });
    let aurocs = methods().map(|one| row(one.name, SIGNALS.map(|(key, ..)| one.auroc.get(key).copied())));
    let heads = methods().filter_map(|one| {
        let heads = one.heads.as_ref()?;
        Some(row(
            one.name,
            heads.calibration_error.into_iter().chain([heads.mean_top_probability]).chain(heads.divergence),
        ))
    });
    let mut tables = vec![
        scores(set),
        table(
            format!("Answering and abstaining on {name}"),
            &[
                "Method",
                "Answer recall",
                "Answer precision",
                "Denoise",
                "Context use",
                "Abstain recall",
                "Abstain precision",
            ],
            parts,
        ),
        differences("Answering and abstaining", &OF_ANSWERS, set),
        table(
            format!("AUROC on {name} of each signal, for what it should tell"),
            &[&["Method"], &SIGNALS.map(|signal| signal.1)[..]].concat(),
            aurocs,
        ),
        table(
            format!(
                "The heads on {name}: calibration error, mean top probability on KN and UG, and Jensen-Shannon divergence"
            ),
            &[
                "Method",
                "ECE, KG",
                "ECE, KN",
                "ECE, UG",
                "ECE, UN",
                "Top probability",
                "JSD, consistent",
                "JSD, conflicting",
            ],
            heads,
        ),
        differences("The heads", &OF_HEADS, set),
    ];
    tables.retain(|table| !table.rows.is_empty());
    tables
}

pub fn of_training(report: &Report<'_>) -> Vec<Table> {
    let trials = report.tuning.iter().map(|trial| {
        vec![
            trial.method.into(),
            trial.settings.join(", "),
            number(Some(trial.held_out_overall_f1)),
            if trial.chosen { "yes" } else { "" }.into(),
        ]
    });
    let mut tables = vec![table(
        "Tuning, on held-out training questions".into(),
        &["Method", "Settings", "Overall F1", "Chosen"],
        trials,
    )];
    for sweep in &report.sweeps {
        let lines = sweep.points.iter().flat_map(|point| {
            report.sets().zip(&point.sets).map(|(set, one)| {
                let [answer, abstain] = [one.metrics.answer_f1, one.metrics.abstain_f1].map(number);
                vec![
                    point.value.clone(),
                    set.set.clone(),
                    answer,
                    abstain,
                    with_interval(one.metrics.overall_f1, one.interval),
                ]
            })
        });
        tables.push(table(
            format!("ERA as {} varies", sweep.key),
            &["Value", "Test set", "Answer F1", "Abstain F1", "Overall F1"],
            lines,
        ));
    }
    tables.retain(|table| !table.rows.is_empty());
    tables
}
