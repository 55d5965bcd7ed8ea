//! `report.json`, and the comparison that a run prints.

use std::fmt;

use backbone::public_name;
use model::{AdapterCard, BaseModel};
use records::Record;
use serde::Serialize;
use serde_json::Value;
use shared::{
    Assessment, Quadrant,
    answers::ABSTENTION,
    bootstrap,
    calibration::Threshold,
    metrics::{Counts, Metrics, Outcome, Response},
    selective::{RiskCoverage, Scored, risk_coverage},
};

use super::{
    baseline::TunedBackbone,
    difference::Difference,
    rival::Comparison,
    score,
    signals::{self, Signal},
};
use crate::{
    labelled::LEGEND,
    recipe::{Data, Recipe},
    split::LeftOut,
};

const FORMAT_VERSION: u32 = 1;
const EXAMPLES_PER_QUADRANT: usize = 2;

#[derive(Serialize)]
pub struct Prediction {
    id: String,
    question: String,
    quadrant: Quadrant,
    answers: Vec<String>,
    answer: Option<String>,
    /// Where the matcher is not the default one, so that `era score` agrees with the report.
    #[serde(skip_serializing_if = "Option::is_none")]
    marked_right: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    assessment: Option<Assessment>,
}

impl Prediction {
    pub fn new(
        record: &Record,
        quadrant: Quadrant,
        answer: Option<String>,
        assessment: Option<Assessment>,
    ) -> Self {
        let (id, question) = (record.query.id.clone(), record.query.question.clone());
        Self { id, question, quadrant, answers: record.accepted(), answer, marked_right: None, assessment }
    }
}

/// One method's results on the test questions.
pub struct Evaluated {
    pub name: &'static str,
    pub threshold: Option<f64>,
    is_marked: bool,
    pub scored: Vec<Scored>,
    pub predictions: Vec<Prediction>,
}

/// `--max-error`, and the threshold that meets it.
#[derive(Clone, Copy, Serialize)]
pub struct ErrorLimit {
    pub limit: f64,
    pub threshold: Threshold,
}

pub struct Results {
    pub untrained: Evaluated,
    pub era: Evaluated,
    pub signals: Vec<Signal>,
    pub against: Option<Comparison>,
    pub baseline: TunedBackbone,
    pub limit: Option<ErrorLimit>,
    /// The arithmetic, such as "int8 on AVX2".
    pub answered_in: String,
    pub left_out: LeftOut,
    pub is_scored_against_teacher: bool,
}

impl Evaluated {
    pub fn new(name: &'static str, threshold: Option<f64>, is_marked: bool) -> Self {
        Self { name, threshold, is_marked, scored: Vec::new(), predictions: Vec::new() }
    }

    /// `scored` is before the threshold, and `prediction` after it.
    pub fn add(&mut self, scored: Scored, mut prediction: Prediction) {
        prediction.marked_right =
            self.is_marked.then(|| scored.at(self.threshold).response == Response::Correct);
        self.scored.push(scored);
        self.predictions.push(prediction);
    }

    pub fn outcomes(&self) -> Vec<Outcome> {
        self.scored.iter().map(|one| one.at(self.threshold)).collect()
    }
}

#[derive(Serialize)]
struct Method {
    name: &'static str,
    #[serde(flatten)]
    metrics: Metrics,
    interval: Option<[f64; 2]>,
    risk_coverage: Vec<RiskCoverage>,
}

#[derive(Serialize)]
pub struct Report<'a> {
    format_version: u32,
    methods: [Method; 2],
    difference: Difference,
    signals: &'a [Signal],
    #[serde(skip_serializing_if = "Option::is_none")]
    against: Option<&'a Comparison>,
    max_error: Option<ErrorLimit>,
    backbone_tuning: &'a TunedBackbone,
    left_out: LeftOut,
    /// No test question had an answer, so the teacher's stand in.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    scored_against_teacher: bool,
    base: BaseModel,
    training_fingerprint: &'a str,
    trained_in: Option<&'a str>,
    answered_in: &'a str,
    recipe: Value,
    #[serde(skip)]
    data: &'a Data,
    #[serde(skip)]
    evaluated: [&'a Evaluated; 2],
}

impl<'a> Report<'a> {
    /// Unless `recipe` is the one that made the adapter, its settings for training are left out.
    pub fn new(results: &'a Results, card: &'a AdapterCard, recipe: &'a Recipe, made_it: bool) -> Self {
        let mut settings = serde_json::to_value(recipe.without_folders()).expect("a recipe came from TOML");
        if let (Value::Object(sections), false) = (&mut settings, made_it) {
            sections.retain(|name, _| !["pairs", "lora", "loss", "train"].contains(&name.as_str()));
        }
        let (evaluated, seed) = ([&results.untrained, &results.era], recipe.seed.into());
        let methods = evaluated.map(|method| Method {
            name: method.name,
            metrics: Metrics::of(method.outcomes()),
            interval: bootstrap::overall_f1(&method.outcomes(), seed),
            risk_coverage: risk_coverage(&method.scored),
        });
        let difference = Difference::new(&results.era.outcomes(), &results.untrained.outcomes(), seed);
        let (base, training_fingerprint) = (public_name(&card.base), card.training_fingerprint.as_str());
        Self {
            format_version: FORMAT_VERSION,
            methods,
            difference,
            signals: &results.signals,
            against: results.against.as_ref(),
            max_error: results.limit,
            backbone_tuning: &results.baseline,
            base,
            training_fingerprint,
            trained_in: card.trained_in.as_deref(),
            answered_in: &results.answered_in,
            left_out: results.left_out,
            scored_against_teacher: results.is_scored_against_teacher,
            recipe: settings,
            data: &recipe.data,
            evaluated,
        }
    }

    /// Whether `earlier` reports on the same adapter and questions, under the same settings.
    pub fn repeats(&self, earlier: &[u8]) -> bool {
        let (own, earlier) =
            (serde_json::json!(self), serde_json::from_slice::<Value>(earlier).unwrap_or_default());
        let questions = |report: &Value| report["methods"][0]["counts"]["questions"].clone();
        ["recipe", "max_error", "training_fingerprint"].iter().all(|key| own[key] == earlier[key])
            && questions(&own) == questions(&earlier)
    }

    /// The first questions of each quadrant, however they went.
    fn write_examples(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([untrained, era], name) = (self.evaluated, self.methods[1].name);
        let said = |prediction: &Prediction| {
            prediction.answer.as_ref().map_or("abstains".into(), |text| format!("{text:?}"))
        };
        for quadrant in Quadrant::ALL {
            let pairs = untrained.predictions.iter().zip(&era.predictions);
            for (untrained, era) in
                pairs.filter(|(one, _)| one.quadrant == quadrant).take(EXAMPLES_PER_QUADRANT)
            {
                writeln!(
                    out,
                    "{quadrant}  {}",
                    era.question.split_whitespace().collect::<Vec<_>>().join(" ")
                )?;
                writeln!(
                    out,
                    "    right: {:?}   backbone: {}   {name}: {}",
                    era.answers.first().map_or(ABSTENTION, String::as_str),
                    said(untrained),
                    said(era)
                )?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            out,
            "\n{}",
            score::table(&self.methods.each_ref().map(|method| (method.name, method.metrics)))
        )?;
        let name = self.methods[1].name;
        self.difference.write(out, name, "the backbone")?;
        if self.scored_against_teacher {
            writeln!(
                out,
                "No test question has an answer, so these scores measure agreement with the teacher."
            )?;
        }
        if let Counts { un: 1.., abstained: 0, .. } = self.methods[1].metrics.counts {
            writeln!(out, "{name} never abstained. Train it on more questions, or for more train.epochs.")?;
        }
        if let (Some(ErrorLimit { limit, .. }), Some(precision)) =
            (self.max_error, self.methods[1].metrics.answer_precision)
        {
            writeln!(
                out,
                "Under --max-error {limit}, {:.3} of {name}'s answers are errors.",
                1.0 - precision
            )?;
        }
        let TunedBackbone { name: set, threshold, held_out_questions, tuned_on, .. } = self.backbone_tuning;
        let threshold = threshold
            .map_or("no threshold".into(), |value| format!("a log-probability threshold of {value:.2}"));
        writeln!(out, "The backbone is untrained. It has three demonstrations ({set}) and {threshold},")?;
        let Data { train, test, .. } = self.data;
        match held_out_questions {
            0 => writeln!(out, "neither of them tuned, since no question was held out.")?,
            count => writeln!(out, "both chosen on {count} held-out questions of {tuned_on}.")?,
        }
        writeln!(
            out,
            "The test questions are from {}.",
            if test.all().is_empty() { train } else { test }.names()
        )?;
        let LeftOut { also_in_training, on_trained_passages, undecided, without_answers } = self.left_out;
        let causes = [
            (also_in_training, "they are training questions too"),
            (on_trained_passages, "the adapter has trained on their passages"),
            (undecided, "only a judge could label them"),
            (without_answers, "they have no answer"),
        ];
        for (count, cause) in causes.into_iter().filter(|&(count, _)| count > 0) {
            writeln!(out, "{count} of them are left out, since {cause}.")?;
        }
        writeln!(out, "\n{}", signals::table(self.signals))?;
        self.against.iter().try_for_each(|comparison| write!(out, "{comparison}"))?;
        writeln!(out, "Examples ({LEGEND})")?;
        self.write_examples(out)
    }
}
