//! Facts that nobody can know, each once with a sentence that states it and once with one that nearly does.

use rand::SeedableRng;

use super::lesson::{Lesson, Question};
use crate::{
    facts::{Example, Written},
    invention::{Random, retyped},
};

pub fn write(count: usize, seed: u64) -> Vec<Lesson> {
    let (written, random) = (Written::load(), &mut Random::seed_from_u64(seed));
    let lessons = |_| {
        let fact = written.invented(random);
        let text = retyped(&fact.asked.question, random);
        let lesson = move |Example { ctxs, context_answer, .. }| Lesson {
            passages: ctxs,
            questions: vec![Question { text: text.clone(), answer: context_answer }],
        };
        [Some(fact.agrees(random)), fact.silent(random)].into_iter().flatten().map(lesson)
    };
    (0..count).flat_map(lessons).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn half_are_answered_by_their_passages() {
        let lessons = super::write(200, 0);
        let stated = lessons
            .iter()
            .filter_map(|lesson| Some((lesson.questions[0].answer.as_ref()?, &lesson.passages)));
        let stated: Vec<bool> = stated
            .map(|(answer, all)| all.iter().any(|one| shared::answers::contains(&one.text, answer)))
            .collect();
        assert!(stated == [true; 200] && lessons.len() > 390);
    }
}
