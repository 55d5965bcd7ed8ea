//! The part of a run's or a study's `report.json` that the page shows.

use serde::Deserialize;
use shared::{metrics::Counts, selective::RiskCoverage};

const ERA: &str = "ERA";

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
    pub answer_f1: Option<f64>,
    pub abstain_f1: Option<f64>,
    pub overall_f1: Option<f64>,
    pub interval: Option<[f64; 2]>,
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
        let cause = match serde_json::from_str::<Self>(json) {
            Ok(report) if !report.methods.is_empty() => return Ok(report),
            Ok(_) => "it has no methods".into(),
            Err(error) => error.to_string(),
        };
        Err(format!("That is not a report ({cause}). Choose the report.json in a run’s folder."))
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
    pub fn standing(&self) -> Option<String> {
        let Difference { overall_f1, interval } = self.difference?;
        let (difference, [low, high]) = overall_f1.zip(interval)?;
        let verdict = match (low > 0.0, high < 0.0) {
            (true, _) => "above",
            (_, true) => "below",
            _ => "within noise of",
        };
        Some(format!(
            "{} is {verdict} ERA: {difference:+.3} Overall F1 ({low:+.3} to {high:+.3}).",
            self.name
        ))
    }

    /// The first point that answers at least this share of the questions.
    pub fn at(&self, coverage: f64) -> Option<&RiskCoverage> {
        self.risk_coverage.iter().find(|point| point.coverage >= coverage)
    }
}
