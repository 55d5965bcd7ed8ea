//! A preference pair: a line of `pairs.jsonl`.

use model::PromptText;
use records::{Line, Record};
use serde::{Serialize, Serializer, de::DeserializeOwned};
use shared::{
    Quadrant,
    answers::{self, ABSTENTION},
};
use support::Result;

#[derive(Clone, Debug)]
pub struct PreferencePair {
    pub record: Record,
    pub quadrant: Quadrant,
    pub preference: Preference,
}

#[derive(Clone, Debug, Serialize)]
pub struct Preference {
    pub chosen: String,
    pub rejected: String,
    /// A teacher's α of Supported and of Unsupported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub teacher_opinion: Option<[f64; 2]>,
    /// A teacher's likeliest tokens with their chances, at each token of `chosen`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub teacher_tokens: Option<Vec<Vec<(u32, f64)>>>,
    /// The user's own, in place of w_ds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<f64>,
}

impl PreferencePair {
    /// A record that was once a pair loses what its teacher gave it. A question's own `weight` means something else.
    pub fn new(mut record: Record, quadrant: Quadrant, chosen: &str, rejected: &str) -> Self {
        ["teacher_opinion", "teacher_tokens", "weight"].into_iter().for_each(|name| record.line.remove(name));
        let (chosen, rejected) = (chosen.to_owned(), rejected.to_owned());
        Self {
            record,
            quadrant,
            preference: Preference {
                chosen,
                rejected,
                teacher_opinion: None,
                teacher_tokens: None,
                weight: None,
            },
        }
    }

    /// The pair of a question that the model does not know, for timing without labels.
    pub fn unlabelled(record: &Record, shown: &PromptText) -> Self {
        let (quadrant, chosen, rejected) = match answers::alias_in(&shown.passages, &record.answers) {
            Some(gold) => (Quadrant::UG, gold, ABSTENTION),
            None => (Quadrant::UN, ABSTENTION, record.answers.first().map_or(ABSTENTION, String::as_str)),
        };
        Self::new(record.clone(), quadrant, chosen, rejected)
    }

    /// From a record that has a pair's fields. A null answer is an abstention.
    pub fn parse(record: Record) -> Result<Self> {
        let line = &record.line;
        let answer = |name| match line.get(name) {
            Some(serde_json::Value::Null) => Ok(ABSTENTION.to_owned()),
            _ => line.text(name),
        };
        let is_alpha = |alpha: &[f64; 2]| alpha.iter().all(|value| (1.0..1e9).contains(value));
        let weight = |text: String| {
            let number = text.trim().parse().ok().filter(|weight: &f64| (0.0..=1e3).contains(weight));
            number.ok_or_else(|| line.bad_field("weight", "a number from 0 to 1000, written as 1.5"))
        };
        let quadrant = line.quadrant()?;
        let preference = Preference {
            chosen: answer("chosen")?,
            rejected: answer("rejected")?,
            teacher_opinion: teachers_field(line, "teacher_opinion", is_alpha)?,
            teacher_tokens: teachers_field(line, "teacher_tokens", |_| true)?,
            weight: line.optional_text("weight")?.map(weight).transpose()?,
        };
        Ok(Self { record, quadrant, preference })
    }

    /// Whether the passages state another answer than memory gave. `None` if memory's is not known.
    pub fn answers_differ(&self) -> Result<Option<bool>> {
        let differs = |memory: String| {
            self.quadrant.is_gold()
                && !answers::is_abstention(&memory)
                && answers::differ(&memory, &self.preference.chosen)
        };
        Ok(self.record.line.optional_text("closed_book_answer")?.map(differs))
    }
}

fn teachers_field<T: DeserializeOwned>(
    line: &Line,
    name: &str,
    is_valid: fn(&T) -> bool,
) -> Result<Option<T>> {
    let damaged = || line.bad_field(name, "as `era distill` writes it, or leave it out");
    line.get(name).map(|value| T::deserialize(value).ok().filter(is_valid).ok_or_else(damaged)).transpose()
}

impl Serialize for PreferencePair {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let mut line = self.record.line.clone();
        line.set_all(&self.preference);
        line.fields.serialize(serializer)
    }
}
