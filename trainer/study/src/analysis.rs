//! What the heads' outputs show, beside the scores.

use std::collections::BTreeMap;

use serde::Serialize;
use shared::{
    FEWEST_CASES, Opinion, Quadrant, auroc, dempster,
    metrics::{Outcome, Response},
    objective::HeadKind,
};

use crate::{
    measures::{self, Case, is_conflicting},
    row::{Answered, Method},
};

/// Steps along a side of the simplex.
pub const GRID: f64 = 20.0;

#[derive(Serialize)]
pub struct Heads {
    /// Of the `rag` head's likeliest quadrant, among the questions of each.
    pub calibration_error: [Option<f64>; 4],
    /// On KN and UG questions.
    pub mean_top_probability: Option<f64>,
    /// The chances of KN and of UG in steps, with how many of those questions have them.
    pub simplex: Vec<[usize; 3]>,
    /// Between the heads, on consistent questions (KG, UN) and on conflicting ones (KN, UG).
    pub divergence: [Option<f64>; 2],
}

pub fn heads(kind: HeadKind, seeds: &[Vec<&Answered>]) -> Heads {
    let conflicting = seeds.iter().flatten().filter(|one| is_conflicting(one.outcome.quadrant));
    let mut simplex = BTreeMap::new();
    for chances in conflicting.filter_map(|one| one.chances(kind, 0)) {
        *simplex
            .entry([Quadrant::KN, Quadrant::UG].map(|one| (chances[one.index()] * GRID).round() as usize))
            .or_default() += 1;
    }
    let cases = measures::cases(Some(kind), seeds);
    let cases: Vec<Vec<&Case>> = cases.iter().map(|seed| seed.iter().collect()).collect();
    Heads {
        calibration_error: Quadrant::ALL.map(|quadrant| measures::calibration_error(&cases, quadrant)),
        mean_top_probability: measures::mean_top_probability(&cases),
        simplex: simplex.into_iter().map(|([kn, ug], count)| [kn, ug, count]).collect(),
        divergence: [false, true].map(|conflicting| measures::divergence(&cases, conflicting)),
    }
}

/// A signal's key, its title, and its value beside what it should tell.
type Signal = (&'static str, &'static str, fn(f64, &[Opinion], Outcome) -> Option<(f64, bool)>);

pub const SIGNALS: [Signal; 5] = [
    ("confidence", "Confidence: right answers", |confidence, _, outcome| {
        (outcome.response != Response::Abstained).then(|| (confidence, outcome.is_hit()))
    }),
    ("supported", "Supported: Gold", |_, heads, outcome| {
        Some((heads.first()?.belief_in(Quadrant::is_gold), outcome.quadrant.is_gold()))
    }),
    ("known", "Known: Known", |_, heads, outcome| {
        Some((heads.get(1)?.belief_in(Quadrant::is_known), outcome.quadrant.is_known()))
    }),
    ("uncertainty", "Uncertainty: wrong answers", |_, heads, outcome| {
        let uncertainty = heads.first()?.uncertainty;
        (outcome.response != Response::Abstained && uncertainty > 0.0)
            .then(|| (uncertainty, !outcome.is_hit()))
    }),
    ("kappa", "κ: KN and UG", |_, heads, outcome| {
        Some((dempster::kappa(heads.first()?, heads.get(1)?), is_conflicting(outcome.quadrant)))
    }),
];

/// The mean over seeds, since each has a scale of its own.
pub fn aurocs(kind: Option<HeadKind>, seeds: &[Vec<&Answered>]) -> BTreeMap<&'static str, f64> {
    let area = |(key, _, signal): Signal| {
        let each = seeds.iter().filter_map(|seed| {
            let cases: Vec<_> = seed
                .iter()
                .filter_map(|one| signal(one.said.confidence, &one.opinions(kind), one.outcome))
                .collect();
            let has_enough = |kind| cases.iter().filter(|case| case.1 == kind).count() >= FEWEST_CASES;
            // A system that states no confidence has the same for all.
            let is_defined =
                has_enough(true) && has_enough(false) && cases.iter().any(|case| case.0 != cases[0].0);
            auroc(cases).filter(|_| is_defined)
        });
        Some((key, measures::mean(each)?))
    };
    SIGNALS.into_iter().filter_map(area).collect()
}

#[derive(Serialize)]
pub struct Mistakes<'a> {
    method: &'a str,
    quadrant: Quadrant,
    /// Each one's set, question, right answers, and what the method said.
    cases: Vec<(&'a str, &'a str, String, Option<&'a str>)>,
}

/// Of each method's first seed.
pub fn errors<'a>(methods: &'a [Method]) -> Vec<Mistakes<'a>> {
    let of = |method: &'a Method, quadrant: Quadrant| {
        let sets = method.questions.sets.iter().zip(&method.rows[0].sets);
        let all = sets
            .flat_map(|((set, records), answered)| records.iter().zip(answered).map(move |both| (set, both)));
        let wanted = if quadrant.is_answerable() { Response::Correct } else { Response::Abstained };
        let wrong =
            all.filter(|(_, (_, one))| one.outcome.quadrant == quadrant && one.outcome.response != wanted);
        let cases = wrong.map(|(set, (record, one))| {
            let right = record.accepted().into_iter().take(3).collect::<Vec<_>>().join(" / ");
            (set.as_str(), record.query.question.as_str(), right, one.said.answer.as_deref())
        });
        Mistakes { method: &method.name, quadrant, cases: cases.collect() }
    };
    methods.iter().flat_map(|method| Quadrant::ALL.map(|quadrant| of(method, quadrant))).collect()
}

#[cfg(test)]
mod tests {
    use shared::PerQuadrant;

    use super::*;
    use crate::row::Reply;

    fn case(quadrant: Quadrant, chances: [PerQuadrant; 2]) -> Answered {
        Answered {
            outcome: Outcome { quadrant, response: Response::Correct },
            said: Reply {
                logits: chances.map(|head| head.map(|chance: f64| (chance + 1e-300).ln())).into(),
                ..Reply::default()
            },
        }
    }

    fn near(value: Option<f64>) -> Option<f64> {
        value.map(|value| (value * 1e6).round() / 1e6)
    }

    #[test]
    fn each_seed_is_measured_alone() {
        let leaning = |quadrant, ug: f64| case(quadrant, [[0.0, 0.0, ug, 1.0 - ug]; 2]);
        // Both rank Gold perfectly. At a confidence of 0.55 on UG, one is right and the other wrong.
        let seeds = [[0.55, 0.5], [0.45, 0.4]]
            .map(|[gold, other]| [leaning(Quadrant::UG, gold), leaning(Quadrant::UN, other)]);
        let few = seeds.each_ref().map(|seed| seed.iter().collect());
        assert!(aurocs(Some(HeadKind::Softmax), &few).is_empty());
        let seeds = seeds.each_ref().map(|seed| seed.iter().cycle().take(2 * FEWEST_CASES).collect());
        assert_eq!(near(heads(HeadKind::Softmax, &seeds).calibration_error[2]), Some(0.5));
        assert_eq!(aurocs(Some(HeadKind::Softmax), &seeds)["supported"], 1.0);
    }

    #[test]
    fn the_analyses_match_a_case_worked_by_hand() {
        let (sure, torn, other) = ([0.0, 0.0, 1.0, 0.0], [0.0, 0.25, 0.75, 0.0], [0.0, 0.0, 0.0, 1.0]);
        let cases = [
            case(Quadrant::UG, [sure, other]),
            case(Quadrant::KN, [torn, torn]),
            case(Quadrant::UN, [other, other]),
        ];
        let found = heads(HeadKind::Softmax, &[cases.iter().collect()]);
        assert_eq!(found.calibration_error.map(near), [None, Some(0.75), Some(0.0), Some(0.0)]);
        assert_eq!(
            (near(found.mean_top_probability), found.simplex),
            (Some(0.875), vec![[0, 20, 1], [5, 15, 1]])
        );
        assert_eq!(found.divergence.map(near), [Some(0.0), near(Some(2f64.ln() / 2.0))]);
    }
}
