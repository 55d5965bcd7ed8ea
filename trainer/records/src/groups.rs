//! Which records must be on the same side of a split, and the order in which they are dealt.

use std::collections::HashMap;

use shared::{Passage, answers::normalise};
use support::files;
use unicode_normalization::{
    UnicodeNormalization,
    char::{canonical_combining_class, is_combining_mark},
};

use crate::{Record, matching, whole_text};

/// No recipe needs to show more, and a retriever's file may have a hundred.
const PASSAGES_SEARCHED: usize = 8;

/// The same for two ways of writing a question. A stored run's split depends on it, so it must never change.
pub fn question_hash(seed: u32, record: &Record) -> u64 {
    let bare = record
        .query
        .question
        .nfkd()
        .filter(|&c| canonical_combining_class(c) == 0)
        .flat_map(char::to_lowercase);
    let spaced: String =
        bare.map(|c| if c.is_alphanumeric() || is_combining_mark(c) { c } else { ' ' }).collect();
    let words: Vec<&str> =
        spaced.split_whitespace().filter(|word| !["a", "an", "the"].contains(word)).collect();
    files::seed_from(&(seed, words.join(" ")))
}

pub fn identity(record: &Record) -> String {
    normalise(&record.query.question)
}

/// Whether the question is about this passage: it holds the answer, or nothing else can tell.
fn is_about(record: &Record, passage: &Passage) -> bool {
    let is_given_alone = record.query.passages.len() == 1 && record.unanswerable;
    !record.retrieved && (is_given_alone || matching::polarity(record).is_some())
        || matching::may_answer(record, &whole_text(passage))
}

pub fn gold_passages(record: &Record) -> impl Iterator<Item = &Passage> {
    record.query.passages.iter().take(PASSAGES_SEARCHED).filter(|passage| is_about(record, passage))
}

/// For each record, a hash that it shares with those on its question or on one of its gold passages.
pub fn group_hashes(seed: u32, records: &[Record]) -> Vec<u64> {
    let hashes: Vec<u64> = records.iter().map(|record| question_hash(seed, record)).collect();
    let mut askers: HashMap<[&str; 2], Vec<(usize, &Passage)>> = HashMap::new();
    for (at, record) in records.iter().enumerate() {
        for passage in record.query.passages.iter().take(PASSAGES_SEARCHED) {
            askers.entry([passage.title.trim(), passage.text.trim()]).or_default().push((at, passage));
        }
    }
    let mut neighbours: HashMap<u64, Vec<u64>> = HashMap::new();
    for shared in askers.values().filter(|askers| askers.len() > 1) {
        let about = shared.iter().filter(|(at, passage)| is_about(&records[*at], passage));
        let about: Vec<u64> = about.map(|&(at, _)| hashes[at]).collect();
        for pair in about.windows(2).filter(|pair| pair[0] != pair[1]) {
            neighbours.entry(pair[0]).or_default().push(pair[1]);
            neighbours.entry(pair[1]).or_default().push(pair[0]);
        }
    }

    let (mut firsts, mut groups) = (neighbours.keys().copied().collect::<Vec<_>>(), HashMap::new());
    firsts.sort_unstable();
    for first in firsts {
        // Hashed again, or large groups would come early.
        let (group, mut reached) = (files::seed_from(&first), vec![first]);
        while let Some(question) = reached.pop() {
            if let Some(further) = neighbours.remove(&question) {
                groups.insert(question, group);
                reached.extend(further);
            }
        }
    }
    hashes.into_iter().map(|hash| groups.get(&hash).copied().unwrap_or(hash)).collect()
}
