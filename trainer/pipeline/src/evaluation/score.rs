//! The paper's metrics from a file of predictions, and as a table.

use std::collections::BTreeMap;

use records::{Line, matching::Attempt, read_lines};
use shared::{
    Quadrant, answers,
    metrics::{Counts, Metrics, Outcome, Response},
};
use support::Result;
use tracing::info;

use crate::matcher::Matcher;

/// With `keep_marks`, a prediction that says whether it is right is believed.
pub fn read(source: &str, matcher: &Matcher, keep_marks: bool) -> Result<Metrics> {
    let predictions = read_lines(source)?.iter().map(Prediction::parse).collect::<Result<Vec<_>>>()?;
    let right = matcher.right(predictions.iter().map(|one| Attempt {
        question: &one.question,
        aliases: one.answers.clone(),
        answer: one.answer.as_deref().unwrap_or_default(),
    }))?;
    let outcome = |(one, right): (&Prediction, bool)| {
        Outcome::marked(one.quadrant, one.answer.as_deref(), one.mark.filter(|_| keep_marks).unwrap_or(right))
    };
    let outcomes: Vec<Outcome> = predictions.iter().zip(right).map(outcome).collect();
    count_wordings(source, predictions.iter().map(|one| one.answer.as_deref()).zip(outcomes.iter().copied()));
    Ok(Metrics::of(outcomes))
}

/// Says which other wordings than ERA's own were taken for abstentions.
pub fn count_wordings<'a>(system: &str, said: impl Iterator<Item = (Option<&'a str>, Outcome)>) {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    let texts = said.filter_map(|(text, outcome)| text.filter(|_| outcome.response == Response::Abstained));
    for wording in texts.filter(|text| !answers::is_abstention(text)).filter_map(answers::refusal_wording) {
        *counts.entry(wording).or_default() += 1;
    }
    if !counts.is_empty() {
        let counts: Vec<String> =
            counts.iter().map(|(wording, count)| format!("{count} × {wording:?}")).collect();
        info!("These answers of {system} count as abstentions: {}", counts.join(", "));
    }
}

struct Prediction {
    question: String,
    quadrant: Quadrant,
    answers: Vec<String>,
    answer: Option<String>,
    mark: Option<bool>,
}

impl Prediction {
    fn parse(line: &Line) -> Result<Self> {
        let (quadrant, answers) = (line.quadrant()?, line.answers()?);
        if answers.is_empty() && quadrant.is_answerable() {
            return Err(line.bad_field("answers", "a list with at least one right answer"));
        }
        let question = line.optional_text("question")?.unwrap_or_default();
        Ok(Self { question, quadrant, answers, answer: answer_of(line)?, mark: line.flag("marked_right")? })
    }
}

pub fn answer_of(line: &Line) -> Result<Option<String>> {
    match line.get("answer") {
        Some(serde_json::Value::Null) => Ok(None),
        _ => line
            .text("answer")
            .map(Some)
            .map_err(|_| line.bad_field("answer", "text, or null for an abstention")),
    }
}

/// A metric's name and value, and the questions behind it.
pub(super) fn rows(metrics: &Metrics) -> [(&'static str, Option<f64>, usize, &'static str); 9] {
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

pub(super) fn figure(value: Option<f64>) -> String {
    value.map_or("not defined".into(), |value| format!("{value:.3}"))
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
        let mut counts: Vec<String> = columns.iter().map(|column| column[row].2.to_string()).collect();
        counts.dedup();
        let values = columns.iter().map(|column| figure(column[row].1)).collect();
        table += &line(name, values, &format!("{} {which}", counts.join(" and ")));
    }
    table
}
