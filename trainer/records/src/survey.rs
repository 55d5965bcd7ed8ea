//! What a question file holds, gathered in little memory as its records stream past.

use support::files;

use crate::{
    Histogram, Record, groups::identity, matching::Matching, names::Role, reader::Summary, whole_text,
};

/// Searching passages is slow, so it is done for so many questions.
const SEARCHED: usize = 5000;

/// Questions' hashes, in parts, so that growing never copies them all.
struct Hashes(Vec<Vec<u64>>);

impl Default for Hashes {
    fn default() -> Self {
        Self(vec![Vec::new(); 256])
    }
}

impl Hashes {
    fn add(&mut self, hash: u64) {
        let part = &mut self.0[hash as usize % 256];
        if part.len() == part.capacity() {
            part.reserve_exact(16 + part.len() / 8);
        }
        part.push(hash);
    }

    /// Sorts them, and counts the different ones.
    fn distinct(&mut self) -> usize {
        let tidy = |part: &mut Vec<u64>| {
            part.sort_unstable();
            part.dedup();
            part.len()
        };
        self.0.iter_mut().map(tidy).sum()
    }

    fn shared_with(&self, other: &Self) -> usize {
        let shared = |(mine, theirs): (&Vec<u64>, &Vec<u64>)| {
            mine.iter().filter(|hash| theirs.binary_search(hash).is_ok()).count()
        };
        self.0.iter().zip(&other.0).map(shared).sum()
    }
}

#[derive(Default)]
pub struct Survey {
    first: Option<Record>,
    hashes: Hashes,
    question_words: Histogram,
    answer_words: Histogram,
    passage_words: Histogram,
    passage_counts: Histogram,
    unanswerable: usize,
    without_answers: usize,
    undecided: usize,
    searched: usize,
    gold: usize,
    first_not_gold: Option<Record>,
}

pub fn words(text: &str) -> usize {
    text.split_whitespace().count()
}

impl Survey {
    /// The model will see the first `top` passages.
    pub fn add(&mut self, record: Record, matching: Matching, top: usize) {
        let passages = &record.query.passages;
        self.hashes.add(files::seed_from(&identity(&record)));
        self.question_words.extend([words(&record.query.question)]);
        self.answer_words.extend(record.answers.iter().map(|alias| words(alias)).min());
        self.passage_words.extend(passages.iter().map(|passage| words(&passage.text)));
        self.passage_counts.extend([passages.len()]);
        self.unanswerable += usize::from(record.unanswerable);
        self.without_answers += usize::from(record.lacks_answers());
        if self.searched < SEARCHED && !passages.is_empty() && !record.lacks_answers() {
            let texts: Vec<String> = passages.iter().take(top).map(whole_text).collect();
            let is_undecided = matching.is_undecided(&record, &texts);
            self.undecided += usize::from(is_undecided);
            self.searched += 1;
            let is_gold = matching.gold_answer(&record, &texts).is_some();
            self.gold += usize::from(is_gold);
            if !is_gold && !is_undecided && !record.unanswerable {
                self.first_not_gold.get_or_insert_with(|| record.clone());
            }
        }
        self.first.get_or_insert(record);
    }

    /// How many questions the two have in common. Each must have given its `facts`.
    pub fn shared_with(&self, other: &Self) -> usize {
        self.hashes.shared_with(&other.hashes)
    }

    /// Each after its name.
    pub fn facts(&mut self, summary: &Summary, top: usize) -> Vec<(&'static str, String)> {
        let mut rows = vec![("read as", summary.format.clone()), ("records", summary.records.to_string())];
        for role in Role::ALL {
            let origins = summary.origins.iter().filter(|((of, _), _)| *of == role).take(10);
            let origins: Vec<String> = origins
                .map(|((_, name), &count)| {
                    if count == summary.records {
                        format!("{name:?}")
                    } else {
                        format!("{name:?} in {count}")
                    }
                })
                .collect();
            rows.push((
                role.word(),
                if origins.is_empty() { "no field".into() } else { format!("from {}", origins.join(", ")) },
            ));
        }
        if !summary.unused.is_empty() {
            rows.push(("other fields", format!("{:?}", summary.unused)));
        }
        let counts = [
            ("skipped", summary.skipped),
            ("unanswerable", self.unanswerable),
            ("need a judge", self.undecided),
        ];
        rows.extend(
            counts.into_iter().filter(|&(_, count)| count > 0).map(|(name, count)| (name, count.to_string())),
        );
        if self.without_answers > 0 {
            let remedy =
                "To train or test on them, give each an answer, or set its field \"unanswerable\" to true";
            rows.push(("without an answer", format!("{}. {remedy}", self.without_answers)));
        }
        rows.extend([
            ("duplicate questions", (summary.records - self.hashes.distinct()).to_string()),
            ("words in a question", self.question_words.to_string()),
            ("words in an answer", self.answer_words.to_string()),
            ("words in a passage", self.passage_words.to_string()),
            ("passages a question", self.passage_counts.to_string()),
        ]);
        if self.searched > 0 {
            let Self { gold, searched, .. } = &*self;
            let which = if *searched == SEARCHED { "the first " } else { "" };
            rows.push((
                "gold",
                format!("{gold} of {which}{searched} have their answer in the top {top} passages"),
            ));
        }
        rows.extend(self.first_not_gold.iter().map(|Record { query, answers, .. }| {
            ("first that has not", format!("{:.100}", format!("{:?}, {answers:?}", query.question)))
        }));
        if let Some(Record { query, answers, .. }) = &self.first {
            rows.extend([
                ("first question", format!("{:?}", format!("{:.100}", query.question))),
                ("its answers", format!("{:.100}", format!("{answers:?}"))),
            ]);
            rows.extend(query.passages.first().map(|one| {
                ("its first passage", format!("{:?}", format!("{:.100}", whole_text(one).trim())))
            }));
        }
        rows
    }
}
