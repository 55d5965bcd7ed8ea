//! What the model has said about recent queries, so that going back to one costs nothing.

use std::collections::VecDeque;

use shared::{Assessment, Query};
use worker::{Outcome, Task};

const KEPT: usize = 64;

#[derive(Default)]
pub struct Findings(VecDeque<(Query, Result<Assessment, String>)>);

impl Findings {
    /// `Err` is why the model refused the query.
    pub fn get(&self, query: &Query) -> Option<&Result<Assessment, String>> {
        self.0.iter().find(|(asked, _)| asked == query).map(|(_, found)| found)
    }

    pub fn assessment(&self, query: &Query) -> Option<&Assessment> {
        self.get(query)?.as_ref().ok()
    }

    pub fn lacks(&self, task: Task, query: &Query) -> bool {
        match (task, self.get(query)) {
            (Task::Assess, found) => found.is_none(),
            (Task::AskBackbone, Some(Ok(found))) => found.backbone_answer.is_none(),
            (Task::ComparePassages, Some(Ok(found))) => found.passages.is_none(),
            (Task::BySentence, Some(Ok(found))) => found.sentences.is_none(),
            _ => false,
        }
    }

    pub fn add(&mut self, query: Query, outcome: Result<Outcome, String>) {
        let place = self.0.iter().position(|(asked, _)| *asked == query);
        let earlier = place.and_then(|place| self.0.remove(place)?.1.ok());
        let found = match (outcome, earlier) {
            (Ok(Outcome::Assessed(assessment)), _) => Ok(*assessment),
            (Ok(Outcome::Backbone(answer)), Some(mut assessment)) => {
                assessment.backbone_answer = Some(answer);
                Ok(assessment)
            }
            (Ok(Outcome::Compared(passages)), Some(mut assessment)) => {
                assessment.passages = Some(passages);
                Ok(assessment)
            }
            (Ok(Outcome::Sentences(sentences)), Some(mut assessment)) => {
                assessment.sentences = Some(sentences);
                Ok(assessment)
            }
            (Ok(_), None) => return,
            (Err(refusal), _) => Err(refusal),
        };
        self.0.push_front((query, found));
        self.0.truncate(KEPT);
    }
}
