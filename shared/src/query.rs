use serde::{Deserialize, Serialize};

/// Where in a document some text is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Origin {
    /// The document's path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// It counts from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub page: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heading: Option<String>,
}

impl Origin {
    /// As in `manual.pdf, page 3, under “Cleaning”`.
    pub fn citation(&self) -> Option<String> {
        let page = self.page.map(|page| format!("page {page}"));
        let heading = self.heading.as_ref().map(|heading| format!("under “{heading}”"));
        [self.source.clone(), page, heading].into_iter().flatten().reduce(|all, part| all + ", " + &part)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Passage {
    #[serde(default)]
    pub title: String,
    /// A form feed in it starts a new page.
    pub text: String,
    /// Of its first word.
    #[serde(flatten)]
    pub origin: Origin,
}

impl Passage {
    pub fn new(title: impl Into<String>, text: impl Into<String>) -> Self {
        Self { title: title.into(), text: text.into(), origin: Origin::default() }
    }

    pub fn untitled(text: impl Into<String>) -> Self {
        Self::new("", text)
    }

    pub fn has_words(&self) -> bool {
        !self.text.trim().is_empty() || !self.title.trim().is_empty()
    }
}

/// A question and its passages, best first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Query {
    pub id: String,
    pub question: String,
    pub passages: Vec<Passage>,
    /// What some other model answered, to be checked against the passages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub response: Option<String>,
}

impl Query {
    pub fn new(question: impl Into<String>, passages: Vec<Passage>) -> Self {
        Self { id: "1".into(), question: question.into(), passages, response: None }
    }

    /// The same question on other passages, with no response to check.
    pub fn on(&self, passages: Vec<Passage>) -> Self {
        Self { id: self.id.clone(), ..Self::new(&self.question, passages) }
    }

    pub fn has_passages(&self) -> bool {
        self.passages.iter().any(Passage::has_words)
    }
}
