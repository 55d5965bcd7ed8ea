//! Known by sampling the backbone closed-book, Gold by searching the passages, and the backbone's own answers.

use model::{Completion, Request, Shown, demonstrations};
use shared::{Quadrant, objective::Junk};

use crate::{
    backbone::{Backbone, SampleMemo},
    data::Record,
    error::Result,
    files,
    matching::{Attempt, Matcher, as_spelt},
    memo::Memo,
    recipe::{Label, Recipe},
    run_folder::RunFolder,
};

pub const LEGEND: &str = "K/U: known or unknown closed-book; G/N: gold or noisy passages";

pub const GOLD_ANSWER: &str = "gold_answer";
pub const CLOSED_BOOK_ANSWER: &str = "closed_book_answer";
pub const OPEN_BOOK_ANSWER: &str = "open_book_answer";
pub const OPEN_BOOK_RIGHT: &str = "open_book_right";

pub struct Labelled {
    pub quadrant: Quadrant,
    pub shown: Shown,
    /// The answer to train on: the one in the passages, else the first alias.
    gold_answer: Option<String>,
    /// The first wrong sample, or the first sample if all are right.
    closed_book_answer: String,
}

/// The most wrong samples that a Known question can have.
fn allowed_wrong(settings: &Label) -> usize {
    // The margin keeps 7 of 10 at a share of 0.7, whatever the rounding.
    settings.samples - (settings.known_share * settings.samples as f64 - 1e-9).ceil() as usize
}

/// A question's closed-book samples, each with whether it is right.
type Drawn = Vec<(Completion, bool)>;

fn wrong(drawn: &Drawn) -> impl Iterator<Item = &Completion> {
    drawn.iter().filter(|(_, right)| !right).map(|(sample, _)| sample)
}

/// The untrained backbone, with the recipe's way of marking what it says.
pub struct Labeller<'a> {
    pub backbone: &'a Backbone,
    pub recipe: &'a Recipe,
    pub matcher: Matcher,
    pub samples: SampleMemo,
}

impl<'a> Labeller<'a> {
    pub fn new(backbone: &'a Backbone, recipe: &'a Recipe) -> Result<Self> {
        let matcher = Matcher::new(recipe, backbone.machine.as_ref())?;
        Ok(Self { backbone, recipe, matcher, samples: Memo::unsaved() })
    }

    /// From now on its samples are kept in `folder`.
    pub fn keeping(&mut self, folder: &RunFolder) -> Result<&mut Self> {
        self.samples = folder.memo("samples")?;
        Ok(self)
    }

    /// Closed-book samples, in two rounds. The first has just enough to rule Known out, which at δ = 1 is
    /// one, and only the questions that it leaves open get the rest.
    fn probe(&mut self, records: &[Record], shown: &[Shown], what: &str) -> Result<Vec<Drawn>> {
        let Self { backbone, recipe, .. } = *self;
        let allowed = allowed_wrong(&recipe.label);
        let mut drawn = vec![Vec::new(); records.len()];
        let rounds = [("Probing", allowed + 1), ("Confirming", recipe.label.samples - allowed - 1)];
        for (round, (task, samples)) in
            rounds.into_iter().enumerate().filter(|(_, (_, samples))| *samples > 0)
        {
            let open: Vec<usize> =
                (0..records.len()).filter(|&at| wrong(&drawn[at]).count() <= allowed).collect();
            let request = |&at: &usize| {
                let prompt = backbone.prompter.memory_prompt(&shown[at])?;
                Ok(Request {
                    prompt,
                    samples,
                    seed: files::seed_from(&(recipe.seed, round, &shown[at].question)),
                })
            };
            let requests = open.iter().map(request).collect::<Result<Vec<_>>>()?;
            let task = format!("{task} memory ({what})");
            let samples = backbone.sample(&task, &mut self.samples, &requests, recipe.label.sampling())?;
            let each: Vec<(usize, Completion)> = open
                .into_iter()
                .zip(samples)
                .flat_map(|(at, samples)| samples.into_iter().map(move |one| (at, one)))
                .collect();
            let right = self
                .matcher
                .right(each.iter().map(|(at, sample)| Attempt::at_truth(&records[*at], &sample.text)))?;
            each.into_iter().zip(right).for_each(|((at, sample), right)| drawn[at].push((sample, right)));
        }
        Ok(drawn)
    }

    /// `what` names the questions in the progress line.
    pub fn quadrants(&mut self, records: &[Record], what: &str) -> Result<Vec<Labelled>> {
        let shown = self.backbone.show(records, self.recipe.data.passages)?;
        let gold = self.matcher.gold(records, &shown)?;
        let drawn = self.probe(records, &shown, what)?;
        let label = |(at, shown): (usize, Shown)| {
            let (record, drawn) = (&records[at], &drawn[at]);
            let known = wrong(drawn).count() <= allowed_wrong(&self.recipe.label)
                && record.junk != Some(Junk::Question);
            Labelled {
                quadrant: Quadrant::new(known, gold[at].is_some()),
                gold_answer: (gold[at].map(|answer| as_spelt(answer, &shown.passages)))
                    .or_else(|| record.answers.first().cloned()),
                closed_book_answer: wrong(drawn).next().unwrap_or(&drawn[0].0).text.clone(),
                shown,
            }
        };
        let labelled: Vec<Labelled> = shown.into_iter().enumerate().map(label).collect();
        note!(
            "Labelled {} {what} questions: {}",
            labelled.len(),
            tally(labelled.iter().map(|one| one.quadrant))
        );
        report_trimming(labelled.iter().map(|one| &one.shown));
        Ok(labelled)
    }

    /// Adds the quadrant, and the answers that pairs are made from, to each record's line.
    pub fn annotate(&mut self, records: &mut [Record], what: &str) -> Result<()> {
        let labelled = self.quadrants(records, what)?;
        note!("  ({LEGEND})");
        // A KG pair never rejects the answer with the passages, so that is not needed.
        let wanted = |one: &Labelled| self.recipe.label.open_book && one.quadrant != Quadrant::KG;
        let examples = demonstrations::open_book();
        let prompt = |one: &Labelled| Ok(self.backbone.prompter.prompt(&examples, &one.shown)?);
        let prompts = labelled.iter().filter(|one| wanted(one)).map(prompt).collect::<Result<_>>()?;
        let mut said = self
            .backbone
            .answer("Collecting the backbone's answers", &mut self.samples, prompts)?
            .into_iter();
        let open_book: Vec<Option<String>> = labelled
            .iter()
            .map(|one| if wanted(one) { said.next().map(|said| said.text) } else { None })
            .collect();
        let right = self.matcher.accepted(records.iter().zip(open_book.iter().map(Option::as_deref)))?;

        for (((record, one), open_book), right) in records.iter_mut().zip(labelled).zip(open_book).zip(right)
        {
            record.line.set("quadrant", one.quadrant.to_string());
            record.line.set(GOLD_ANSWER, one.gold_answer);
            record.line.set(CLOSED_BOOK_ANSWER, one.closed_book_answer);
            record.line.set(OPEN_BOOK_ANSWER, open_book);
            record.line.set(OPEN_BOOK_RIGHT, right);
        }
        Ok(())
    }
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
