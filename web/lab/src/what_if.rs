//! Edits in one click.

use shared::{answers, sentences};

use crate::{Case, false_answer::false_answer};

const DISTRACTORS: [&str; 3] = [
    "The museum in Tarnbridge was opened by Walter Finch in 1911, and has 14 rooms.",
    "Lisbon has a mild climate. Its trams, which date from 1901, climb the steepest streets.",
    "In 1987 the chemist Nora Haldane moved to Canada, where she wrote three novels.",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhatIf {
    RemoveSentence,
    SwapAnswer,
    AddDistractor,
    RemovePassages,
}

impl WhatIf {
    pub const ALL: [Self; 4] =
        [Self::RemoveSentence, Self::SwapAnswer, Self::AddDistractor, Self::RemovePassages];

    pub fn label(self) -> &'static str {
        match self {
            Self::RemoveSentence => "Remove the answer’s sentence",
            Self::SwapAnswer => "Swap in a false answer",
            Self::AddDistractor => "Add a distractor",
            Self::RemovePassages => "Remove all passages",
        }
    }

    /// `answer` is the one read from the passages. `None` when the edit would change nothing.
    pub fn apply(self, case: &Case, answer: Option<&str>) -> Option<Case> {
        let mut edited = case.clone();
        let read = edited.passages.iter_mut().filter(|slot| slot.is_read());
        match self {
            Self::RemoveSentence => {
                let answer = answer?;
                read.for_each(|slot| slot.text = without_sentences(&slot.text, answer));
            }
            Self::SwapAnswer => {
                let (answer, lie) = (answer?, false_answer(&case.question, answer?));
                for slot in read {
                    for found in answers::find(&slot.text, answer).into_iter().rev() {
                        slot.text.replace_range(found, &lie);
                    }
                }
            }
            Self::AddDistractor => {
                let is_new = |text: &&str| case.passages.iter().all(|slot| slot.text != *text);
                edited.add(DISTRACTORS.into_iter().find(is_new)?);
            }
            Self::RemovePassages => read.for_each(|slot| slot.off = true),
        }
        (edited != *case).then_some(edited)
    }
}

fn without_sentences(text: &str, answer: &str) -> String {
    let (found, mut kept) = (answers::find(text, answer), sentences::spans(text));
    kept.retain(|sentence| {
        found.iter().all(|place| place.end <= sentence.start || place.start >= sentence.end)
    });
    kept.into_iter().map(|sentence| &text[sentence]).collect::<String>().trim_end().to_owned()
}
