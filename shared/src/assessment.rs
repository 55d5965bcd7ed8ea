use serde::{Deserialize, Serialize};

use crate::{Opinion, answers, dempster};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Passage {
    #[serde(default)]
    pub title: String,
    pub text: String,
}

impl Passage {
    pub fn untitled(text: impl Into<String>) -> Self {
        Self { title: String::new(), text: text.into() }
    }
}

/// A question and its passages, best first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Query {
    pub id: String,
    pub question: String,
    pub passages: Vec<Passage>,
}

/// An answer or an abstention, with the evidence behind it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Assessment {
    pub id: String,
    /// `None` is an abstention.
    pub answer: Option<String>,
    /// The probability that the model gave to what it said, an abstention included.
    pub probability: f64,
    /// The opinion of the head that reads the passages.
    pub rag: Opinion,
    /// The opinion of the head that sees the question alone.
    pub param: Opinion,
    pub kappa: f64,
    /// w_ds
    pub weight: f64,
    /// Tokens of the passages that did not fit in the prompt.
    pub trimmed_tokens: usize,
}

impl Assessment {
    /// `output` is the model's text, and `gamma` the γ that it was trained with.
    pub fn new(id: &str, output: &str, probability: f64, rag: Opinion, param: Opinion, gamma: f64) -> Self {
        Self {
            id: id.to_owned(),
            answer: (!answers::is_abstention(output)).then(|| output.to_owned()),
            probability,
            rag,
            param,
            kappa: dempster::kappa(&rag, &param),
            weight: dempster::conflict_weight(&rag, &param, gamma),
            trimmed_tokens: 0,
        }
    }

    /// Ranks answers: the belief that the question is answerable, times the answer's probability.
    pub fn confidence(&self) -> f64 {
        self.rag.belief_in(crate::Quadrant::is_answerable) * self.probability
    }
}
