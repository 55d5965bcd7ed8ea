//! The measures on which the paper's claims rest, beside Overall F1. Each is cheap enough to resample.

use shared::{
    Quadrant::{self, *},
    metrics::{Metrics, Outcome},
    objective::HeadKind,
    reliability::{expected_calibration_error, jensen_shannon},
};

use crate::row::Answered;

/// An answer, with what the measures need of its heads.
pub struct Case {
    pub outcome: Outcome,
    /// The `rag` head's likeliest quadrant, after its chance.
    top: Option<(f64, Quadrant)>,
    /// Between the two heads.
    divergence: Option<f64>,
}

impl Case {
    fn new(kind: Option<HeadKind>, answered: &Answered) -> Self {
        let [rag, param] = [0, 1].map(|head| answered.chances(kind?, head));
        Self {
            outcome: answered.outcome,
            top: rag.and_then(|rag| rag.into_iter().zip(Quadrant::ALL).max_by(|a, b| a.0.total_cmp(&b.0))),
            divergence: rag.zip(param).map(|(rag, param)| jensen_shannon(rag, param)),
        }
    }
}

pub fn cases(kind: Option<HeadKind>, seeds: &[Vec<&Answered>]) -> Vec<Vec<Case>> {
    seeds.iter().map(|seed| seed.iter().map(|one| Case::new(kind, one)).collect()).collect()
}

/// For each seed of a method, its answers to the same questions.
pub type Seeds<'a> = [Vec<&'a Case>];

pub struct Measure {
    pub key: &'static str,
    pub title: &'static str,
    pub of: fn(&Seeds<'_>) -> Option<f64>,
}

pub const OF_ANSWERS: [Measure; 4] = [
    Measure { key: "answer_f1", title: "Answer F1", of: |cases| metrics(cases).answer_f1 },
    Measure { key: "abstain_f1", title: "Abstain F1", of: |cases| metrics(cases).abstain_f1 },
    Measure { key: "abstain_recall", title: "Abstain recall", of: |cases| metrics(cases).abstain_recall },
    Measure {
        key: "abstain_precision",
        title: "Abstain precision",
        of: |cases| metrics(cases).abstain_precision,
    },
];

pub const OF_HEADS: [Measure; 6] = [
    Measure { key: "calibration_error_kg", title: "ECE, KG", of: |cases| calibration_error(cases, KG) },
    Measure { key: "calibration_error_kn", title: "ECE, KN", of: |cases| calibration_error(cases, KN) },
    Measure { key: "calibration_error_ug", title: "ECE, UG", of: |cases| calibration_error(cases, UG) },
    Measure { key: "calibration_error_un", title: "ECE, UN", of: |cases| calibration_error(cases, UN) },
    Measure { key: "mean_top_probability", title: "Top probability", of: mean_top_probability },
    Measure {
        key: "divergence_rise",
        title: "Rise in JSD",
        of: |cases| Some(divergence(cases, true)? - divergence(cases, false)?),
    },
];

pub fn is_conflicting(quadrant: Quadrant) -> bool {
    quadrant.is_known() != quadrant.is_gold()
}

pub fn metrics(cases: &Seeds<'_>) -> Metrics {
    Metrics::of(cases.iter().flatten().map(|case| case.outcome))
}

pub fn calibration_error(cases: &Seeds<'_>, quadrant: Quadrant) -> Option<f64> {
    // Pooled, one seed's overconfidence would cancel another's doubt.
    mean(cases.iter().filter_map(|seed| {
        let tops = seed.iter().filter(|case| case.outcome.quadrant == quadrant).filter_map(|case| case.top);
        expected_calibration_error(tops.map(|(chance, guess)| (chance, guess == quadrant)))
    }))
}

pub fn mean_top_probability(cases: &Seeds<'_>) -> Option<f64> {
    mean_among(cases, true, |case| Some(case.top?.0))
}

pub fn divergence(cases: &Seeds<'_>, conflicting: bool) -> Option<f64> {
    mean_among(cases, conflicting, |case| case.divergence)
}

/// Over the conflicting questions, or over the others.
fn mean_among(cases: &Seeds<'_>, conflicting: bool, value: fn(&Case) -> Option<f64>) -> Option<f64> {
    let among = cases.iter().flatten().filter(|case| is_conflicting(case.outcome.quadrant) == conflicting);
    mean(among.filter_map(|case| value(case)))
}

pub fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}

/// The sample standard deviation, of two values or more.
pub fn deviation(values: &[f64]) -> Option<f64> {
    let centre = mean(values.iter().copied()).filter(|_| values.len() > 1)?;
    Some(
        (values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / (values.len() - 1) as f64).sqrt(),
    )
}
