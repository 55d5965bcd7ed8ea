//! The part of a run's `report.json` that the page shows.

use serde::Deserialize;
use shared::{metrics::Counts, selective::RiskCoverage};

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Report {
    pub methods: Vec<Method>,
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

    pub fn questions(&self) -> Option<usize> {
        Some(self.methods.first()?.counts?.questions)
    }
}

impl Method {
    /// The first point that answers at least this share of the questions.
    pub fn at(&self, coverage: f64) -> Option<&RiskCoverage> {
        self.risk_coverage.iter().find(|point| point.coverage >= coverage)
    }
}
