use serde::{Deserialize, Serialize};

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

impl Query {
    pub fn has_passages(&self) -> bool {
        self.passages
            .iter()
            .any(|passage| !passage.text.trim().is_empty() || !passage.title.trim().is_empty())
    }
}
