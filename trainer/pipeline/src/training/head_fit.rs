//! Fits one head to fixed states: its loss with a ridge penalty, on all examples at once.

use engine::HostOptimiser;
use shared::{PerQuadrant, Quadrant, objective::HeadKind};

/// From the strongest, so that each fit starts near its optimum.
const PENALTIES: [f32; 7] = [1.0, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001];
const STEPS: i32 = 150;
const LEARNING_RATE: f32 = 0.02;
/// Adam's β₂, low enough to matter in so few steps.
const SECOND_MOMENT_DECAY: f32 = 0.99;
/// A bias has further to go than the weight of one feature among hundreds.
const BIAS_SCALE: f32 = 10.0;
/// One group in this many judges the penalties.
const FOLDS: u64 = 5;

pub struct Example {
    pub state: Vec<f32>,
    /// `None` is junk.
    pub label: Option<Quadrant>,
    /// Examples of one question stay on one side when a penalty is judged.
    pub group: u64,
}

#[derive(Clone, Copy)]
pub struct Loss {
    pub kind: HeadKind,
    pub lambda: f64,
}

/// A row of weights for each quadrant, each followed by its bias.
#[derive(Clone)]
struct Head(Vec<f32>);

impl Head {
    fn logits(&self, features: &[f32]) -> PerQuadrant {
        let mut rows = self.0.chunks(features.len());
        [(); 4].map(|()| dot(rows.next().expect("there is a row for each quadrant"), features).into())
    }

    fn loss(&self, example: &Example, Loss { kind, lambda }: Loss) -> (f64, PerQuadrant) {
        kind.loss(self.logits(&example.state), example.label, lambda)
    }

    fn gradient(&self, examples: &[&Example], loss: Loss, penalty: f32) -> Vec<f32> {
        let mut gradient: Vec<f32> = self.0.iter().map(|weight| penalty * weight).collect();
        for example @ Example { state, .. } in examples {
            let (_, by_logit) = self.loss(example, loss);
            for (row, slope) in gradient.chunks_mut(state.len()).zip(by_logit) {
                let slope = slope as f32 / examples.len() as f32;
                row.iter_mut().zip(state).for_each(|(sum, feature)| *sum += slope * feature);
            }
        }
        gradient
    }

    /// With a rate that warms up for some twenty steps, and falls to 0.
    fn descend(&mut self, examples: &[&Example], loss: Loss, penalty: f32) {
        let mut optimiser = HostOptimiser::new(SECOND_MOMENT_DECAY);
        for step in 1..=STEPS {
            let rate = LEARNING_RATE * (1.0 - 0.9f32.powi(step)) * (1.0 - (step - 1) as f32 / STEPS as f32);
            self.0 = optimiser.step(&self.0, &self.gradient(examples, loss, penalty), rate.into());
        }
    }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Gives each feature a mean of 0 and a deviation of 1, and appends one for the bias. States share a
/// large common part, which is why a head learns slowly beside the LoRA. Returns the means and scales.
fn standardise(examples: &mut [Example]) -> (Vec<f32>, Vec<f32>) {
    let count = examples.len() as f32;
    let statistics = |feature: usize| {
        let values = || examples.iter().map(|one| one.state[feature]);
        let mean = values().sum::<f32>() / count;
        let variance = values().map(|value| (value - mean).powi(2)).sum::<f32>() / count;
        (mean, (variance + 1e-4).sqrt().recip())
    };
    let (means, scales): (Vec<f32>, Vec<f32>) = (0..examples[0].state.len()).map(statistics).unzip();
    for Example { state, .. } in examples {
        for (value, (mean, scale)) in state.iter_mut().zip(means.iter().zip(&scales)) {
            *value = (*value - mean) * scale;
        }
        state.push(BIAS_SCALE);
    }
    (means, scales)
}

/// The head's weight, `[4, hidden]`, followed by its bias. There must be an example.
pub fn fit(mut examples: Vec<Example>, loss: Loss) -> Vec<f32> {
    let (means, scales) = standardise(&mut examples);
    let (judging, fitting): (Vec<&Example>, Vec<&Example>) =
        examples.iter().partition(|one| one.group % FOLDS == 0);
    let mut head = Head(vec![0.0; 4 * (means.len() + 1)]);
    let path = PENALTIES.map(|penalty| {
        head.descend(&fitting, loss, penalty);
        (judging.iter().map(|one| head.loss(one, loss).0).sum::<f64>(), penalty, head.clone())
    });
    let (_, penalty, mut head) =
        path.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are penalties");
    head.descend(&examples.iter().collect::<Vec<_>>(), loss, penalty);

    let (mut weight, mut bias) = (Vec::new(), Vec::new());
    for row in head.0.chunks(means.len() + 1) {
        let unscaled: Vec<f32> = row.iter().zip(&scales).map(|(weight, scale)| weight * scale).collect();
        bias.push(row[means.len()] * BIAS_SCALE - dot(&unscaled, &means));
        weight.extend(unscaled);
    }
    [weight, bias].concat()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
    use shared::Opinion;

    use super::*;

    #[test]
    fn a_faint_signal_on_a_large_offset_gives_belief_and_junk_gives_none() {
        let (mut rng, labels) =
            (ChaCha8Rng::seed_from_u64(0), [Some(Quadrant::UG), Some(Quadrant::UN), None]);
        let mut example = |group: u64| {
            let kind = group as usize % labels.len();
            let mut state: Vec<f32> = (0..32).map(|_| 20.0 + rng.random_range(-0.1..0.1)).collect();
            state[..24].iter_mut().skip(kind).step_by(3).for_each(|value| *value += 0.3);
            Example { state, label: labels[kind], group }
        };
        let head =
            fit((0..300).map(&mut example).collect(), Loss { kind: HeadKind::Evidential, lambda: 0.1 });
        for Example { state, label, .. } in (0..30).map(example) {
            let logits = [0, 1, 2, 3].map(|k| f64::from(dot(&head[32 * k..][..32], &state) + head[128 + k]));
            let opinion = Opinion::from_logits(logits);
            match label {
                Some(label) => assert!(opinion.belief_in(|it| it == label) > 0.6, "{opinion:?}"),
                None => assert!(opinion.uncertainty > 0.7, "{opinion:?}"),
            }
        }
    }
}
