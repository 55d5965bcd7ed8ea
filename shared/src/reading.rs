use crate::{
    Opinion, answers,
    decision::is_supported,
    dempster::{Claim, Masses},
};

/// A model's output.
#[derive(Clone, Copy, Debug)]
pub struct Said<'a> {
    pub text: &'a str,
    pub probability: f64,
}

/// What the adapter made of some passages.
#[derive(Clone, Copy, Debug)]
pub struct Reading<'a> {
    /// As the model saw them.
    pub passages: &'a [String],
    pub said: Said<'a>,
    pub rag: Opinion,
}

impl<'a> Reading<'a> {
    /// What decides between the windows of a long text. It is 0 with no answer.
    pub fn sureness(&self) -> f64 {
        let Claim { answer, mass } = self.claim();
        answer.map_or(0.0, |_| mass * self.said.probability)
    }

    /// The answer if the passages hold it, trusted as far as the `rag` head finds it Supported.
    pub(crate) fn claim(&self) -> Claim<'a> {
        let text = self.said.text;
        let held = match answers::yes_or_no(text) {
            // No word of a passage shows whether it says yes or no.
            Some(_) if !self.passages.is_empty() && is_supported(&self.rag) => true,
            _ => self.passages.iter().any(|passage| answers::contains(passage, text)),
        };
        Claim {
            answer: (held && !answers::is_abstention(text)).then_some(text),
            mass: Masses::from(&self.rag).supported,
        }
    }
}
