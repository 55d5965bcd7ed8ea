//! What the model would say had the passages ended sooner.

use serde::{Deserialize, Serialize};

use crate::{Query, Reading, sentences};

/// The reading of a query that was cut after a sentence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct SoFar {
    /// It counts from 1.
    pub passage: usize,
    /// In Unicode code points of that passage's text.
    pub end: usize,
    /// The answer that the passages state up to there.
    pub answer: Option<String>,
    pub supported: f64,
}

impl SoFar {
    /// Each costs a question and an answer, so a long text is cut only after every few sentences.
    const MOST: usize = 16;

    /// `query` cut after its sentences, as far as a cut still `fits`.
    pub fn cuts(query: &Query, fits: impl Fn(&Query) -> bool) -> Vec<Query> {
        let cut = |&(place, end): &(usize, usize)| {
            let mut passages = query.passages[..=place].to_vec();
            passages[place].text.truncate(end);
            query.on(passages)
        };
        let mut ends = Vec::new();
        for (place, passage) in query.passages.iter().enumerate() {
            let spans = sentences::spans(&passage.text).into_iter();
            let worded = spans.filter(|span| passage.text[span.clone()].contains(char::is_alphanumeric));
            ends.extend(worded.map(|span| (place, passage.text[..span.end].trim_end().len())));
        }
        ends.truncate(ends.partition_point(|end| fits(&cut(end))));
        let groups = ends.chunks(ends.len().div_ceil(Self::MOST).max(1));
        groups.filter_map(<[_]>::last).map(cut).collect()
    }

    pub fn new(cut: &Query, reading: &Reading<'_>) -> Self {
        let (claim, end) = (reading.claim(), cut.passages.last().map_or(0, |last| last.text.chars().count()));
        Self {
            passage: cut.passages.len(),
            end,
            answer: claim.answer.map(str::to_owned),
            supported: claim.mass,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Passage;

    fn cuts(passages: &[&str], room: usize) -> Vec<String> {
        let query = Query {
            passages: passages.iter().map(|&text| Passage::untitled(text)).collect(),
            ..Query::default()
        };
        let joined = |cut: &Query| cut.passages.iter().map(|it| &*it.text).collect::<Vec<_>>().join("/");
        SoFar::cuts(&query, |cut| joined(cut).len() <= room).iter().map(joined).collect()
    }

    #[test]
    fn cuts_follow_whole_sentences_as_far_as_the_model_reads() {
        assert_eq!(
            cuts(&["Dr. É ran. So.", "", "A\n---\nB"], 99),
            ["Dr. É ran.", "Dr. É ran. So.", "Dr. É ran. So.//A", "Dr. É ran. So.//A\n---\nB"]
        );
        assert_eq!(cuts(&["One. Two. Three."], 10), ["One.", "One. Two."]);
        let long = "Go on. ".repeat(100);
        assert_eq!([cuts(&[&long], 999).len(), cuts(&[&long], 999)[14].len()], [15, 699]);
    }
}
