//! A study's `report.json`. It has aggregates only.

use std::{collections::BTreeMap, ops::Range};

use model::BaseModel;
use pipeline::html::rounded;
use pipeline::recipe::Recipe;
use serde::Serialize;
use serde_json::{Map, Value};
use shared::{
    bootstrap,
    metrics::Metrics,
    selective::{RiskCoverage, risk_coverage},
};

use crate::{
    analysis::{self, Heads},
    measures::{self, Case, Measure, OF_ANSWERS, OF_HEADS, Seeds},
    plan::ERA,
    questions::Questions,
    row::{Answered, FORMAT_VERSION, Method, Row},
};

const CURVE_POINTS: usize = 25;

/// A method's answers to some of the test sets: for each seed, one to each question.
struct Answers<'a> {
    answered: Vec<Vec<&'a Answered>>,
    cases: Vec<Vec<Case>>,
}

impl<'a> Answers<'a> {
    fn of(rows: &'a [Row], sets: Range<usize>) -> Option<Self> {
        let answers = |row: &'a Row| {
            let sets = row.sets.get(sets.clone())?;
            sets.iter().all(|set| !set.is_empty()).then(|| sets.iter().flatten().collect())
        };
        let answered: Vec<Vec<&Answered>> = rows.iter().map(answers).collect::<Option<_>>()?;
        Some(Self { cases: measures::cases(rows[0].heads, &answered), answered })
    }

    /// To the questions with these numbers.
    fn picked(&self, picks: &[usize]) -> Vec<Vec<&Case>> {
        self.cases.iter().map(|seed| picks.iter().map(|&pick| &seed[pick]).collect()).collect()
    }

    /// The `measure`, less that of `other` on the same questions.
    fn estimate(
        &self,
        measure: fn(&Seeds<'_>) -> Option<f64>,
        other: Option<&Self>,
        seed: u32,
    ) -> Option<Figure> {
        let statistic = |picks: &[usize]| {
            Some(
                measure(&self.picked(picks))?
                    - other.map_or(Some(0.0), |other| measure(&other.picked(picks)))?,
            )
        };
        let all: Vec<usize> = (0..self.cases[0].len()).collect();
        Some(Figure {
            value: statistic(&all)?,
            interval: bootstrap::interval(all.len(), seed.into(), statistic),
        })
    }

    fn overall_f1(&self, other: Option<&Self>, seed: u32) -> Estimate {
        let figure = self.estimate(|cases| measures::metrics(cases).overall_f1, other, seed);
        Estimate { overall_f1: figure.map(|one| one.value), interval: figure.and_then(|one| one.interval) }
    }
}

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

#[derive(Serialize)]
pub struct Scores<'a> {
    pub name: &'a str,
    #[serde(flatten)]
    pub metrics: Metrics,
    pub interval: Option<[f64; 2]>,
    pub seed_overall_f1: Vec<Option<f64>>,
    /// This method minus ERA, paired by question and by seed.
    pub difference: Option<Estimate>,
    /// The same for each other measure that both have.
    pub other_differences: BTreeMap<&'static str, Figure>,
    pub risk_coverage: Vec<RiskCoverage>,
    pub auroc: BTreeMap<&'static str, f64>,
    pub heads: Option<Heads>,
}

#[derive(Serialize)]
pub struct Set<'a> {
    pub set: String,
    pub methods: Vec<Scores<'a>>,
}

#[derive(Serialize)]
pub struct Trial {
    pub method: &'static str,
    pub settings: Vec<String>,
    pub held_out_overall_f1: f64,
    pub chosen: bool,
}

#[derive(Serialize)]
pub struct Sweep {
    pub key: String,
    pub points: Vec<Point>,
}

#[derive(Serialize)]
pub struct Point {
    pub value: String,
    /// In the order of the report's sets.
    pub sets: Vec<PointScores>,
}

#[derive(Serialize)]
pub struct PointScores {
    #[serde(flatten)]
    pub metrics: Metrics,
    pub interval: Option<[f64; 2]>,
}

#[derive(Serialize)]
pub struct Report<'a> {
    format_version: u64,
    #[serde(flatten)]
    main: Set<'a>,
    other_sets: Vec<Set<'a>>,
    pub loss: Vec<Loss<'a>>,
    pub sweeps: Vec<Sweep>,
    pub tuning: Vec<Trial>,
    pub base: &'a BaseModel,
    pub data_hashes: &'a Map<String, Value>,
    pub recipe: Recipe,
}

#[derive(Serialize)]
pub struct Loss<'a> {
    pub name: &'a str,
    pub by_step: &'a [[f64; 2]],
}

/// Each test set, and then all of them mixed.
fn views(sets: usize) -> impl Iterator<Item = Range<usize>> {
    (0..sets).map(|set| set..set + 1).chain((sets > 1).then_some(0..sets))
}

fn scores<'a>(method: &'a Method, answers: &Answers<'_>, era: Option<&Answers<'_>>, seed: u32) -> Scores<'a> {
    let (all, heads) = (answers.answered.concat(), method.rows[0].heads);
    let mut curve = risk_coverage(&all.iter().map(|one| one.scored()).collect::<Vec<_>>());
    // From the end, so that the point of every answer stays.
    curve = curve.iter().rev().step_by(curve.len().div_ceil(CURVE_POINTS).max(1)).rev().copied().collect();
    curve.iter_mut().for_each(|point| {
        [point.coverage, point.risk] = [point.coverage, point.risk].map(|share| rounded(share, 4))
    });
    let minus_era =
        |Measure { key, of, .. }: &Measure| Some((*key, answers.estimate(*of, Some(era?), seed)?));
    Scores {
        name: &method.name,
        metrics: Metrics::of(all.iter().map(|one| one.outcome)),
        interval: answers.overall_f1(None, seed).interval,
        seed_overall_f1: answers
            .answered
            .iter()
            .map(|seed| Metrics::of(seed.iter().map(|one| one.outcome)).overall_f1)
            .collect(),
        difference: era.map(|era| answers.overall_f1(Some(era), seed)),
        other_differences: OF_ANSWERS.iter().chain(&OF_HEADS).filter_map(minus_era).collect(),
        risk_coverage: curve,
        auroc: analysis::aurocs(heads, &answers.answered),
        heads: heads.map(|kind| analysis::heads(kind, &answers.answered)),
    }
}

impl Sweep {
    pub fn new(key: String, rows: Vec<(String, Row)>, recipe: &Recipe) -> Self {
        let point = |(value, row): (String, Row)| {
            let each = views(row.sets.len()).filter_map(|sets| Answers::of(std::slice::from_ref(&row), sets));
            let scores = |answers: Answers<'_>| PointScores {
                metrics: Metrics::of(answers.answered[0].iter().map(|one| one.outcome)),
                interval: answers.overall_f1(None, recipe.seed).interval,
            };
            Point { value, sets: each.map(scores).collect() }
        };
        Self { key, points: rows.into_iter().map(point).collect() }
    }
}

impl<'a> Report<'a> {
    pub fn new(
        methods: &'a [Method],
        sweeps: Vec<Sweep>,
        tuning: Vec<Trial>,
        questions: &'a Questions,
        base: &'a BaseModel,
        recipe: &Recipe,
    ) -> Self {
        let era = methods.iter().position(|method| method.name == ERA);
        let set = |sets: Range<usize>| {
            let scores = |(at, method): (usize, &'a Method)| {
                let era = era.filter(|&era| era != at);
                let eras = era.and_then(|era| Answers::of(methods[era].rows_beside(method), sets.clone()));
                Some(scores(method, &Answers::of(&method.rows, sets.clone())?, eras.as_ref(), recipe.seed))
            };
            let names: Vec<&str> =
                questions.sets[sets.clone()].iter().map(|(name, _)| name.as_str()).collect();
            Set { set: names.join(" and "), methods: methods.iter().enumerate().filter_map(scores).collect() }
        };
        let mut other_sets: Vec<Set<'a>> = views(questions.sets.len()).map(set).collect();
        let loss = methods.iter().map(|method| Loss { name: &method.name, by_step: &method.rows[0].loss });
        Self {
            format_version: FORMAT_VERSION,
            main: other_sets.remove(0),
            other_sets,
            loss: loss.filter(|loss| !loss.by_step.is_empty()).collect(),
            sweeps,
            tuning,
            base,
            data_hashes: &questions.hashes,
            recipe: recipe.without_folders(),
        }
    }

    pub fn sets(&self) -> impl Iterator<Item = &Set<'a>> {
        [&self.main].into_iter().chain(&self.other_sets)
    }
}
