//! The untrained backbone at its best: three demonstrations and a log-probability threshold, both
//! chosen on held-out training questions.

use backbone::Backbone;
use model::{Completion, Demonstration, demonstrations};
use rand::{SeedableRng, rngs::ChaCha8Rng, seq::IndexedRandom};
use records::Record;
use serde::Serialize;
use shared::{
    answers::ABSTENTION,
    metrics::Outcome,
    selective::{Scored, best_threshold},
};
use support::Result;

use crate::{
    label::{Labelled, Labeller},
    recipe::Recipe,
    split::Split,
};

const DEMONSTRATIONS: usize = 3;

#[derive(Serialize)]
pub struct TunedBackbone {
    /// Which set won. Its text stays out of the report, which may be shared when the data may not.
    #[serde(rename = "demonstrations")]
    pub name: String,
    #[serde(skip)]
    pub examples: Vec<Demonstration>,
    /// On the answer's mean token log-probability. `None` withholds nothing.
    pub threshold: Option<f64>,
    pub tuned_on: String,
    pub held_out_questions: usize,
    pub held_out_overall_f1: f64,
}

impl TunedBackbone {
    pub fn tune(labeller: &mut Labeller<'_>, split: &Split) -> Result<Self> {
        let labelled = labeller.quadrants(&split.held_out, "held-out")?;
        let (data, mut tried) = (&labeller.recipe.data, Vec::new());
        for (name, examples) in candidates(labeller.backbone, labeller.recipe, &split.training)? {
            let mut baseline = Self {
                name,
                examples,
                threshold: None,
                tuned_on: if split.is_tuned_on_test { &data.test } else { &data.train }.names(),
                held_out_questions: labelled.len(),
                held_out_overall_f1: 0.0,
            };
            let task = format!("Tuning the backbone ({})", baseline.name);
            let (_, scored) = baseline.answer(labeller, &task, &split.held_out, &labelled)?;
            (baseline.threshold, baseline.held_out_overall_f1) = best_threshold(&scored);
            tried.push(baseline);
        }
        let better = |best: Self, next: Self| {
            if next.held_out_overall_f1 > best.held_out_overall_f1 { next } else { best }
        };
        Ok(tried.into_iter().reduce(better).expect("two sets are built in"))
    }

    /// What the backbone says and how it scores, before the threshold.
    pub fn answer(
        &self,
        Labeller { backbone, matcher, samples, .. }: &mut Labeller<'_>,
        task: &str,
        records: &[Record],
        labelled: &[Labelled],
    ) -> Result<(Vec<Completion>, Vec<Scored>)> {
        let prompts = labelled.iter().map(|one| Ok(backbone.prompter.prompt(&self.examples, &one.shown)?));
        let said = backbone.answer(task, samples, prompts.collect::<Result<_>>()?)?;
        let right = matcher.accepted(records.iter().zip(said.iter().map(|one| Some(one.text.as_str()))))?;
        let scored = said.iter().zip(labelled).zip(right).map(|((said, one), right)| Scored {
            outcome: Outcome::marked(one.quadrant, Some(&said.text), right),
            confidence: mean_log_probability(said),
        });
        let scored = scored.collect();
        Ok((said, scored))
    }
}

pub fn mean_log_probability(said: &Completion) -> f64 {
    said.log_probability / said.tokens as f64
}

/// The built-in sets, then sets drawn from the training questions. Every second one has a refusal.
fn candidates(
    backbone: &Backbone,
    recipe: &Recipe,
    training: &[Record],
) -> Result<Vec<(String, Vec<Demonstration>)>> {
    let mut sets = vec![
        ("built-in".to_owned(), demonstrations::open_book()),
        ("built-in, with a refusal".to_owned(), demonstrations::open_book_with_refusal()),
    ];
    if recipe.eval.demonstration_sets == 0 {
        return Ok(sets);
    }
    let examples =
        training.iter().zip(backbone.prompt_texts(training, recipe.data.passages)?).map(|(record, shown)| {
            let answer =
                recipe.matching.gold_answer(record, &shown.passages).unwrap_or(ABSTENTION).to_owned();
            Demonstration { shown, answer }
        });
    let (refusals, answered): (Vec<_>, Vec<_>) = examples.partition(|example| example.answer == ABSTENTION);
    let mut rng = ChaCha8Rng::seed_from_u64(recipe.seed.into());
    for number in 1..=recipe.eval.demonstration_sets {
        let mut set: Vec<Demonstration> = answered.sample(&mut rng, DEMONSTRATIONS).cloned().collect();
        let mut name = format!("drawn set {number}");
        if let (0, Some(middle), Some(refusal)) = (number % 2, set.get_mut(1), refusals.choose(&mut rng)) {
            *middle = refusal.clone();
            name += ", with a refusal";
        }
        sets.push((name, set));
    }
    Ok(sets)
}
