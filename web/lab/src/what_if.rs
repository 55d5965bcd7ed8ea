//! Edits in one click.

use shared::{answers, sentences};

use crate::Case;

const DISTRACTORS: [&str; 3] = [
    "The museum in Tarnbridge was opened by Walter Finch in 1911, and has 14 rooms.",
    "Lisbon has a mild climate. Its trams, which date from 1901, climb the steepest streets.",
    "In 1987 the chemist Nora Haldane moved to Canada, where she wrote three novels.",
];
const PEOPLE: [&str; 2] = ["Martin Ashby", "Clara Whitfield"];
const PLACES: [&str; 2] = ["Lisbon", "Toronto"];
const THINGS: [&str; 2] = ["copper", "velvet"];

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

/// Of the same kind as `answer`, as far as its spelling and the question's words tell.
fn false_answer(question: &str, answer: &str) -> String {
    if let Some(at) = answer.rfind(|c: char| c.is_ascii_digit()) {
        let digit = char::from(b'0' + (answer.as_bytes()[at] - b'0' + 3) % 9 + 1);
        let changed = format!("{}{digit}{}", &answer[..at], &answer[at + 1..]);
        return changed.trim_matches(|c: char| !c.is_alphanumeric()).to_owned();
    }
    let asks = |words: &[&str]| words.iter().any(|word| answers::contains(question, word));
    let options = match answer.starts_with(char::is_uppercase) {
        _ if asks(&["how many"]) => ["eleven", "nine"],
        _ if asks(&["who", "whom", "whose"]) => PEOPLE,
        true => PLACES,
        false => THINGS,
    };
    options[usize::from(!answers::differ(options[0], answer))].to_owned()
}
