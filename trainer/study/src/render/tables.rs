//! A report's tables.

use shared::metrics::{Counts, Metrics};

use super::table::{Cell, Table};
use crate::{
    analysis::SIGNALS,
    definition::slug,
    measures::{self, Measure, OF_ANSWERS, OF_HEADS},
    report::{Report, Scores, Set, Summary},
};

const SUMMARY: [&str; 5] = ["Answer F1", "Abstain F1", "Overall F1", "Minus ERA, same seeds", "Each seed"];

fn table(name: &str, caption: String, header: &[&[&str]], rows: impl Iterator<Item = Vec<Cell>>) -> Table {
    let header = header.concat().into_iter().map(str::to_owned).collect();
    Table { name: name.into(), caption, groups: Vec::new(), header, rows: rows.collect() }
}

fn row(name: &str, cells: impl IntoIterator<Item = Cell>) -> Vec<Cell> {
    [Cell::Text(name.into())].into_iter().chain(cells).collect()
}

fn summary(one: &Summary) -> [Cell; 5] {
    let seeds: Vec<String> =
        one.seed_overall_f1.iter().map(|f1| f1.map_or("n/a".into(), |f1| format!("{f1:.3}"))).collect();
    [
        Cell::Number(one.metrics.answer_f1),
        Cell::Number(one.metrics.abstain_f1),
        Cell::Interval(one.metrics.overall_f1, one.interval),
        one.difference.map_or(Cell::Blank, |gap| Cell::Interval(gap.overall_f1, gap.interval)),
        Cell::Text(if seeds.len() > 1 { seeds.join(", ") } else { String::new() }),
    ]
}

pub fn scores(set: &Set<'_>) -> Table {
    let counts = set.methods.first().map_or(String::new(), |Scores { summary, .. }| {
        let Counts { kg, kn, ug, un, .. } = summary.seeds[0].counts;
        format!("KG {kg}, KN {kn}, UG {ug}, UN {un}; ")
    });
    let (name, lies) = (&set.set, set.scored_by_a_lie);
    table(
        "f1",
        format!(
            "F1 on {name} ({counts}{lies} scored by a lying passage's answer), with 95% intervals over questions and seeds"
        ),
        &[&["Method"], &SUMMARY],
        set.methods.iter().map(|one| row(one.name, summary(&one.summary))),
    )
}

/// The layout of the paper's Table 2.
fn performance(set: &Set<'_>) -> Table {
    type Column = (&'static str, fn(&Metrics) -> Option<f64>);
    const COLUMNS: [Column; 9] = [
        ("Recall", |all| all.answer_recall),
        ("Precision", |all| all.answer_precision),
        ("F1", |all| all.answer_f1),
        ("Denoise", |all| all.denoise),
        ("Context", |all| all.context_utilisation),
        ("Recall", |all| all.abstain_recall),
        ("Precision", |all| all.abstain_precision),
        ("F1", |all| all.abstain_f1),
        ("Overall F1", |all| all.overall_f1),
    ];
    let spread = |seeds: &[Metrics], (_, of): Column| {
        let values: Vec<f64> = seeds.iter().filter_map(of).collect();
        Cell::Spread(measures::mean(values.iter().copied()), measures::deviation(&values))
    };
    let rows =
        set.methods.iter().map(|one| row(one.name, COLUMNS.map(|column| spread(&one.summary.seeds, column))));
    let caption = format!("Performance on {}: the mean and standard deviation over seeds", set.set);
    Table {
        groups: vec![
            ("", 1),
            ("Answer quality", 3),
            ("Retrieval handling", 2),
            ("Abstention quality", 3),
            ("", 1),
        ],
        ..table("performance", caption, &[&["Method"], &COLUMNS.map(|column| column.0)], rows)
    }
}

fn differences(name: &str, subject: &str, measures: &[Measure], set: &Set<'_>) -> Table {
    let line = |one: &Scores<'_>| {
        let figures: Vec<_> = measures.iter().map(|measure| one.other_differences.get(measure.key)).collect();
        let cells = figures
            .iter()
            .map(|one| Cell::Interval(one.map(|one| one.value), one.and_then(|one| one.interval)));
        figures.iter().any(Option::is_some).then(|| row(one.name, cells))
    };
    table(
        name,
        format!(
            "{subject} on {}: each method minus ERA at the same seeds, with paired 95% intervals",
            set.set
        ),
        &[&["Method"], &measures.iter().map(|measure| measure.title).collect::<Vec<_>>()],
        set.methods.iter().filter_map(line),
    )
}

pub fn of_set(set: &Set<'_>) -> Vec<Table> {
    let (name, methods) = (&set.set, || set.methods.iter());
    let aurocs = methods()
        .map(|one| row(one.name, SIGNALS.map(|(key, ..)| Cell::Number(one.auroc.get(key).copied()))));
    let heads = methods().filter_map(|one| {
        let heads = one.heads.as_ref()?;
        let values =
            heads.calibration_error.into_iter().chain([heads.mean_top_probability]).chain(heads.divergence);
        Some(row(one.name, values.map(Cell::Number)))
    });
    vec![
        scores(set),
        performance(set),
        differences("answers-minus-era", "Answering and abstaining", &OF_ANSWERS, set),
        table(
            "auroc",
            format!("AUROC on {name} of each signal, for what it should tell"),
            &[&["Method"], &SIGNALS.map(|signal| signal.1)],
            aurocs,
        ),
        table(
            "heads",
            format!(
                "The heads on {name}: calibration error, mean top probability on KN and UG, and Jensen-Shannon divergence"
            ),
            &[
                &["Method", "ECE, KG", "ECE, KN", "ECE, UG", "ECE, UN"],
                &["Top probability", "JSD, consistent", "JSD, conflicting"],
            ],
            heads,
        ),
        differences("heads-minus-era", "The heads", &OF_HEADS, set),
    ]
}

pub fn of_training(report: &Report<'_>) -> Vec<Table> {
    let trials = report.tuning.iter().map(|trial| {
        let chosen = Cell::Text(if trial.chosen { "yes" } else { "" }.into());
        row(
            &trial.method,
            [Cell::Text(trial.settings.join(", ")), Cell::Number(Some(trial.held_out_overall_f1)), chosen],
        )
    });
    let caption = "Tuning, on held-out training questions".into();
    let mut tables =
        vec![table("tuning", caption, &[&["Method", "Settings", "Overall F1", "Chosen"]], trials)];
    for sweep in &report.sweeps {
        let lines = sweep.points.iter().flat_map(|point| {
            report.sets().zip(&point.sets).map(|(set, one)| row(point.value, row(&set.set, summary(one))))
        });
        tables.push(table(
            &slug(sweep.key),
            format!("ERA as {} varies", sweep.key),
            &[&["Value", "Test set"], &SUMMARY],
            lines,
        ));
    }
    tables
}
