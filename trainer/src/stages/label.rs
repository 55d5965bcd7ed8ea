//! Known by sampling the backbone closed-book, Gold by searching the passages, and the backbone's own answers.

use model::{Request, Shown};
use shared::{Quadrant, answers};

use super::demonstrations;
use crate::{
    backbone::{Backbone, SampleMemo},
    data::Record,
    error::Result,
    files,
    recipe::{Label, Recipe},
};

pub const GOLD_ANSWER: &str = "gold_answer";
pub const CLOSED_BOOK_ANSWER: &str = "closed_book_answer";
pub const OPEN_BOOK_ANSWER: &str = "open_book_answer";

pub struct Labelled {
    pub quadrant: Quadrant,
    pub shown: Shown,
    /// The alias to train on: the one in the passages, else the first.
    gold_answer: String,
    /// The first wrong sample, or the first sample if all are right.
    closed_book_answer: String,
}

fn is_known(right: usize, settings: &Label) -> bool {
    // The margin keeps 7 of 10 at a share of 0.7, whatever the rounding.
    right as f64 >= settings.known_share * settings.samples as f64 - 1e-9
}

/// `what` names the questions in the progress line.
pub fn quadrants(
    backbone: &Backbone,
    memo: &mut SampleMemo,
    recipe: &Recipe,
    records: &[Record],
    what: &str,
) -> Result<Vec<Labelled>> {
    let shown = backbone.show(records, recipe.data.passages)?;
    let examples = demonstrations::closed_book();
    let request = |shown: &Shown| {
        let prompt = backbone.prompter.prompt(&examples, &shown.closed_book())?;
        Ok(Request {
            prompt,
            samples: recipe.label.samples,
            seed: files::seed_from(&(recipe.seed, &shown.question)),
        })
    };
    let requests = shown.iter().map(request).collect::<Result<Vec<_>>>()?;
    let samples =
        backbone.sample(&format!("Probing memory ({what})"), memo, &requests, recipe.label.sampling())?;

    let label = |((record, shown), samples): ((&Record, Shown), Vec<model::Completion>)| {
        let (right, wrong): (Vec<_>, Vec<_>) =
            samples.into_iter().partition(|sample| answers::is_correct(&sample.text, &record.answers));
        let held = answers::alias_in(&shown.passages, &record.answers);
        Labelled {
            quadrant: Quadrant::new(is_known(right.len(), &recipe.label), held.is_some()),
            gold_answer: held.unwrap_or(&record.answers[0]).to_owned(),
            closed_book_answer: wrong
                .first()
                .or(right.first())
                .map(|sample| sample.text.clone())
                .unwrap_or_default(),
            shown,
        }
    };
    let labelled: Vec<Labelled> = records.iter().zip(shown).zip(samples).map(label).collect();
    note!("Labelled {} {what} questions: {}", labelled.len(), tally(labelled.iter().map(|one| one.quadrant)));
    report_trimming(labelled.iter().map(|one| &one.shown));
    Ok(labelled)
}

/// Adds the quadrant, and the answers that pairs are made from, to each record's line.
pub fn annotate(
    backbone: &Backbone,
    memo: &mut SampleMemo,
    recipe: &Recipe,
    records: &mut [Record],
    what: &str,
) -> Result<()> {
    let labelled = quadrants(backbone, memo, recipe, records, what)?;
    // A KG pair only ever rejects the abstention, so its answer is not needed.
    let wanted = |one: &Labelled| one.quadrant != Quadrant::KG;
    let examples = demonstrations::open_book();
    let prompts = labelled
        .iter()
        .filter(|one| wanted(one))
        .map(|one| Ok(backbone.prompter.prompt(&examples, &one.shown)?));
    let mut open_book = backbone
        .answer("Collecting the backbone's answers", memo, prompts.collect::<Result<_>>()?)?
        .into_iter();

    for (record, one) in records.iter_mut().zip(labelled) {
        let open_book_answer =
            if wanted(&one) { open_book.next().map(|completion| completion.text) } else { None };
        record.line.set("quadrant", one.quadrant.to_string());
        record.line.set(GOLD_ANSWER, one.gold_answer);
        record.line.set(CLOSED_BOOK_ANSWER, one.closed_book_answer);
        record.line.set(OPEN_BOOK_ANSWER, open_book_answer);
    }
    Ok(())
}

/// "KG 3, KN 1, UG 40, UN 38"
pub fn tally(quadrants: impl Iterator<Item = Quadrant> + Clone) -> String {
    let count = |wanted| quadrants.clone().filter(|&quadrant| quadrant == wanted).count();
    Quadrant::ALL.map(|quadrant| format!("{quadrant} {}", count(quadrant))).join(", ")
}

pub fn report_trimming<'a>(shown: impl Iterator<Item = &'a Shown>) {
    let trimmed: Vec<usize> = shown.map(|one| one.trimmed_tokens).filter(|&tokens| tokens > 0).collect();
    if !trimmed.is_empty() {
        let (questions, tokens) = (trimmed.len(), trimmed.iter().sum::<usize>());
        note!("Trimmed {tokens} tokens from the passages of {questions} questions, to fit prompt.max_tokens");
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recipe::{DEFAULT, Draft};

    #[test]
    fn known_needs_at_least_the_share() {
        let all = Draft::load(DEFAULT).unwrap().finish().unwrap().label;
        assert!(is_known(10, &all) && !is_known(9, &all));
        let most = Label { known_share: 0.7, ..all };
        assert!(is_known(7, &most) && !is_known(6, &most));
    }
}
