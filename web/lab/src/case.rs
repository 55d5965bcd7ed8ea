//! What the visitor has typed.

use shared::{Passage, Query, cutting::PAGE_BREAK};

pub const MAX_PASSAGES: usize = 8;
const MAX_QUESTION_CHARACTERS: usize = 500;
/// About 150 pages. A text field with more is too slow to type in.
const MAX_PASSAGE_CHARACTERS: usize = 500_000;
/// No address could hold much more.
const MAX_LINKED_CHARACTERS: usize = 20_000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Slot {
    pub text: String,
    pub off: bool,
}

impl Slot {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), off: false }
    }

    fn passage(&self) -> Passage {
        if !self.is_read() {
            return Passage::default();
        }
        let mut passage = Passage::untitled(self.text.trim());
        // A document's first pages may have no text.
        let blank_pages =
            self.text[..self.text.len() - self.text.trim_start().len()].matches(PAGE_BREAK).count();
        passage.origin.page = (blank_pages > 0).then_some(1 + blank_pages);
        passage
    }

    pub fn is_read(&self) -> bool {
        !self.off && !self.text.trim().is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Case {
    pub question: String,
    pub passages: Vec<Slot>,
}

impl Case {
    /// With the two fields that the form always has.
    pub fn new(question: &str, mut passages: Vec<Slot>) -> Self {
        passages.resize(passages.len().max(2), Slot::default());
        Self { question: question.into(), passages }
    }

    /// Why the text is too long to work with.
    pub fn excess(&self) -> Option<String> {
        self.excess_over(MAX_PASSAGE_CHARACTERS)
    }

    fn excess_over(&self, most: usize) -> Option<String> {
        let over = |name: String, text: &str, limit: usize, other: &str| {
            let length = text.chars().count();
            (length > limit).then(|| {
                format!("{name} has {length} characters, and the limit is {limit}. Shorten it{other}.")
            })
        };
        let passages = (1..).zip(&self.passages).filter(|(_, slot)| !slot.off);
        over("The question".into(), &self.question, MAX_QUESTION_CHARACTERS, "").or_else(|| {
            passages
                .filter_map(|(number, slot)| {
                    over(format!("Passage {number}"), &slot.text, most, ", or switch it off")
                })
                .next()
        })
    }

    /// A passage that is off goes as an empty one, so that the others keep their numbers.
    pub fn query(&self) -> Result<Query, String> {
        if self.question.trim().is_empty() {
            return Err("The question is empty. Type one first.".into());
        }
        self.excess().map_or(Ok(()), Err)?;
        let end = self.passages.iter().rposition(Slot::is_read).map_or(0, |last| last + 1);

        let passages = self.passages[..end].iter().map(Slot::passage).collect();
        Ok(Query::new(self.question.trim(), passages))
    }

    /// The places of the passages that the model reads.
    pub fn read(&self) -> Vec<usize> {
        (0..self.passages.len()).filter(|&at| self.passages[at].is_read()).collect()
    }

    pub fn without(&self, place: usize) -> Self {
        let mut case = self.clone();
        case.passages.iter_mut().skip(place).take(1).for_each(|slot| slot.off = true);
        case
    }

    pub fn removing(&self, place: usize) -> Self {
        let others = self.passages.iter().enumerate().filter(|&(at, _)| at != place);
        Self::new(&self.question, others.map(|(_, slot)| slot.clone()).collect())
    }

    /// Without the text of passages that are off and too long.
    pub fn for_a_link(mut self) -> Result<Self, String> {
        self.excess_over(MAX_LINKED_CHARACTERS)
            .map_or(Ok(()), |excess| Err(format!("This is too long for a link. {excess}")))?;
        let too_long =
            self.passages.iter_mut().filter(|slot| slot.text.chars().count() > MAX_LINKED_CHARACTERS);
        too_long.for_each(|slot| *slot = Slot::default());
        Ok(self)
    }

    /// With the passages that come after the first `most` switched off, and their places.
    pub fn first(&self, most: usize) -> (Self, Vec<usize>) {
        let later: Vec<usize> = self.read().into_iter().skip(most).collect();
        (later.iter().fold(self.clone(), |case, &place| case.without(place)), later)
    }

    /// Into the first empty field, or a new one. False when all are full.
    pub fn add(&mut self, text: &str) -> bool {
        match self.passages.iter().position(|slot| slot.text.trim().is_empty()) {
            Some(empty) => self.passages[empty] = Slot::new(text),
            None if self.passages.len() < MAX_PASSAGES => self.passages.push(Slot::new(text)),
            None => return false,
        }
        true
    }
}
