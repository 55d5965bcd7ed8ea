//! Some passages, with all the questions on them.

use engine::Pair;
use model::{Error, Prompter};
use shared::{
    Passage, Quadrant, Query,
    answers::{self, ABSTENTION},
};

pub struct Lesson {
    pub passages: Vec<Passage>,
    pub questions: Vec<Question>,
}

#[derive(Debug)]
pub struct Question {
    pub text: String,
    /// `None` if the passages do not answer it.
    pub answer: Option<String>,
}

impl Lesson {
    /// Pairs with no rejected answer. A question is left out if its answer is too long, or was trimmed from the passages.
    pub fn tokenise(&self, prompter: &Prompter) -> Result<Vec<Pair>, Error> {
        let (mut pairs, mut query) =
            (Vec::new(), Query { passages: self.passages.clone(), ..Query::default() });
        for Question { text, answer } in &self.questions {
            query.question.clone_from(text);
            let shown = match prompter.fit(&query) {
                Err(Error::TooLong { .. }) => continue,
                shown => shown?,
            };
            let chosen = prompter.answer(answer.as_deref().unwrap_or(ABSTENTION))?;
            let is_cut = |answer: &String| {
                chosen.len() > prompter.template().limits().max_answer_tokens
                    || !shown.left_out.is_empty()
                        && !shown.passages.iter().any(|text| answers::contains(text, answer))
            };
            if !answer.as_ref().is_some_and(is_cut) {
                let quadrant = if answer.is_some() { Quadrant::UG } else { Quadrant::UN };
                pairs.push(Pair::new(
                    [prompter.prompt(&[], &shown)?, Vec::new()],
                    [chosen, Vec::new()],
                    quadrant,
                ));
            }
        }
        Ok(pairs)
    }
}
