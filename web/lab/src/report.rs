//! The part of a run's or a study's `report.json` that the page shows.

use serde::Deserialize;
use shared::{metrics::Counts, selective::RiskCoverage};

const ERA: &str = "ERA";
/// A curve's points are about this far apart, unless a method's confidence has few levels.
const COVERAGE_STEP: f64 = 0.05;

pub struct Measure {
    pub name: &'static str,
    pub meaning: &'static str,
    pub of: fn(&Method) -> Option<f64>,
    pub interval: fn(&Method) -> Option<[f64; 2]>,
}

const fn measure(name: &'static str, meaning: &'static str, of: fn(&Method) -> Option<f64>) -> Measure {
    Measure { name, meaning, of, interval: |_| None }
}

pub const MEASURES: [Measure; 6] = [
    Measure {
        interval: |it| it.interval,
        ..measure("Overall F1", "High only if it both answers and abstains well.", |it| it.overall_f1)
    },
    measure("Answer F1", "High if it finds the answers, and gives few wrong ones.", |it| it.answer_f1),
    measure("Answer precision", "The share of its answers that are right.", |it| it.answer_precision),
    measure("Answer recall", "The share of the answerable questions that it gets right.", |it| {
        it.answer_recall
    }),
    measure("Abstain F1", "High if it abstains just when nothing justifies an answer.", |it| it.abstain_f1),
    measure("Abstain recall", "The share of the unanswerable questions on which it abstains.", |it| {
        it.abstain_recall
    }),
];

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Report {
    pub methods: Vec<Method>,
    /// A study names its test set, and may have more.
    #[serde(default)]
    pub set: String,
    #[serde(default)]
    other_sets: Vec<Report>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Method {
    pub name: String,
    overall_f1: Option<f64>,
    answer_f1: Option<f64>,
    answer_precision: Option<f64>,
    answer_recall: Option<f64>,
    abstain_f1: Option<f64>,
    abstain_recall: Option<f64>,
    interval: Option<[f64; 2]>,
    #[serde(default)]
    pub risk_coverage: Vec<RiskCoverage>,
    counts: Option<Counts>,
    #[serde(default)]
    seed_overall_f1: Vec<Option<f64>>,
    difference: Option<Difference>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
struct Difference {
    overall_f1: Option<f64>,
    interval: Option<[f64; 2]>,
}

impl Report {
    pub fn parse(json: &str) -> Result<Self, String> {
        let report = serde_json::from_str::<Self>(json).ok().filter(|report| !report.methods.is_empty());
        report.ok_or("That is not a report. Choose the report.json in the folder of a run or a study.".into())
    }

    pub fn sets(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.other_sets)
    }

    pub fn questions(&self) -> Option<usize> {
        let first = self.methods.first()?;
        // A study's counts are sums over its seeds.
        Some(first.counts?.questions / first.seed_overall_f1.len().max(1))
    }

    pub fn rivals(&self) -> impl Iterator<Item = &Method> {
        self.methods.iter().filter(|method| !method.is_era())
    }

    pub fn method(&self, name: &str) -> Option<&Method> {
        self.methods.iter().find(|method| method.name.to_lowercase() == name.to_lowercase())
    }

    /// ERA, and the rival at this place.
    pub fn compared(&self, rival: usize) -> impl Iterator<Item = &Method> {
        self.rivals().nth(rival).into_iter().chain(self.methods.iter().find(|method| method.is_era()))
    }
}

impl Method {
    pub fn is_era(&self) -> bool {
        self.name == ERA
    }

    /// How it stands to ERA, where a study has paired the two.
    pub fn standing(&self, era: &Self) -> Option<String> {
        let Difference { overall_f1, interval } = self.difference?;
        let (difference, [low, high]) = overall_f1.zip(interval)?;
        let verdict = match (low > 0.0, high < 0.0) {
            (true, _) => "above",
            (_, true) => "below",
            _ => "within noise of",
        };
        let (own, all) = (self.seed_overall_f1.len(), era.seed_overall_f1.len());
        let is_as_in_the_table =
            |score: f64| era.overall_f1.is_some_and(|mean| (score - mean - difference).abs() < 5e-4);
        let seeds = match self.overall_f1.filter(|&score| own < all && !is_as_in_the_table(score)) {
            Some(score) => format!(
                " That is against ERA’s {:.3} with the same {}. The table has ERA’s mean over {all}.",
                score - difference,
                if own == 1 { "seed".into() } else { format!("{own} seeds") }
            ),
            None => String::new(),
        };
        Some(format!(
            "{} is {verdict} ERA: {difference:+.3} Overall F1 ({low:+.3} to {high:+.3}).{seeds}",
            self.name
        ))
    }

    pub fn errors_at(&self, coverage: f64) -> String {
        let Some(RiskCoverage { coverage: answered, risk, .. }) = self.at(coverage) else {
            return format!("{} never answers so many.", self.name);
        };
        let share = match answered - coverage > COVERAGE_STEP {
            true => format!(
                ", but at {:.0}% answered, since it cannot rank its answers more finely",
                100.0 * answered
            ),
            false => String::new(),
        };
        format!("{}: {:.0}% errors{share}.", self.name, 100.0 * risk)
    }

    /// The first point that answers at least this share of the questions.
    pub fn at(&self, coverage: f64) -> Option<&RiskCoverage> {
        self.risk_coverage.iter().find(|point| point.coverage >= coverage)
    }
}
