//! A study's `report.json`. It has aggregates only.

use std::{collections::BTreeMap, ops::Range};

use model::BaseModel;
use pipeline::{history::Entry, html::rounded, recipe::Recipe};
use serde::Serialize;
use serde_json::{Map, Value};
use shared::{
    metrics::Metrics,
    selective::{RiskCoverage, risk_coverage},
};

use crate::{
    analysis::{self, Heads},
    comparison::{Answers, Estimate, Figure},
    definition::ERA,
    measures::{Measure, OF_ANSWERS, OF_HEADS},
    questions::Questions,
    row::{FORMAT_VERSION, Method},
};

const CURVE_POINTS: usize = 25;

/// What a method and a sweep's point both have.
#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub metrics: Metrics,
    pub interval: Option<[f64; 2]>,
    pub seed_overall_f1: Vec<Option<f64>>,
    /// This method minus ERA, paired by question and by seed.
    pub difference: Option<Estimate>,
    #[serde(skip)]
    pub seeds: Vec<Metrics>,
}

#[derive(Serialize)]
pub struct Scores<'a> {
    pub name: &'a str,
    #[serde(flatten)]
    pub summary: Summary,
    /// This method minus ERA, for each other measure that both have.
    pub other_differences: BTreeMap<&'static str, Figure>,
    pub risk_coverage: Vec<RiskCoverage>,
    pub auroc: BTreeMap<&'static str, f64>,
    pub heads: Option<Heads>,
}

#[derive(Serialize)]
pub struct Set<'a> {
    pub set: String,
    /// Questions on which the right answer is the one that their passage falsely states.
    pub scored_by_a_lie: usize,
    pub methods: Vec<Scores<'a>>,
}

#[derive(Serialize)]
pub struct Trial {
    pub method: String,
    pub settings: Vec<String>,
    pub held_out_overall_f1: f64,
    pub chosen: bool,
}

#[derive(Serialize)]
pub struct Sweep<'a> {
    pub key: &'a str,
    pub points: Vec<Point<'a>>,
}

#[derive(Serialize)]
pub struct Point<'a> {
    pub value: &'a str,
    /// In the order of the report's sets.
    pub sets: Vec<Summary>,
}

/// Without the command, which may name this machine's folders.
#[derive(Serialize)]
pub struct MadeWith {
    version: &'static str,
    commit: Option<&'static str>,
    device: Option<String>,
}

impl From<Entry> for MadeWith {
    fn from(Entry { version, program, device }: Entry) -> Self {
        Self { version, commit: program.commit, device }
    }
}

#[derive(Serialize)]
pub struct Report<'a> {
    format_version: u64,
    #[serde(flatten)]
    main: Set<'a>,
    other_sets: Vec<Set<'a>>,
    pub loss: Vec<Loss<'a>>,
    pub sweeps: Vec<Sweep<'a>>,
    pub tuning: Vec<Trial>,
    pub base: &'a BaseModel,
    pub made_with: &'a MadeWith,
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

impl Summary {
    fn new(answers: &Answers<'_>, era: Option<&Answers<'_>>, seed: u32) -> Self {
        let seeds = answers.seed_metrics();
        Self {
            metrics: answers.metrics(),
            interval: answers.overall_f1(None, seed).interval,
            seed_overall_f1: seeds.iter().map(|one| one.overall_f1).collect(),
            difference: era.map(|era| answers.overall_f1(Some(era), seed)),
            seeds,
        }
    }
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
        summary: Summary::new(answers, era, seed),
        other_differences: OF_ANSWERS.iter().chain(&OF_HEADS).filter_map(minus_era).collect(),
        risk_coverage: curve,
        auroc: analysis::aurocs(heads, &answers.answered),
        heads: heads.map(|kind| analysis::heads(kind, &answers.answered)),
    }
}

impl<'a> Report<'a> {
    pub fn new(
        methods: &'a [Method],
        sweeps: &'a [(String, Vec<(String, Method)>)],
        tuning: Vec<Trial>,
        questions: &'a Questions,
        (base, made_with): (&'a BaseModel, &'a MadeWith),
        recipe: &Recipe,
    ) -> Self {
        let era = methods.iter().find(|method| method.name == ERA);
        let answers = |method: &'a Method, sets: Range<usize>| {
            let eras =
                era.filter(|_| method.name != ERA).and_then(|era| Answers::beside(era, method, sets.clone()));
            Some((Answers::of(method, sets)?, eras))
        };
        let set = |sets: Range<usize>| {
            let scores = |method| {
                answers(method, sets.clone())
                    .map(|(own, eras)| scores(method, &own, eras.as_ref(), recipe.seed))
            };
            let named = &questions.sets[sets.clone()];
            Set {
                set: named.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(" and "),
                scored_by_a_lie: named
                    .iter()
                    .flat_map(|(_, records)| records)
                    .filter(|record| record.lies())
                    .count(),
                methods: methods.iter().filter_map(scores).collect(),
            }
        };
        let point = |(value, method): &'a (String, Method)| {
            let each = views(questions.sets.len()).filter_map(|sets| answers(method, sets));
            Point {
                value,
                sets: each.map(|(own, eras)| Summary::new(&own, eras.as_ref(), recipe.seed)).collect(),
            }
        };
        let sweeps = sweeps
            .iter()
            .map(|(key, points)| Sweep { key, points: points.iter().map(point).collect() })
            .collect();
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
            made_with,
            data_hashes: &questions.hashes,
            recipe: recipe.without_folders(),
        }
    }

    pub fn sets(&self) -> impl Iterator<Item = &Set<'a>> {
        [&self.main].into_iter().chain(&self.other_sets)
    }
}
