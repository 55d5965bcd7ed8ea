//! What each training step sees: a function of the step's number alone, so a run resumes exactly.

use std::{f64::consts::PI, ops::Range};

use rand::{SeedableRng, rngs::ChaCha8Rng, seq::SliceRandom};
use support::files;

use crate::recipe::Recipe;

pub struct Schedule<'a> {
    recipe: &'a Recipe,
    pub steps: usize,
    /// The pairs of one group share a step.
    groups: Vec<Range<usize>>,
}

impl<'a> Schedule<'a> {
    pub fn new(recipe: &'a Recipe, pairs: usize) -> Self {
        Self::grouped(recipe, (0..pairs).map(|pair| pair..pair + 1).collect())
    }

    pub fn grouped(recipe: &'a Recipe, groups: Vec<Range<usize>>) -> Self {
        let unmeasured = Self { recipe, steps: 0, groups };
        Self { steps: unmeasured.batches().count(), ..unmeasured }
    }

    /// Each step's epoch and pair numbers. Every epoch has its own shuffle.
    pub fn batches(&self) -> impl Iterator<Item = (usize, Vec<usize>)> {
        (0..self.recipe.train.epochs).flat_map(|epoch| {
            let mut order = self.groups.clone();
            order.shuffle(&mut ChaCha8Rng::seed_from_u64(files::seed_from(&(self.recipe.seed, epoch))));
            let mut batches: Vec<Vec<usize>> = Vec::new();
            for group in order {
                match batches.last_mut().filter(|batch| batch.len() < self.recipe.train.pairs_per_step) {
                    Some(batch) => batch.extend(group),
                    None => batches.push(group.collect()),
                }
            }
            batches.into_iter().map(move |batch| (epoch, batch))
        })
    }

    /// Steps count from 0. No step has a rate of 0, so even a run of one step learns.
    pub fn learning_rate(&self, step: usize) -> f64 {
        let warmup = self.share(self.recipe.train.warmup_share);
        let factor = match step.checked_sub(warmup) {
            None => (step + 1) as f64 / warmup as f64,
            Some(after) => 0.5 * (1.0 + (PI * after as f64 / (self.steps - warmup) as f64).cos()),
        };
        self.recipe.train.learning_rate * factor
    }

    pub fn lambda(&self, step: usize) -> f64 {
        let loss = &self.recipe.loss;
        let anneal_steps =
            if loss.anneal_steps > 0 { loss.anneal_steps } else { self.share(loss.anneal_share) };
        shared::edl::annealed_lambda(step, anneal_steps, loss.final_lambda)
    }

    fn share(&self, share: f64) -> usize {
        (share * self.steps as f64).ceil() as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recipe::RecipeDraft;

    #[test]
    fn the_papers_schedule_warms_up_decays_and_anneals() {
        let recipe = RecipeDraft::load("qwen3-8b").unwrap().finish().unwrap();
        let schedule = Schedule::new(&recipe, 8000);
        assert_eq!(schedule.steps, 1000);
        for (step, expected) in [(0, 5e-7), (49, 2.5e-5), (100, 5e-5), (550, 2.5e-5), (700, 1.25e-5)] {
            assert!((schedule.learning_rate(step) - expected).abs() < 1e-12, "step {step}");
        }
        let papers = recipe.with(["loss.anneal_steps=2000"]).unwrap();
        assert_eq!([0, 500, 2500].map(|step| Schedule::new(&papers, 8000).lambda(step)), [0.0, 0.25, 1.0]);
        let own = Schedule::new(&recipe, recipe.pairs.count);
        assert_eq!(own.lambda(own.steps - 1), 1.0);
    }

    #[test]
    fn each_epoch_is_a_new_order_of_every_pair() {
        let mut recipe = RecipeDraft::load("qwen3-8b").unwrap().finish().unwrap();
        recipe.train.epochs = 2;
        let order: Vec<usize> = Schedule::new(&recipe, 20).batches().flat_map(|(_, batch)| batch).collect();
        assert_ne!(order[..20], order[20..]);
        for epoch in order.chunks(20) {
            assert!((0..20).all(|pair| epoch.contains(&pair)));
        }
    }
}
