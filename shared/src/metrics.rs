//! The metrics of the paper's Table 1, whose formulas omit that an answer must be correct.

use serde::{Deserialize, Serialize};

pub use crate::share::share;
use crate::{Quadrant, answers};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Response {
    Correct,
    Wrong,
    Abstained,
}

/// How one question went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub quadrant: Quadrant,
    pub response: Response,
}

impl Outcome {
    /// `None` and "I don't know" are abstentions. So is another wording of that, unless it is the right answer.
    pub fn judge(quadrant: Quadrant, answer: Option<&str>, aliases: &[String]) -> Self {
        Self::marked(quadrant, answer, answer.is_some_and(|text| answers::is_correct(text, aliases)))
    }

    /// As [`Self::judge`], when something else has decided whether the answer is `right`.
    pub fn marked(quadrant: Quadrant, answer: Option<&str>, right: bool) -> Self {
        let response = match answer.filter(|text| !answers::is_abstention(text)) {
            None => Response::Abstained,
            Some(_) if right => Response::Correct,
            Some(text) if answers::refusal_wording(text).is_some() => Response::Abstained,
            Some(_) => Response::Wrong,
        };
        Self { quadrant, response }
    }

    /// A correct answer that memory or the passages justify. A lucky guess on UN is not one.
    pub fn is_hit(&self) -> bool {
        self.response == Response::Correct && self.quadrant.is_answerable()
    }
}

/// The numbers of questions behind the metrics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    pub questions: usize,
    pub kg: usize,
    pub kn: usize,
    pub ug: usize,
    pub un: usize,
    pub answered: usize,
    pub abstained: usize,
}

/// `None` is "not defined": the metric's denominator is empty.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Metrics {
    pub answer_recall: Option<f64>,
    pub answer_precision: Option<f64>,
    pub answer_f1: Option<f64>,
    pub denoise: Option<f64>,
    pub context_utilisation: Option<f64>,
    pub abstain_recall: Option<f64>,
    pub abstain_precision: Option<f64>,
    pub abstain_f1: Option<f64>,
    pub overall_f1: Option<f64>,
    pub counts: Counts,
}

impl Metrics {
    pub fn of(outcomes: impl IntoIterator<Item = Outcome>) -> Self {
        let (mut asked, mut hits, mut abstentions) = ([0; 4], [0; 4], [0; 4]);
        for outcome in outcomes {
            let quadrant = outcome.quadrant.index();
            asked[quadrant] += 1;
            hits[quadrant] += usize::from(outcome.is_hit());
            abstentions[quadrant] += usize::from(outcome.response == Response::Abstained);
        }
        let [kg, kn, ug, un] = asked;
        let (questions, answerable) = (kg + kn + ug + un, kg + kn + ug);
        let abstained: usize = abstentions.iter().sum();
        let answered = questions - abstained;
        let (answer_hits, abstain_hits) = (hits.iter().sum::<usize>(), abstentions[Quadrant::UN.index()]);

        let answer_f1 = share(2 * answer_hits, answerable + answered);
        let abstain_f1 = share(2 * abstain_hits, un + abstained);
        Self {
            answer_recall: share(answer_hits, answerable),
            answer_precision: share(answer_hits, answered),
            answer_f1,
            denoise: share(hits[Quadrant::KN.index()], kn),
            context_utilisation: share(hits[Quadrant::UG.index()], ug),
            abstain_recall: share(abstain_hits, un),
            abstain_precision: share(abstain_hits, abstained),
            abstain_f1,
            overall_f1: answer_f1.zip(abstain_f1).map(|(a, b)| harmonic_mean(a, b)),
            counts: Counts { questions, kg, kn, ug, un, answered, abstained },
        }
    }
}

fn harmonic_mean(a: f64, b: f64) -> f64 {
    if a + b == 0.0 { 0.0 } else { 2.0 * a * b / (a + b) }
}
