//! Whether an answer is right, and whether passages hold one: by their words, and else by the recipe's judge.

mod judge;

use backbone::Machine;
use model::PromptText;
use records::{
    Record,
    matching::{AnswerMatcher, Attempt, Matching},
};
use shared::{Passage, Query};
use support::Result;

use self::judge::{about_answer, about_passages, judging_answers, judging_passages};
use crate::{
    llm::{Llm, LlmTask},
    recipe::Recipe,
};

pub struct Matcher {
    settings: Matching,
    judge: Option<Llm>,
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
    fn ask_judge(
        &self,
        brief: fn() -> LlmTask,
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
        self.ask_judge(judging_answers, attempts.into_iter().map(case).collect())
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
    pub fn gold<'a>(&self, records: &'a [Record], shown: &[PromptText]) -> Result<Vec<Option<&'a str>>> {
        let held: Vec<_> = records
            .iter()
            .zip(shown)
            .map(|(record, one)| self.settings.gold_answer(record, &one.passages))
            .collect();
        let case = |((record, one), held): ((&Record, &PromptText), &Option<&str>)| {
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
        let gold =
            self.ask_judge(judging_passages, records.iter().zip(shown).zip(&held).map(case).collect())?;
        let answer = |((record, held), gold): ((&'a Record, Option<&'a str>), bool)| {
            held.or(record.context_answer.as_deref())
                .or(record.answers.first().map(String::as_str))
                .filter(|_| gold)
        };
        Ok(records.iter().zip(held).zip(gold).map(answer).collect())
    }
}
