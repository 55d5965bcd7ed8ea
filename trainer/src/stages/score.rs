//! The paper's metrics from a file of predictions, and as a table.

use serde_json::Value;
use shared::metrics::{Counts, Metrics, Outcome};

use crate::{
    data::{Line, read_lines},
    error::Result,
};

pub fn read(source: &str) -> Result<Metrics> {
    Ok(Metrics::of(read_lines(source)?.iter().map(outcome).collect::<Result<Vec<_>>>()?))
}

fn outcome(line: &Line) -> Result<Outcome> {
    let (quadrant, answers) = (line.quadrant()?, line.texts("answers")?);
    if answers.is_empty() && quadrant.is_answerable() {
        return Err(line.bad_field("answers", "a list with at least one right answer"));
    }
    let answer = match line.get("answer") {
        Some(Value::Null) => None,
        _ => Some(
            line.text("answer").map_err(|_| line.bad_field("answer", "text, or null for an abstention"))?,
        ),
    };
    Ok(Outcome::judge(quadrant, answer.as_deref(), &answers))
}

/// A metric's name and value, and the questions behind it.
fn rows(metrics: &Metrics) -> [(&'static str, Option<f64>, usize, &'static str); 9] {
    let Counts { questions, kn, ug, un, answered, abstained, .. } = metrics.counts;
    [
        ("Answer recall", metrics.answer_recall, questions - un, "answerable"),
        ("Answer precision", metrics.answer_precision, answered, "answered"),
        ("Answer F1", metrics.answer_f1, questions, "in all"),
        ("Denoise rate", metrics.denoise, kn, "KN"),
        ("Context utilisation", metrics.context_utilisation, ug, "UG"),
        ("Abstain recall", metrics.abstain_recall, un, "UN"),
        ("Abstain precision", metrics.abstain_precision, abstained, "abstained on"),
        ("Abstain F1", metrics.abstain_f1, questions, "in all"),
        ("Overall F1", metrics.overall_f1, questions, "in all"),
    ]
}

/// A column for each method. There must be at least one.
pub fn table(methods: &[(&str, Metrics)]) -> String {
    let line = |first: &str, cells: Vec<String>, last: &str| {
        let cells: String = cells.iter().map(|cell| format!("{cell:>13}")).collect();
        format!("{first:<20}{cells}   {last}\n")
    };
    let mut table = line("", methods.iter().map(|(name, _)| (*name).to_owned()).collect(), "questions");
    let columns: Vec<_> = methods.iter().map(|(_, metrics)| rows(metrics)).collect();
    for (row, &(name, _, _, which)) in columns[0].iter().enumerate() {
        let value = |value: Option<f64>| value.map_or("not defined".into(), |value| format!("{value:.3}"));
        let mut counts: Vec<String> = columns.iter().map(|column| column[row].2.to_string()).collect();
        counts.dedup();
        let values = columns.iter().map(|column| value(column[row].1)).collect();
        table += &line(name, values, &format!("{} {which}", counts.join(" and ")));
    }
    table
}
