//! Known by sampling the backbone closed-book, Gold by searching the passages, and the backbone's own answers.

use model::{Completion, Request, Shown, demonstrations};
use shared::{Quadrant, answers, objective::Junk};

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
    /// The answer to train on: the one in the passages, else the first alias.
    gold_answer: String,
    /// The first wrong sample, or the first sample if all are right.
    closed_book_answer: String,
}

/// The most wrong samples that a Known question can have.
fn allowed_wrong(settings: &Label) -> usize {
    // The margin keeps 7 of 10 at a share of 0.7, whatever the rounding.
    settings.samples - (settings.known_share * settings.samples as f64 - 1e-9).ceil() as usize
}

fn wrong<'a>(samples: &'a [Completion], record: &Record) -> impl Iterator<Item = &'a Completion> {
    samples.iter().filter(|sample| !answers::is_correct(&sample.text, &record.answers))
}

/// Closed-book samples, in two rounds. The first has just enough to rule Known out, which at δ = 1 is
/// one, and only the questions that it leaves open get the rest.
fn probe(
    backbone: &Backbone,
    memo: &mut SampleMemo,
    recipe: &Recipe,
    records: &[Record],
    shown: &[Shown],
    what: &str,
) -> Result<Vec<Vec<Completion>>> {
    let allowed = allowed_wrong(&recipe.label);
    let mut drawn = vec![Vec::new(); records.len()];
    let rounds = [("Probing", allowed + 1), ("Confirming", recipe.label.samples - allowed - 1)];
    for (round, (task, samples)) in rounds.into_iter().enumerate().filter(|(_, (_, samples))| *samples > 0) {
        let open: Vec<usize> =
            (0..records.len()).filter(|&at| wrong(&drawn[at], &records[at]).count() <= allowed).collect();
        let request = |&at: &usize| {
            let prompt = backbone.prompter.memory_prompt(&shown[at])?;
            Ok(Request {
                prompt,
                samples,
                seed: files::seed_from(&(recipe.seed, round, &shown[at].question)),
            })
        };
        let requests = open.iter().map(request).collect::<Result<Vec<_>>>()?;
        let samples =
            backbone.sample(&format!("{task} memory ({what})"), memo, &requests, recipe.label.sampling())?;
        open.into_iter().zip(samples).for_each(|(at, samples)| drawn[at].extend(samples));
    }
    Ok(drawn)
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
    let samples = probe(backbone, memo, recipe, records, &shown, what)?;
    let label = |((record, shown), samples): ((&Record, Shown), Vec<Completion>)| {
        let known = wrong(&samples, record).count() <= allowed_wrong(&recipe.label)
            && record.junk != Some(Junk::Question);
        let held = record.answer_in(&shown.passages);
        Labelled {
            quadrant: Quadrant::new(known, held.is_some()),
            gold_answer: held.unwrap_or(&record.answers[0]).to_owned(),
            closed_book_answer: wrong(&samples, record).next().unwrap_or(&samples[0]).text.clone(),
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
    // A KG pair never rejects the answer with the passages, so that is not needed.
    let wanted = |one: &Labelled| recipe.label.open_book && one.quadrant != Quadrant::KG;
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
    let trimmed: Vec<usize> = shown.map(Shown::trimmed_tokens).filter(|&tokens| tokens > 0).collect();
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
        let allowed = [1.0, 0.7, 0.65, 0.001].map(|known_share| allowed_wrong(&Label { known_share, ..all }));
        assert_eq!(allowed, [0, 3, 3, 9]);
    }
}
