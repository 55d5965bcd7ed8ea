//! The curated examples. `era ask` reads the same file to record their Assessments.

use serde::Deserialize;

use crate::{Case, Slot};

#[derive(Clone, Debug, Deserialize)]
pub struct Example {
    pub title: String,
    pub note: String,
    pub question: String,
    pub ctxs: Vec<String>,
}

impl Example {
    pub fn all() -> Vec<Self> {
        let lines = include_str!("../../../public/examples.jsonl").lines();
        lines.map(|line| serde_json::from_str(line).expect("a test reads them")).collect()
    }

    pub fn case(&self) -> Case {
        Case::new(&self.question, self.ctxs.iter().map(Slot::new).collect())
    }
}
