//! The sentence that an answer was read from.

use std::{collections::HashSet, ops::Range};

use serde::{Deserialize, Serialize};

use crate::{Origin, Passage, answers, sentences, words};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Evidence {
    /// It counts from 1.
    pub passage: usize,
    /// In Unicode code points of that passage's text, as it was given.
    pub start: usize,
    pub end: usize,
    pub text: String,
    #[serde(flatten)]
    pub origin: Origin,
}

fn stems(text: &str) -> HashSet<String> {
    words::stems(text).into_iter().collect()
}

/// From the start of the first sentence that `found` touches to the end of the last.
fn around(found: &Range<usize>, sentences: &[Range<usize>]) -> Range<usize> {
    let at = |byte: usize| &sentences[sentences.partition_point(|sentence| sentence.end <= byte)];
    at(found.start).start..at(found.end - 1).end
}

impl Evidence {
    /// Of the sentences that hold `answer`, the one that shares most with the question, where a word counts for less the
    /// more of them have it. Any may hold a yes or a no. It is sought `within` some bytes of the passages at some places.
    /// `read` is the passages as the model saw them, so no part that was left out is chosen.
    pub fn find(
        question: &str,
        passages: &[Passage],
        within: &[(usize, Range<usize>)],
        read: &[String],
        answer: &str,
    ) -> Option<Self> {
        let read: Vec<String> = read.iter().map(|text| answers::normalise(text)).collect();
        let (mut candidates, is_yes_or_no) = (Vec::new(), answers::yes_or_no(answer).is_some());
        for (place, part) in within {
            let text = &passages[*place].text[part.clone()];
            let sentences = sentences::spans(text);
            let found = if is_yes_or_no { sentences.clone() } else { answers::find(text, answer) };
            let mut holding: Vec<_> =
                found.into_iter().map(|found| (around(&found, &sentences), found.end)).collect();
            holding.dedup_by(|next, last| next.0 == last.0);
            for (span, end) in holding {
                let opening = answers::normalise(&text[span.start..end]);
                if read.iter().any(|read| read.contains(&opening)) {
                    candidates.push((
                        *place,
                        stems(&text[span.clone()]),
                        part.start + span.start..part.start + span.end,
                    ));
                }
            }
        }
        let mut asked: Vec<String> = stems(question).into_iter().collect();
        asked.sort_unstable();
        let having = |stem: &String| candidates.iter().filter(|(_, stems, _)| stems.contains(stem)).count();
        let weights: Vec<f64> =
            asked.iter().map(|stem| stem.chars().count() as f64 / having(stem) as f64).collect();
        let score = |stems: &HashSet<String>| -> f64 {
            asked
                .iter()
                .zip(&weights)
                .filter(|(stem, _)| stems.contains(*stem))
                .map(|(_, weight)| weight)
                .sum()
        };
        let (place, _, span) = candidates.iter().rev().max_by(|a, b| score(&a.1).total_cmp(&score(&b.1)))?;

        let (passage, text) = (&passages[*place], passages[*place].text[span.clone()].trim());
        let through = passage.text[..span.end].trim_end();
        // A sentence may run over two pages, and the answer's is the one to turn to.
        let answer_at = answers::find(text, answer).first().map_or(0, |found| found.start);
        let (end, origin) =
            (through.chars().count(), passage.origin_at(through.len() - text.len() + answer_at));
        Some(Self {
            passage: place + 1,
            start: end - text.chars().count(),
            end,
            text: text.to_owned(),
            origin,
        })
    }
}
