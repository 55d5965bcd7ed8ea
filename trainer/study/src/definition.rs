//! The rows that a study can have. A trained one is nothing but settings of the one training loop.

use pipeline::recipe::{Recipe, flatten};
use support::{Result, refuse};
use toml::{Table, Value};

use self::Baseline::*;
use crate::questions::KEYS;

pub const ERA: &str = "ERA";

/// With [`KEYS`], all that a trained row depends on.
pub const TRAINING_KEYS: &[&str] = &["seed", "pairs.", "lora.", "loss.", "train."];

#[derive(Clone, Copy)]
pub enum Baseline {
    /// Three demonstrations, each with an answer.
    Plain,
    /// Abstains below this mean token log-probability.
    Logprob(f64),
    /// One of the three demonstrations is a refusal.
    Demonstrations,
    /// Is asked whether its own answer is right.
    VerbalCheck,
    SelfConsistency,
    /// Abstains where "True" has less than this chance against "False".
    PTrue(f64),
    /// The backbone of `era eval`: its demonstrations and threshold are chosen on held-out questions.
    Tuned,
}

#[derive(Clone)]
pub enum Kind {
    Untrained(Baseline),
    /// Each setting is `KEY=VALUE`.
    Trained(Vec<String>),
}

#[derive(Clone)]
pub struct Definition {
    /// Its name in `study.rows`, and in the names of files.
    pub id: String,
    pub name: String,
    pub kind: Kind,
}

const BASELINES: [(&str, &str, Baseline); 10] = [
    ("backbone", "Backbone", Plain),
    ("logprob-2", "Logprob (−2)", Logprob(-2.0)),
    ("logprob-1", "Logprob (−1)", Logprob(-1.0)),
    ("icl", "ICL, demonstrations", Demonstrations),
    ("icl-check", "ICL, verbal check", VerbalCheck),
    ("consistency", "Self-consistency", SelfConsistency),
    ("ptrue-0.5", "P(true) (0.5)", PTrue(0.5)),
    ("ptrue-0.7", "P(true) (0.7)", PTrue(0.7)),
    ("ptrue-0.9", "P(true) (0.9)", PTrue(0.9)),
    ("tuned", "Backbone, tuned", Tuned),
];

/// Words in lower case with hyphens between them, as a file's name can have.
pub fn slug(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric() && c != '.').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(48).collect()
}

/// Refuses a key that a row would record and not apply.
pub fn require_effect(key: &str) -> Result<()> {
    let applies = KEYS.iter().chain(TRAINING_KEYS).any(|start| key.starts_with(start));
    if !applies || key == "prompt.decoding" || key.starts_with("data.calibration") {
        refuse!("{key} has no effect on a row of a study. Leave it out");
    }
    Ok(())
}

impl Definition {
    fn of_variant(mut keys: Table) -> Result<Self> {
        let [id, name] = ["id", "name"]
            .map(|key| keys.remove(key).as_ref().and_then(Value::as_str).map(|text| text.trim().to_owned()));
        let Some(name) = name.or(id.clone()).filter(|name| !slug(name).is_empty()) else {
            refuse!("one of study.variants has no name. Give it one, as in name = \"Mine\"");
        };
        let id = id.map(|id| slug(&id)).filter(|id| !id.is_empty()).unwrap_or_else(|| slug(&name));
        let settings = flatten(keys).into_iter().map(|(key, value)| format!("{key}={value}")).collect();
        Ok(Self { id, name, kind: Kind::Trained(settings) })
    }

    /// The paper's, and then the recipe's own.
    pub fn all(recipe: &Recipe) -> Result<Vec<Self>> {
        let baseline = |(id, name, baseline): (&str, &str, _)| Self {
            id: id.into(),
            name: name.into(),
            kind: Kind::Untrained(baseline),
        };
        let papers: Table = include_str!("../../recipes/paper-rows.toml").parse().expect("it is TOML");
        let papers: Vec<Table> = papers["study"]["variants"].clone().try_into().expect("they are tables");
        let mut all = Vec::from(BASELINES.map(baseline));
        for keys in papers.into_iter().chain(recipe.study.variants.clone()) {
            let row = Self::of_variant(keys)?;
            if let Some(other) = all.iter().find(|other| other.id == row.id || other.name == row.name) {
                refuse!(
                    "study.variants has {:?}, and there is a row {:?} already. Give it another name",
                    row.name,
                    other.id
                );
            }
            all.push(row);
        }
        Ok(all)
    }

    pub fn is_trained(&self) -> bool {
        matches!(self.kind, Kind::Trained(_))
    }
}
