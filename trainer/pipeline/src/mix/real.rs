//! Edits of real questions: near misses, swapped answers and crowds of passages.

use std::collections::HashSet;

use rand::{
    RngExt,
    seq::{IndexedRandom, SliceRandom},
};
use records::sentences::content_words;
use shared::{Passage, answers};
use unicode_segmentation::UnicodeSegmentation;

use crate::facts::Example;
use crate::invention::Random;

const NEAR_MISS_SHARE: f64 = 0.45;
const SWAPPED_SHARE: f64 = 0.15;
const CROWDED_SHARE: f64 = 0.06;
/// Most of a set's own Noisy passages are far misses, which teach little.
const NOISY_SHARE: f64 = 0.4;

pub struct Pool {
    pub examples: Vec<Example>,
    passages: Vec<(Passage, HashSet<String>)>,
}

pub fn sentences(text: &str) -> Vec<&str> {
    text.unicode_sentences().map(str::trim).collect()
}

/// Answers can stand in for each other when they look alike and answer like questions.
fn likeness(question: &str, answer: &str) -> (Option<&'static str>, bool, bool, usize) {
    let asks =
        ["how many", "who", "when", "where"].into_iter().find(|word| answers::contains(question, word));
    let words = answer.split_whitespace().count().min(3);
    (asks, answer.contains(char::is_numeric), answer.starts_with(char::is_uppercase), words)
}

impl Pool {
    pub fn new(examples: Vec<Example>) -> Self {
        let passages = examples.iter().flat_map(|example| &example.ctxs);
        let passages = passages.map(|passage| (passage.clone(), content_words(&passage.text))).collect();
        Self { examples, passages }
    }

    /// The example, often with twins that differ from it only in what the passages say.
    pub fn variants(&self, example: &Example, random: &mut Random) -> Vec<Example> {
        let mut made = vec![example.clone()];
        if random.random_bool(CROWDED_SHARE) {
            made[0] = self.crowded(example, random);
        }
        if !example.is_gold() {
            made.retain(|_| random.random_bool(NOISY_SHARE));
            return made;
        }
        if random.random_bool(NEAR_MISS_SHARE) {
            made.extend(self.near_miss(example));
            drop_a_silent_sentence(&mut made[0], random);
        }
        if random.random_bool(SWAPPED_SHARE) {
            made.extend(self.swapped(example, random));
        }
        made
    }

    /// Each passage without its answering sentences, or else the nearest passage that lacks the answer.
    fn near_miss(&self, example: &Example) -> Option<Example> {
        let silenced = |passage: &Passage| {
            let mut kept = sentences(&passage.text);
            kept.retain(|sentence| !example.is_answered_by(sentence));
            let edited = Passage::new(&passage.title, kept.join(" "));
            if kept.is_empty() || example.is_answered_in(&edited) {
                self.nearest(example)
            } else {
                Some(edited)
            }
        };
        Some(example.with("near miss", example.ctxs.iter().map(silenced).collect::<Option<_>>()?))
    }

    fn nearest(&self, example: &Example) -> Option<Passage> {
        let asked = content_words(&example.question);
        let mut ranked: Vec<_> =
            self.passages.iter().filter(|(passage, _)| !example.ctxs.contains(passage)).collect();
        ranked.sort_by_cached_key(|(_, words)| std::cmp::Reverse(asked.intersection(words).count()));
        ranked
            .into_iter()
            .map(|(passage, _)| passage)
            .find(|passage| !example.is_answered_in(passage))
            .cloned()
    }

    fn swapped(&self, example: &Example, random: &mut Random) -> Option<Example> {
        let texts: Vec<String> = example.ctxs.iter().map(|passage| passage.text.clone()).collect();
        let truth = answers::alias_in(&texts, &example.answers)?;
        let wanted = likeness(&example.question, truth);
        let others = self.examples.sample(random, 400).map(|other| (&other.question, &other.answers[0]));
        let (_, lie) = others.into_iter().find(|(question, answer)| {
            likeness(question, answer) == wanted && answers::differ(answer, truth)
        })?;
        let swap = |passage: &Passage| {
            Passage::new(passage.title.replace(truth, lie), passage.text.replace(truth, lie))
        };
        let made = example.with("swapped", example.ctxs.iter().map(swap).collect());
        // The truth may remain under another alias, or have been only a part of a word.
        let clean = !made.is_gold() && made.ctxs.iter().any(|passage| answers::contains(&passage.text, lie));
        clean.then(|| Example { context_answer: Some(lie.clone()), ..made })
    }

    /// Among 3 to 8 passages. The added ones are one sentence each, which keeps it cheap.
    pub fn crowded(&self, example: &Example, random: &mut Random) -> Example {
        let mut ctxs = example.ctxs.clone();
        let added = random.random_range(3..=8usize).saturating_sub(ctxs.len());
        let others = (0..added).map(|_| Passage::untitled(self.sentence(random)));
        ctxs.extend(others.filter(|passage| !example.is_answered_in(passage)));
        ctxs.shuffle(random);
        Example { kind: "crowded", ctxs, ..example.clone() }
    }

    pub fn sentence(&self, random: &mut Random) -> String {
        let text = self.passages.choose(random).map_or("", |(passage, _)| &passage.text);
        sentences(text).choose(random).copied().unwrap_or_default().to_owned()
    }
}

/// Otherwise a near miss could be told from its twin by being shorter.
fn drop_a_silent_sentence(example: &mut Example, random: &mut Random) {
    let Some(at) = example.ctxs.iter().position(|passage| example.is_answered_by(&passage.text)) else {
        return;
    };
    let mut kept = sentences(&example.ctxs[at].text);
    // What comes before the answer may name its subject.
    let after =
        kept.iter().position(|sentence| example.is_answered_by(sentence)).map_or(kept.len(), |at| at + 1);
    if after < kept.len() {
        kept.remove(random.random_range(after..kept.len()));
        example.ctxs[at].text = kept.join(" ");
    }
}
