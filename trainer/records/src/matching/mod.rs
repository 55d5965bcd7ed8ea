//! Whether an answer is right, and whether passages hold one, as far as words can tell.

mod gold;
mod settings;

use shared::answers;

pub use self::{
    gold::{as_spelt, may_answer, polarity},
    settings::{AnswerMatcher, Matching, PassageMatcher},
};
use crate::{
    Record,
    sentences::{self, are_sentences, own_words},
};

pub struct Attempt<'a> {
    pub question: &'a str,
    pub aliases: Vec<String>,
    pub answer: &'a str,
}

impl<'a> Attempt<'a> {
    /// For an answer from memory, which should be true whatever the passages state.
    pub fn at_truth(record: &'a Record, answer: &'a str) -> Self {
        Self { question: &record.query.question, aliases: record.answers.clone(), answer }
    }
}

impl Matching {
    /// `None` is for the judge.
    pub fn accepts(&self, Attempt { question, aliases, answer }: &Attempt<'_>) -> Option<bool> {
        let (mut all, polarity) = (aliases.iter(), gold::polarity_of(question, aliases));
        match self.answers {
            _ if answers::is_correct(answer, aliases) => Some(true),
            _ if answers::is_abstention(answer) || answer.trim().is_empty() || aliases.is_empty() => {
                Some(false)
            }
            AnswerMatcher::Exact => Some(false),
            _ if polarity.is_some() && answers::yes_or_no(answer).is_some() => {
                Some(answers::yes_or_no(answer) == polarity)
            }
            AnswerMatcher::Mixed => Some(
                are_sentences(aliases)
                    && all.any(|alias| sentences::agree(answer, alias, question, self.min_f1)),
            ),
            // A part of the right sentence counts, unless it only repeats the question.
            AnswerMatcher::Contains => Some(all.any(|alias| {
                answers::contains(answer, alias)
                    || answers::contains(alias, answer) && !own_words(answer, question).is_empty()
            })),
            AnswerMatcher::F1 => Some(all.any(|alias| answers::token_f1(answer, alias) >= self.min_f1)),
            AnswerMatcher::Judge => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUESTION: &str = "Which city is the capital of Norway?";
    const SENTENCE: &str = "The capital of Norway is Oslo.";

    fn by(answers: AnswerMatcher) -> Matching {
        Matching { answers, passages: PassageMatcher::Auto, min_f1: 0.5 }
    }

    #[test]
    fn each_matcher_accepts_its_own_kind_of_answer() {
        let verdicts = |answer| {
            let attempt = Attempt { question: QUESTION, aliases: vec![SENTENCE.into()], answer };
            [AnswerMatcher::Exact, AnswerMatcher::Contains, AnswerMatcher::F1]
                .map(|kind| by(kind).accepts(&attempt).unwrap())
        };
        assert_eq!(verdicts("capital of norway is oslo"), [true; 3]);
        assert_eq!(verdicts("Oslo"), [false, true, false]);
        assert_eq!(verdicts("Oslo is Norway's capital"), [false, false, true]);
        assert_eq!(verdicts("Norway"), [false; 3]);
        assert_eq!(verdicts("I don't know"), [false; 3]);
    }

    #[test]
    fn a_sentence_is_held_by_a_passage_with_what_it_adds_to_the_question() {
        let record = Record::closed_book(QUESTION, &[SENTENCE.into()]);
        let is_held = |kind, text: &str| by(kind).gold_answer(&record, &[text.into()]).is_some();
        assert!(is_held(AnswerMatcher::F1, "Parliament sits in Oslo."));
        assert!(!is_held(AnswerMatcher::F1, "The capital of Norway is large."));
        assert!(is_held(AnswerMatcher::Mixed, "Parliament sits in Oslo."));
        assert!(!is_held(AnswerMatcher::Exact, "Parliament sits in Oslo."));

        let record = Record::closed_book("Why was it shut?", &["A flood swept two piers away.".into()]);
        let texts = ["Floods swept away both piers.", "The flood took the piers.", "It is an old pier."];
        let verdicts = texts.map(|text| {
            let (matching, shown) = (by(AnswerMatcher::Mixed), [text.into()]);
            (matching.gold_answer(&record, &shown).is_some(), matching.is_undecided(&record, &shown))
        });
        assert_eq!(verdicts, [(true, false), (false, true), (false, false)]);
    }

    #[test]
    fn the_default_matcher_follows_the_kind_of_answer() {
        let (opened, designed) = ("When did it open?", "Who designed it?");
        for (question, alias, answer, right) in [
            (QUESTION, SENTENCE, "Oslo", true),
            (QUESTION, SENTENCE, "The capital of Norway is Bergen.", false),
            (QUESTION, SENTENCE, "It is not Oslo.", false),
            (opened, "June 2018", "May 2018", false),
            (opened, "It opened to walkers in the spring of 1931.", "In the spring of 1931", true),
            (
                opened,
                "It opened to walkers in the spring of 1931.",
                "It opened to walkers in the spring of 1932.",
                false,
            ),
            (designed, "It was designed by the engineer Anna Berg.", "the engineer Anna Lund", false),
            (designed, "It was designed by the engineer Anna Berg.", "Anna Berg", true),
            ("Which book?", "The Lion, the Witch and the Wardrobe", "The Lion and the Witch", false),
            ("Is it open?", "Yes, on every day but Monday.", "Yes", true),
            ("Is it open?", "yes", "No, it is not.", false),
            ("What is the symbol of nobelium?", "No", "False", false),
        ] {
            let attempt = Attempt { question, aliases: vec![alias.into()], answer };
            assert_eq!(by(AnswerMatcher::Mixed).accepts(&attempt), Some(right), "{answer} for {alias}");
        }
    }
}
