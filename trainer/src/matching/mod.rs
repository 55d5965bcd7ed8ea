//! Whether an answer is right, and whether passages hold one, by the recipe's matchers.

mod gold;
mod judge;
mod sentences;

use clap::ValueEnum;
use model::Shown;
use serde::{Deserialize, Serialize};
use shared::{Passage, Query, answers};

pub use self::{
    gold::{as_spelt, may_answer, polarity},
    sentences::is_sentence,
};
use self::{
    judge::{about_answer, about_passages, judging_answers, judging_passages},
    sentences::own_words,
};
use crate::{
    data::Record,
    error::Result,
    llm::{Brief, Llm},
    machine::Machine,
    recipe::{Matching, Recipe},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum AnswerMatcher {
    /// The same words for a short answer, and the same facts for a sentence
    Mixed,
    /// The same words, as in the paper
    Exact,
    /// One holds the other
    #[serde(alias = "containment")]
    #[value(alias = "containment")]
    Contains,
    /// A token F1 of at least matching.min_f1
    F1,
    /// The recipe's judge decides
    Judge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PassageMatcher {
    Auto,
    Contains,
    Overlap,
    Judge,
}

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

pub struct Matcher {
    settings: Matching,
    judge: Option<Llm>,
}

/// Whether every way to answer is a sentence.
fn are_sentences(aliases: &[String]) -> bool {
    !aliases.is_empty() && aliases.iter().all(|alias| is_sentence(alias))
}

impl Matching {
    /// `None` is for the judge.
    fn accepts(&self, Attempt { question, aliases, answer }: &Attempt<'_>) -> Option<bool> {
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

impl Matcher {
    pub fn new(recipe: &Recipe, machine: Option<&Machine>) -> Result<Self> {
        let settings = recipe.matching;
        let has_judge = settings.answers == AnswerMatcher::Judge
            || settings.judges_passages()
            || !recipe.judge.model.is_empty();
        Ok(Self {
            settings,
            judge: has_judge
                .then(|| Llm::new("judge", &recipe.judge, recipe.compute, machine))
                .transpose()?,
        })
    }

    /// Asks the judge about each case that is an `Err`.
    fn settle(
        &self,
        brief: fn() -> Brief,
        cases: Vec<std::result::Result<bool, Query>>,
    ) -> Result<Vec<bool>> {
        let open: Vec<Query> = cases.iter().filter_map(|case| case.clone().err()).collect();
        let verdicts = self
            .judge
            .as_ref()
            .filter(|_| !open.is_empty())
            .map(|judge| judge.agrees(&brief(), &open))
            .transpose()?;
        let mut verdicts = verdicts.into_iter().flatten();
        Ok(cases
            .into_iter()
            .map(|case| case.ok().or_else(|| verdicts.next()).expect("each case has a verdict"))
            .collect())
    }

    pub fn right<'a>(&self, attempts: impl IntoIterator<Item = Attempt<'a>>) -> Result<Vec<bool>> {
        let case = |one: Attempt<'_>| {
            let asked = || Query {
                question: about_answer(one.question, &one.aliases, one.answer),
                ..Query::default()
            };
            self.settings.accepts(&one).ok_or_else(asked)
        };
        self.settle(judging_answers, attempts.into_iter().map(case).collect())
    }

    /// Whether each record accepts its answer. A missing answer is not right.
    pub fn accepted<'a>(
        &self,
        said: impl IntoIterator<Item = (&'a Record, Option<&'a str>)>,
    ) -> Result<Vec<bool>> {
        self.right(said.into_iter().map(|(record, answer)| Attempt {
            question: &record.query.question,
            aliases: record.accepted(),
            answer: answer.unwrap_or_default(),
        }))
    }

    /// For each record, the answer that makes what is shown of it Gold.
    pub fn gold<'a>(&self, records: &'a [Record], shown: &[Shown]) -> Result<Vec<Option<&'a str>>> {
        let held: Vec<_> = records
            .iter()
            .zip(shown)
            .map(|(record, one)| self.settings.held(record, &one.passages))
            .collect();
        let case = |((record, one), held): ((&Record, &Shown), &Option<&str>)| {
            let is_always_asked = self.settings.judges_passages()
                && record.is_readable(&one.passages)
                && record.context_answer.is_none()
                && !record.answers.is_empty();
            if self.judge.is_none() || !(is_always_asked || self.settings.is_undecided(record, &one.passages))
            {
                return Ok(held.is_some());
            }
            let passages = one.passages.iter().map(Passage::untitled).collect();
            Err(Query {
                question: about_passages(&one.question, &record.accepted()),
                passages,
                ..Query::default()
            })
        };
        let gold = self.settle(judging_passages, records.iter().zip(shown).zip(&held).map(case).collect())?;
        let answer = |((record, held), gold): ((&'a Record, Option<&'a str>), bool)| {
            held.or(record.context_answer.as_deref())
                .or(record.answers.first().map(String::as_str))
                .filter(|_| gold)
        };
        Ok(records.iter().zip(held).zip(gold).map(answer).collect())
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
        let is_held = |kind, text: &str| by(kind).held(&record, &[text.into()]).is_some();
        assert!(is_held(AnswerMatcher::F1, "Parliament sits in Oslo."));
        assert!(!is_held(AnswerMatcher::F1, "The capital of Norway is large."));
        assert!(is_held(AnswerMatcher::Mixed, "Parliament sits in Oslo."));
        assert!(!is_held(AnswerMatcher::Exact, "Parliament sits in Oslo."));

        let record = Record::closed_book("Why was it shut?", &["A flood swept two piers away.".into()]);
        let texts = ["Floods swept away both piers.", "The flood took the piers.", "It is an old pier."];
        let verdicts = texts.map(|text| {
            let (matching, shown) = (by(AnswerMatcher::Mixed), [text.into()]);
            (matching.held(&record, &shown).is_some(), matching.is_undecided(&record, &shown))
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
