//! A measure of one method, or of one less another, with an interval that resamples both questions and seeds.

use std::{cell::RefCell, ops::Range};

use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use serde::Serialize;
use shared::{bootstrap, metrics::Metrics};

use crate::{
    measures::{self, Case, Seeds},
    row::{Answered, Method, Row},
};

#[derive(Clone, Copy, Serialize)]
pub struct Estimate {
    pub overall_f1: Option<f64>,
    pub interval: Option<[f64; 2]>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Figure {
    pub value: f64,
    pub interval: Option<[f64; 2]>,
}

/// A method's answers to some of the test sets: for each seed, one to each question.
pub struct Answers<'a> {
    pub answered: Vec<Vec<&'a Answered>>,
    cases: Vec<Vec<Case>>,
    /// Its seeds mean the same as those of another that the study trained.
    is_trained_here: bool,
}

impl<'a> Answers<'a> {
    fn of_rows(rows: &'a [Row], sets: Range<usize>, is_trained_here: bool) -> Option<Self> {
        let answers = |row: &'a Row| {
            let sets = row.sets.get(sets.clone())?;
            sets.iter().all(|set| !set.is_empty()).then(|| sets.iter().flatten().collect())
        };
        let answered: Vec<Vec<&Answered>> = rows.iter().map(answers).collect::<Option<_>>()?;
        Some(Self { cases: measures::cases(rows[0].heads, &answered), answered, is_trained_here })
    }

    pub fn of(method: &'a Method, sets: Range<usize>) -> Option<Self> {
        Self::of_rows(&method.rows, sets, method.is_trained_here())
    }

    /// Those of `era` to subtract from `method`'s, if they are to the same questions.
    pub fn beside(era: &'a Method, method: &Method, sets: Range<usize>) -> Option<Self> {
        Self::of_rows(era.rows_beside(method), sets, true)
            .filter(|_| era.questions.tests_as(&method.questions))
    }

    pub fn seed_metrics(&self) -> Vec<Metrics> {
        self.answered.iter().map(|seed| Metrics::of(seed.iter().map(|one| one.outcome))).collect()
    }

    pub fn metrics(&self) -> Metrics {
        Metrics::of(self.answered.iter().flatten().map(|one| one.outcome))
    }

    fn picked(&self, seeds: &[usize], questions: &[usize]) -> Vec<Vec<&Case>> {
        seeds
            .iter()
            .map(|&seed| questions.iter().map(|&question| &self.cases[seed][question]).collect())
            .collect()
    }

    /// The `measure`, less that of `other` on the same questions.
    pub fn estimate(
        &self,
        measure: fn(&Seeds<'_>) -> Option<f64>,
        other: Option<&Self>,
        seed: u32,
    ) -> Option<Figure> {
        let statistic = |draw: &dyn Fn(usize) -> Vec<usize>, questions: &[usize]| {
            let seeds = draw(self.cases.len());
            let less = other.map_or(Some(0.0), |other| {
                let is_paired = self.is_trained_here && other.cases.len() == self.cases.len();
                measure(
                    &other
                        .picked(&if is_paired { seeds.clone() } else { draw(other.cases.len()) }, questions),
                )
            });
            Some(measure(&self.picked(&seeds, questions))? - less?)
        };
        let random = RefCell::new(ChaCha8Rng::seed_from_u64(!u64::from(seed)));
        // The mean of n − 1 draws from n seeds has their true variance. That of n would have too little.
        let resampled =
            |count: usize| (1..count.max(2)).map(|_| random.borrow_mut().random_range(0..count)).collect();
        let all = |count: usize| (0..count).collect::<Vec<_>>();
        let questions = self.cases[0].len();
        Some(Figure {
            value: statistic(&all, &all(questions))?,
            interval: bootstrap::interval(questions, seed.into(), |picks| statistic(&resampled, picks)),
        })
    }

    pub fn overall_f1(&self, other: Option<&Self>, seed: u32) -> Estimate {
        let figure = self.estimate(|cases| measures::metrics(cases).overall_f1, other, seed);
        Estimate { overall_f1: figure.map(|one| one.value), interval: figure.and_then(|one| one.interval) }
    }
}

#[cfg(test)]
mod tests {
    use shared::{
        Quadrant,
        metrics::{Outcome, Response},
    };

    use super::*;
    use crate::row::Reply;

    /// It abstains on every UN question, and is right on `right` in ten of the others.
    fn seed(right: usize) -> Row {
        let answered = |at: usize| {
            let (quadrant, response) = match at % 20 {
                10.. => (Quadrant::UN, Response::Abstained),
                place => (Quadrant::UG, if place < right { Response::Correct } else { Response::Wrong }),
            };
            Answered { outcome: Outcome { quadrant, response }, said: Reply::default() }
        };
        Row::new(vec![(0..2000).map(answered).collect()])
    }

    #[test]
    fn an_interval_covers_the_seeds_and_a_paired_one_only_their_differences() {
        let rows = [seed(4), seed(8)];
        let of = |rows, is_trained_here| Answers::of_rows(rows, 0..1, is_trained_here).unwrap();
        let interval = |own: Answers<'_>, other: Option<&Answers<'_>>| {
            own.estimate(|cases| measures::metrics(cases).answer_recall, other, 0).unwrap().interval.unwrap()
        };
        // One seed's is 0.4 ± 1.96 √(0.4 · 0.6 / 1000).
        let [low, high] = interval(of(&rows[..1], true), None);
        assert!((low - 0.3696).abs() < 0.003 && (high - 0.4304).abs() < 0.003, "{low} {high}");
        let [low, high] = interval(of(&rows, true), None);
        assert!(low < 0.4 && high > 0.8, "{low} {high}");
        assert_eq!(interval(of(&rows, true), Some(&of(&rows, true))), [0.0; 2]);
        assert!(interval(of(&rows, false), Some(&of(&rows, true)))[1] > 0.35);
    }
}
