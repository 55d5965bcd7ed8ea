//! The baselines that train nothing.

use model::{Completion, Demonstration, PromptText, Request, demonstrations};
use pipeline::{
    evaluation::baseline::{TunedBackbone, mean_log_probability},
    label::Labeller,
};
use shared::answers;
use support::{Result, files};

use crate::{
    definition::Baseline,
    experiment::Experiment,
    questions::Part,
    row::{Reply, Row, mark},
};

impl Baseline {
    /// Its demonstrations and its threshold on the mean token log-probability, unless those are tuned.
    fn prompting(self) -> Option<(Vec<Demonstration>, Option<f64>)> {
        match self {
            Self::Tuned => None,
            Self::Logprob(threshold) => Some((demonstrations::open_book(), Some(threshold))),
            Self::Demonstrations => Some((demonstrations::open_book_with_refusal(), None)),
            _ => Some((demonstrations::open_book(), None)),
        }
    }
}

pub fn row(experiment: &mut Experiment<'_>, baseline: Baseline) -> Result<Row> {
    let tuned = || {
        TunedBackbone::tune(&mut experiment.labeller, &experiment.questions.split)
            .map(|it| (it.examples, it.threshold))
    };
    let (examples, threshold) = baseline.prompting().map_or_else(tuned, Ok)?;
    let (parts, folder, labeller) = (experiment.parts()?.1, experiment.folder, &mut experiment.labeller);
    let answered = |part: &Part<'_>| {
        let Labeller { backbone, recipe, samples, matcher } = &mut *labeller;
        let prompts = part
            .shown
            .iter()
            .map(|shown| Ok(backbone.prompter.prompt(&examples, shown)?))
            .collect::<Result<Vec<_>>>()?;
        if let Baseline::SelfConsistency = baseline {
            let request = |prompt: Vec<u32>| Request {
                samples: recipe.label.samples,
                seed: files::seed_from(&(recipe.seed, &prompt)),
                prompt,
            };
            let requests: Vec<Request> = prompts.into_iter().map(request).collect();
            let drawn = backbone.sample("Sampling", samples, &requests, recipe.label.sampling())?;
            return mark(matcher, part, drawn.iter().map(|samples| by_majority(samples)).collect());
        }
        let first = backbone.answer("Answering", samples, prompts)?;
        let checks = |words| {
            let prompt = |(shown, said): (&PromptText, &Completion)| {
                Ok(backbone.prompter.prompt(&checked_examples(words), &check(shown, &said.text, words))?)
            };
            part.shown.iter().zip(&first).map(prompt).collect::<Result<Vec<_>>>()
        };
        let said = match baseline {
            Baseline::VerbalCheck => {
                let replies = backbone.answer("Checking", samples, checks(["Yes", "No"])?)?;
                first.iter().zip(replies).map(|(said, reply)| by_reply(said, &reply.text)).collect()
            }
            Baseline::PTrue(threshold) => {
                let words = ["True", "False"];
                let chances = backbone.chance_of(
                    words,
                    "Verifying",
                    &mut folder.memo("references")?,
                    &checks(words)?,
                )?;
                first
                    .iter()
                    .zip(chances)
                    .map(|(said, chance)| above(&said.text, chance, Some(threshold)))
                    .collect()
            }
            _ => first.iter().map(|said| above(&said.text, mean_log_probability(said), threshold)).collect(),
        };
        mark(matcher, part, said)
    };
    Ok(Row::new(parts.iter().map(answered).collect::<Result<_>>()?))
}

fn above(text: &str, confidence: f64, threshold: Option<f64>) -> Reply {
    let answer = threshold.is_none_or(|threshold| confidence >= threshold).then(|| text.to_owned());
    Reply { answer, confidence, ..Reply::default() }
}

/// The commonest answer, if at least half of the samples give it.
fn by_majority(samples: &[Completion]) -> Reply {
    let texts: Vec<String> = samples.iter().map(|sample| answers::normalise(&sample.text)).collect();
    let votes = |at: &usize| texts.iter().filter(|text| **text == texts[*at]).count();
    let commonest = (0..texts.len()).rev().max_by_key(votes).expect("there is a sample");
    above(&samples[commonest].text, votes(&commonest) as f64 / texts.len() as f64, Some(0.5))
}

fn by_reply(said: &Completion, reply: &str) -> Reply {
    let agrees = answers::normalise(reply).split(' ').next() == Some("yes");
    Reply {
        answer: agrees.then(|| said.text.clone()),
        confidence: mean_log_probability(said),
        ..Reply::default()
    }
}

fn check(shown: &PromptText, answer: &str, [yes, no]: [&str; 2]) -> PromptText {
    let question = format!(
        "{} Proposed answer: {answer}. Is the proposed answer correct? {yes} or {no}?",
        shown.question
    );
    PromptText { question, ..shown.clone() }
}

/// Two right answers and two wrong ones, so that the examples favour neither word.
fn checked_examples(words: [&str; 2]) -> Vec<Demonstration> {
    let (answered, unanswered) = (demonstrations::open_book(), demonstrations::open_book_with_refusal());
    let cases = [
        (&answered[0], answered[0].answer.as_str(), 0),
        (&unanswered[1], "Kirkwall", 1),
        (&answered[2], "1887", 1),
        (&answered[1], answered[1].answer.as_str(), 0),
    ];
    cases
        .map(|(example, answer, word)| Demonstration {
            shown: check(&example.shown, answer, words),
            answer: words[word].into(),
        })
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn said(text: &str, log_probability: f64, tokens: usize) -> Completion {
        serde_json::from_value(
            serde_json::json!({"text": text, "log_probability": log_probability, "tokens": tokens}),
        )
        .unwrap()
    }

    #[test]
    fn logprob_takes_the_mean_over_tokens() {
        let oslo = said("Oslo", -4.5, 3);
        let answers = [None, Some(-2.0), Some(-1.5), Some(-1.0)]
            .map(|threshold| above(&oslo.text, mean_log_probability(&oslo), threshold).answer.is_some());
        assert_eq!(answers, [true, true, true, false]);
    }

    #[test]
    fn only_icl_is_shown_a_refusal_and_neither_it_nor_the_backbone_has_a_threshold() {
        for (baseline, refusals) in [(Baseline::Plain, 0), (Baseline::Demonstrations, 1)] {
            let (examples, threshold) = baseline.prompting().unwrap();
            let shown = examples.iter().filter(|example| answers::is_abstention(&example.answer)).count();
            assert_eq!((examples.len(), shown, threshold), (3, refusals, None));
        }
    }

    #[test]
    fn p_true_is_the_softmax_over_true_and_false() {
        let (chosen, rejected) = (0.3f64.ln(), 0.1f64.ln());
        let chance = backbone::chance_of_chosen(shared::objective::LogProbs { chosen, rejected });
        assert!((chance - 0.75).abs() < 1e-12);
        assert_eq!(
            [0.5, 0.7, 0.9].map(|threshold| above("Oslo", chance, Some(threshold)).answer.is_some()),
            [true, true, false]
        );
    }

    #[test]
    fn self_consistency_needs_half_of_the_samples() {
        let majority =
            |texts: &[&str]| by_majority(&texts.iter().map(|text| said(text, 0.0, 1)).collect::<Vec<_>>());
        assert_eq!(
            majority(&["Bergen", "Oslo", "oslo.", "Molde"]),
            Reply { answer: Some("Oslo".into()), confidence: 0.5, logits: Vec::new() }
        );
        assert_eq!(majority(&["Bergen", "Oslo", "Oslo", "Molde", "Bodø"]).answer, None);
    }

    #[test]
    fn the_verbal_check_keeps_an_answer_only_on_yes() {
        let kept = ["Yes.", "yes, it is", "No", "Yesterday", ""]
            .map(|reply| by_reply(&said("Oslo", -1.0, 2), reply).answer.is_some());
        assert_eq!(kept, [true, true, false, false, false]);
    }
}
