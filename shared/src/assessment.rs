use serde::{Deserialize, Serialize};

use crate::{
    Evidence, Opinion, Quadrant, Reading, Said, SoFar, answers,
    calibration::{Calibration, Recall},
    check::Check,
    decision::LIKELY,
    dempster::{self, Claim, Masses},
};

/// What the question alone gives.
#[derive(Clone, Copy, Debug)]
pub struct Memory<'a> {
    /// With the adapter off.
    pub said: Said<'a>,
    pub param: Opinion,
}

/// A passage, or the end of one, that the model did not read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct LeftOut {
    /// It counts from 1.
    pub passage: usize,
    pub whole: bool,
    pub tokens: usize,
    /// The start of what the model did not read.
    pub from: String,
}

impl std::fmt::Display for LeftOut {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { passage, whole, tokens, from } = self;
        let part = if *whole { "Passage" } else { "The end of passage" };
        write!(out, "{part} {passage} was left out: {tokens} tokens, from “{from}”.")
    }
}

/// How passages that were too long to read at once were read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Windows {
    /// How many they were cut into.
    pub count: usize,
    /// The first is the one that the Assessment is of.
    pub read: Vec<Window>,
}

impl std::fmt::Display for Windows {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            out,
            "It read {} of the text’s {} parts, chosen by how well they match the question.",
            self.read.len(),
            self.count
        )
    }
}

/// A part of a passage, read without the rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Window {
    /// It counts from 1.
    pub passage: usize,
    /// In Unicode code points of that passage's text.
    pub start: usize,
    pub end: usize,
    /// The answer that it states.
    pub answer: Option<String>,
    pub supported: f64,
}

impl Window {
    /// `before` and `text` are the passage's text before it, and its own.
    pub fn new(place: usize, before: &str, text: &str, reading: &Reading<'_>) -> Self {
        let (start, Claim { answer, mass }) = (before.chars().count(), reading.claim());
        Self {
            passage: place + 1,
            start,
            end: start + text.chars().count(),
            answer: answer.map(str::to_owned),
            supported: mass,
        }
    }
}

/// One passage, read without the others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct PassageAlone {
    /// The answer that it states.
    pub answer: Option<String>,
    pub supported: f64,
    /// With each passage, in order.
    pub conflicts: Vec<f64>,
}

impl PassageAlone {
    /// Each of `readings` has one passage.
    pub fn compare(readings: &[Reading<'_>]) -> Vec<Self> {
        let claims: Vec<Claim<'_>> = readings.iter().map(Reading::claim).collect();
        let alone = |claim: &Claim<'_>| Self {
            answer: claim.answer.map(str::to_owned),
            supported: claim.mass,
            conflicts: claims.iter().map(|other| claim.conflict(other)).collect(),
        };
        claims.iter().map(alone).collect()
    }
}

/// An answer or an abstention, with the evidence behind it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Assessment {
    pub id: String,
    /// `None` is an abstention.
    pub answer: Option<String>,
    /// The calibrated chance that `answer` is right.
    #[serde(default)]
    pub confidence: Option<f64>,
    /// The answer reached the length limit, so its end is missing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut: bool,
    /// The probability that the model gave to what it said, an abstention included.
    pub probability: f64,
    /// The opinion of the head that reads the passages.
    pub rag: Opinion,
    /// The opinion of the head that sees the question alone.
    pub param: Opinion,
    pub kappa: f64,
    /// w_ds
    pub weight: f64,
    /// The closed-book answer with the adapter off, however unsure.
    pub memory_answer: Option<String>,
    pub memory_probability: f64,
    /// The chance that `memory_answer` is right.
    pub memory_trust: f64,
    /// The answer, when the passages hold it.
    pub context_answer: Option<String>,
    /// The sentence that `context_answer` was read from, unless that was a title.
    #[serde(default)]
    pub evidence: Option<Evidence>,
    /// Dempster's conflict between `memory_answer` and `context_answer`.
    pub contradiction: f64,
    pub left_out: Vec<LeftOut>,
    /// Only for passages that are too long to read at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub windows: Option<Windows>,
    /// Only for a query with a response.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    /// An answer that was too unsure for a limit on errors.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withheld: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withheld_confidence: Option<f64>,
    /// Only on request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passages: Option<Vec<PassageAlone>>,
    /// Only on request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sentences: Option<Vec<SoFar>>,
    /// Only on request: what the backbone says with the passages and the adapter off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backbone_answer: Option<String>,
}

impl Assessment {
    /// `gamma` and `calibration` are the adapter's.
    pub fn new(
        id: &str,
        reading: &Reading<'_>,
        Memory { said: recalled, param }: Memory<'_>,
        gamma: f64,
        calibration: Option<&Calibration>,
    ) -> Self {
        let (Reading { said, rag, .. }, context) = (*reading, reading.claim());
        let memory = Claim {
            answer: Some(recalled.text).filter(|text| !text.is_empty() && !answers::is_abstention(text)),
            mass: Recall::new(&param, recalled.probability).trust(None),
        };
        let mut assessment = Self {
            id: id.to_owned(),
            answer: (!answers::is_abstention(said.text)).then(|| said.text.to_owned()),
            confidence: None,
            cut: false,
            probability: said.probability,
            rag,
            param,
            kappa: dempster::kappa(&rag, &param),
            weight: dempster::conflict_weight(&rag, &param, gamma),
            memory_answer: memory.answer.map(str::to_owned),
            memory_probability: recalled.probability,
            memory_trust: memory.answer.map_or(0.0, |_| memory.mass),
            context_answer: context.answer.map(str::to_owned),
            evidence: None,
            contradiction: memory.conflict(&context),
            left_out: Vec::new(),
            windows: None,
            check: None,
            withheld: None,
            withheld_confidence: None,
            passages: None,
            sentences: None,
            backbone_answer: None,
        };
        if let Some(calibration) = calibration {
            assessment.calibrate(calibration);
        }
        assessment
    }

    /// Sets `confidence`, `memory_trust` and `contradiction`.
    pub fn calibrate(&mut self, calibration: &Calibration) {
        if self.memory_answer.is_some() {
            self.memory_trust = Recall::new(&self.param, self.memory_probability).trust(Some(calibration));
        }
        let [memory, context] = self.claims();
        self.contradiction = memory.conflict(&context);
        let trust = calibration.answers.filter(|_| self.answer.is_some());
        self.confidence = trust.map(|trust| trust.chance(self.raw_score()));
    }

    /// Memory answers in place of an abstention if it is more likely right than not. A remembered yes or no is a guess,
    /// and so is the answer to a question that the `param` head can make nothing of.
    pub fn fall_back_on_memory(&mut self) {
        let is_trusted = self.memory_trust >= LIKELY && self.param.uncertainty < LIKELY;
        let trusted =
            self.memory_answer.as_ref().filter(|text| is_trusted && answers::yes_or_no(text).is_none());
        if let (None, Some(memory)) = (&self.answer, trusted) {
            self.answer = Some(memory.clone());
            (self.probability, self.confidence) = (self.memory_probability, Some(self.memory_trust));
        }
    }

    /// What ranks answers, and what thresholds are on: `confidence`, or without it the raw score.
    pub fn confidence(&self) -> f64 {
        self.confidence.or(self.withheld_confidence).unwrap_or(self.raw_score())
    }

    /// The belief that the question is answerable, times the answer's probability.
    fn raw_score(&self) -> f64 {
        self.rag.belief_in(Quadrant::is_answerable) * self.probability
    }

    /// Memory's claim and the passages', whose conflict is `contradiction`.
    pub fn claims(&self) -> [Claim<'_>; 2] {
        [
            Claim { answer: self.memory_answer.as_deref(), mass: self.memory_trust },
            Claim { answer: self.context_answer.as_deref(), mass: Masses::from(&self.rag).supported },
        ]
    }

    /// Abstains, unless the answer has at least this confidence.
    pub fn withhold_below(&mut self, confidence: f64) {
        if self.answer.is_some() && self.confidence() < confidence {
            (self.withheld, self.withheld_confidence) = (self.answer.take(), self.confidence.take());
        }
    }
}
