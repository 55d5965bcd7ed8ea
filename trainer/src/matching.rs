//! Whether an answer is right, and whether passages hold one, by the recipe's matchers.

use clap::ValueEnum;
use model::{Demonstration, Shown};
use serde::{Deserialize, Serialize};
use shared::{Passage, Query, answers};

use crate::{
    data::Record,
    error::Result,
    histogram::Histogram,
    llm::{Brief, Llm},
    machine::Machine,
    recipe::{Matching, Recipe},
};

/// The share of an answer's own words that one passage must have.
const MIN_OVERLAP: f64 = 0.7;
/// An answer of more words is a sentence.
const PHRASE_WORDS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum AnswerMatcher {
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

/// The words of `answer` that tell something: not the question's own, and not the shortest.
fn own_words(answer: &str, question: &str) -> String {
    let (answer, question) = (answers::normalise(answer), answers::normalise(question));
    let tells = |word: &&str| word.chars().count() > 3 || word.contains(char::is_numeric);
    answer
        .split(' ')
        .filter(|word| tells(word) && !question.split(' ').any(|asked| asked == *word))
        .collect::<Vec<_>>()
        .join(" ")
}

/// Whether `text` has most of what `alias` adds to the question.
pub fn overlaps(text: &str, alias: &str, question: &str) -> bool {
    answers::token_recall(text, &own_words(alias, question)) >= MIN_OVERLAP
}

impl Matching {
    fn for_passages(&self) -> PassageMatcher {
        match (self.passages, self.answers) {
            (PassageMatcher::Auto, AnswerMatcher::Exact) => PassageMatcher::Contains,
            (PassageMatcher::Auto, AnswerMatcher::Judge) => PassageMatcher::Judge,
            (PassageMatcher::Auto, _) => PassageMatcher::Overlap,
            (chosen, _) => chosen,
        }
    }

    /// `None` is for the judge.
    fn accepts(&self, Attempt { question, aliases, answer }: &Attempt<'_>) -> Option<bool> {
        let mut all = aliases.iter();
        match self.answers {
            _ if answers::is_correct(answer, aliases) => Some(true),
            _ if answers::is_abstention(answer) || answer.trim().is_empty() || aliases.is_empty() => {
                Some(false)
            }
            AnswerMatcher::Exact => Some(false),
            // A part of the right sentence counts, unless it only repeats the question.
            AnswerMatcher::Contains => Some(all.any(|alias| {
                answers::contains(answer, alias)
                    || answers::contains(alias, answer) && !own_words(answer, question).is_empty()
            })),
            AnswerMatcher::F1 => Some(all.any(|alias| answers::token_f1(answer, alias) >= self.min_f1)),
            AnswerMatcher::Judge => None,
        }
    }

    /// The answer that makes `passages` Gold, as far as that can be told without the judge.
    pub fn held<'a>(&self, record: &'a Record, passages: &[String]) -> Option<&'a str> {
        let is_paraphrased =
            |alias: &&String| passages.iter().any(|text| overlaps(text, alias, &record.query.question));
        let is_loose = self.for_passages() != PassageMatcher::Contains && record.is_readable(passages);
        record
            .answer_in(passages)
            .or_else(|| Some(record.answers.iter().filter(|_| is_loose).find(is_paraphrased)?.as_str()))
    }
}

impl Matcher {
    pub fn new(recipe: &Recipe, machine: Option<&Machine>) -> Result<Self> {
        let settings = recipe.matching;
        let has_judge =
            settings.answers == AnswerMatcher::Judge || settings.for_passages() == PassageMatcher::Judge;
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
        let verdicts = self.judge.as_ref().map(|judge| judge.agrees(&brief(), &open)).transpose()?;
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
            let is_open = self.settings.for_passages() == PassageMatcher::Judge
                && record.is_readable(&one.passages)
                && record.context_answer.is_none()
                && !record.answers.is_empty();
            if !is_open {
                return Ok(held.is_some());
            }
            let passages = one.passages.iter().map(Passage::untitled).collect();
            Err(Query {
                question: about_passages(&one.question, &record.answers),
                passages,
                ..Query::default()
            })
        };
        let gold = self.settle(judging_passages, records.iter().zip(shown).zip(&held).map(case).collect())?;
        let answer = |((record, held), gold): ((&'a Record, Option<&'a str>), bool)| {
            held.or(record.answers.first().map(String::as_str)).filter(|_| gold)
        };
        Ok(records.iter().zip(held).zip(gold).map(answer).collect())
    }
}

fn quoted(aliases: &[impl AsRef<str>]) -> String {
    aliases.iter().take(5).map(|alias| format!("\"{}\"", alias.as_ref())).collect::<Vec<_>>().join(" or ")
}

fn about_answer(question: &str, aliases: &[impl AsRef<str>], answer: &str) -> String {
    format!("The answer to \"{question}\" is {}. Is the reply \"{answer}\" right?", quoted(aliases))
}

fn about_passages(question: &str, aliases: &[impl AsRef<str>]) -> String {
    format!("Do the passages state or imply that the answer to \"{question}\" is {}?", quoted(aliases))
}

fn judging_answers() -> Brief {
    let example = |question, alias, answer, verdict| {
        Demonstration::new(&[], &about_answer(question, &[alias], answer), verdict)
    };
    Brief {
        task: "Judging answers",
        instruction: "You mark replies to questions. A reply is right if it means the same as the answer. Say Yes or No.",
        examples: vec![
            example("Where is Lake Bled?", "It lies in north-western Slovenia.", "Slovenia", "Yes"),
            example("When did the Eiffel Tower open?", "1889", "in 1887", "No"),
            example("Who wrote Dracula?", "Bram Stoker", "a theatre manager", "No"),
            example("How many legs has a spider?", "eight", "It has 8 legs", "Yes"),
        ],
    }
}

fn judging_passages() -> Brief {
    let example = |text, question, alias, verdict| {
        Demonstration::new(&[text], &about_passages(question, &[alias]), verdict)
    };
    Brief {
        task: "Judging passages",
        instruction: "You check whether passages support an answer. Use the passages alone, not what you know. Say Yes or No.",
        examples: vec![
            example("Lake Bled is a Slovenian resort.", "In which country is Lake Bled?", "Slovenia", "Yes"),
            example(
                "Work on the Eiffel Tower began in 1887.",
                "When did the Eiffel Tower open?",
                "1889",
                "No",
            ),
            example("Bram Stoker managed a theatre in London.", "Who wrote Dracula?", "Bram Stoker", "No"),
            example(
                "Like all arachnids, it walks on four pairs of legs.",
                "How many legs has a spider?",
                "eight",
                "Yes",
            ),
        ],
    }
}

/// The length of a record's shortest answer, if it has one.
pub fn answer_words(record: &Record) -> Option<usize> {
    record.answers.iter().map(|alias| alias.split_whitespace().count()).min()
}

pub fn warn_if_unsuited_to(records: &[Record], recipe: &Recipe) {
    let mut lengths = Histogram::default();
    lengths.extend(records.iter().filter_map(answer_words));
    warn_if_unsuited(&lengths, recipe);
}

/// Warns where the recipe does not suit answers of these `lengths`, in words.
pub fn warn_if_unsuited(lengths: &Histogram, recipe: &Recipe) {
    let (sentences, all) = (lengths.count_above(PHRASE_WORDS), lengths.count());
    match recipe.matching.answers {
        AnswerMatcher::Exact if sentences * 4 > all => note!(
            "warning: {sentences} of {all} answers have more than {PHRASE_WORDS} words, and an exact match will hardly \
             ever accept them. Use --matcher f1, contains or judge"
        ),
        AnswerMatcher::F1 if sentences * 20 < all => note!(
            "warning: the answers are short, so token F1 takes \"May 2018\" for \"June 2018\". Use --matcher exact or contains"
        ),
        _ => {}
    }
    // A word is seldom less than a token, and often two.
    if let Some(long) = lengths.quantile(0.9).filter(|&long| long > recipe.prompt.max_answer_tokens) {
        note!(
            "warning: a tenth of the answers have {long} words or more, and the model stops after {} tokens. Use --set \
             prompt.max_answer_tokens={}",
            recipe.prompt.max_answer_tokens,
            2 * long
        );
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
        assert!(!is_held(AnswerMatcher::Exact, "Parliament sits in Oslo."));
    }
}
