//! Whether the passages bear out what some other model answered. Memory has no part in it.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::{
    Reading, Said, answers,
    decision::{LIKELY, is_supported},
    dempster::Masses,
    words::{Kind, Word, is_sign, words},
};

const NEGATIONS: [&str; 6] = ["not", "t", "never", "neither", "nor", "cannot"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Supported,
    /// The passages give another answer.
    Contradicted,
    Unsupported,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Check {
    pub verdict: Verdict,
    /// From 0 to 1.
    pub support: f64,
}

/// What the model quotes from some passages when it must answer.
#[derive(Clone, Copy, Debug)]
pub struct Quotations<'a> {
    pub reading: Reading<'a>,
    /// From any of their words.
    pub free: Said<'a>,
    /// From [`echoes`] only.
    pub bound: Said<'a>,
}

pub fn declines(response: &str) -> bool {
    response.trim().is_empty() || answers::refusal_wording(response).is_some()
}

fn spelt(word: &Word) -> String {
    answers::in_digits(&word.text)
}

fn telling(text: &str) -> HashSet<String> {
    words(text).iter().filter(|word| word.kind == Kind::Word).map(spelt).collect()
}

/// The ways in which the passages could say the response: their runs of words that it has too, or its yes or no.
pub fn echoes(response: &str, passages: &[String]) -> Vec<String> {
    if let (Some(is_yes), false) = (answers::yes_or_no(response), passages.is_empty()) {
        return if is_yes { ["yes", "Yes"] } else { ["no", "No"] }.map(String::from).into();
    }
    let (said, mut runs) = (telling(response), Vec::new());

    for line in passages.iter().flat_map(|passage| passage.lines()) {
        let all = words(line);
        let echoed = all.split(|word| word.kind == Kind::Word && !said.contains(&spelt(word)));
        for run in echoed.filter(|run| run.iter().any(|word| word.kind == Kind::Word)) {
            let start = line[..run[0].span.start].trim_end_matches(is_sign).len();
            let end = line.len() - line[run[run.len() - 1].span.end..].trim_start_matches(is_sign).len();
            runs.push(line[start..end].to_owned());
        }
    }
    runs
}

/// Whether the response has a number, a name or a denial that neither the question nor the passages have.
fn adds_a_fact(question: &str, response: &str, passages: &[String]) -> bool {
    let given = telling(&format!("{question}\n{}", passages.join("\n")));
    let denies = NEGATIONS.iter().any(|word| given.contains(*word)) || answers::yes_or_no(response).is_some();
    let is_fact = |word: &Word| {
        let (before, written) = (response[..word.span.start].trim_end(), &response[word.span.clone()]);
        let is_name = written.starts_with(char::is_uppercase)
            && written.len() > 1
            && before.ends_with(char::is_alphanumeric);
        // As in "opened in 1931 [2]".
        let is_citation = before.ends_with('[');
        is_name
            || spelt(word).contains(|c: char| c.is_ascii_digit()) && !is_citation
            || !denies && NEGATIONS.contains(&&*word.text)
    };
    words(response)
        .iter()
        .any(|word| word.kind == Kind::Word && !given.contains(&spelt(word)) && is_fact(word))
}

impl Quotations<'_> {
    /// The belief that the passages answer, times how near the response comes to their likeliest answer.
    fn support(&self, question: &str, response: &str) -> f64 {
        if adds_a_fact(question, response, self.reading.passages) {
            return 0.0;
        }
        let likelihood = (self.bound.probability / self.free.probability.max(f64::MIN_POSITIVE)).min(1.0);
        let [said, wanted] = [response, self.free.text].map(|text| &telling(text) - &telling(question));
        let common = said.intersection(&wanted).count();
        // The model gives a part of its answer, such as the year of a date, almost no probability.
        let part = if common == said.len() { common as f64 / wanted.len().max(1) as f64 } else { 0.0 };
        let is_another = common == 0 && !wanted.is_empty();
        Masses::from(&self.reading.rag).supported
            * likelihood.max(part).cbrt()
            * if is_another { 0.5 } else { 1.0 }
    }
}

impl Check {
    /// `reading` is the one that the model answered from. `quotations` has one for each window that has any [`echoes`].
    pub fn new(question: &str, response: &str, reading: &Reading<'_>, quotations: &[Quotations<'_>]) -> Self {
        let stated = reading.claim().answer.filter(|_| is_supported(&reading.rag));
        let support = match declines(response) {
            true if reading.passages.is_empty() => 1.0,
            true => 1.0 - Masses::from(&reading.rag).supported,
            false => quotations.iter().map(|one| one.support(question, response)).fold(0.0, f64::max),
        };
        let verdict = match stated {
            _ if support >= LIKELY => Verdict::Supported,
            Some(answer) if answers::differ(answer, response) || !answers::contains(response, answer) => {
                Verdict::Contradicted
            }
            _ => Verdict::Unsupported,
        };
        Self { verdict, support }
    }
}
