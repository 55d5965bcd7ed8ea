//! Known by sampling the backbone closed-book, Gold by searching the passages, and the backbone's own answers.

use backbone::{Backbone, SampleMemo};
use model::{Completion, PromptText, Request, demonstrations};
use records::{
    Record,
    matching::{Attempt, as_spelt},
};
use shared::{Quadrant, objective::Junk};
use support::{Memo, Result, files};
use tracing::info;

use crate::{
    labelled::{LEGEND, Label, LabelledRecord, tally},
    matcher::Matcher,
    recipe::{Labelling, Recipe},
    run_folder::RunFolder,
};

/// What probing the backbone and searching the passages found.
pub struct Labelled {
    pub quadrant: Quadrant,
    pub shown: PromptText,

    gold_answer: Option<String>,

    closed_book_answer: String,
}

/// The most wrong samples that a Known question can have.
fn allowed_wrong(settings: &Labelling) -> usize {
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
    fn probe(&mut self, records: &[Record], shown: &[PromptText], what: &str) -> Result<Vec<Drawn>> {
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
        let shown = self.backbone.prompt_texts(records, self.recipe.data.passages)?;
        let gold = self.matcher.gold(records, &shown)?;
        let drawn = self.probe(records, &shown, what)?;
        let label = |(at, shown): (usize, PromptText)| {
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
        info!(
            "Labelled {} {what} questions: {}",
            labelled.len(),
            tally(labelled.iter().map(|one| one.quadrant))
        );
        report_trimming(labelled.iter().map(|one| &one.shown));
        Ok(labelled)
    }

    /// Each record with its quadrant, and the answers that pairs are made from.
    pub fn label(&mut self, records: &[Record], what: &str) -> Result<Vec<LabelledRecord>> {
        let labelled = self.quadrants(records, what)?;
        info!("  ({LEGEND})");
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

        let label = |((one, open_book_answer), open_book_right): ((Labelled, _), _)| Label {
            quadrant: one.quadrant,
            gold_answer: one.gold_answer,
            closed_book_answer: Some(one.closed_book_answer),
            open_book_answer,
            open_book_right,
        };
        let labels = labelled.into_iter().zip(open_book).zip(right).map(label);
        Ok(records
            .iter()
            .zip(labels)
            .map(|(record, label)| LabelledRecord::new(record.clone(), label))
            .collect())
    }
}

pub fn report_trimming<'a>(shown: impl Iterator<Item = &'a PromptText>) {
    let trimmed: Vec<usize> = shown.map(PromptText::trimmed_tokens).filter(|&tokens| tokens > 0).collect();
    if !trimmed.is_empty() {
        let (questions, tokens) = (trimmed.len(), trimmed.iter().sum::<usize>());
        info!("Trimmed {tokens} tokens from the passages of {questions} questions, to fit prompt.max_tokens");
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recipe::{DEFAULT, RecipeDraft};

    #[test]
    fn known_needs_at_least_the_share() {
        let all = RecipeDraft::load(DEFAULT).unwrap().finish().unwrap().label;
        let allowed =
            [1.0, 0.7, 0.65, 0.001].map(|known_share| allowed_wrong(&Labelling { known_share, ..all }));
        assert_eq!(allowed, [0, 3, 3, 9]);
    }
}
