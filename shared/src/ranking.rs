//! Which parts of a long text are worth reading for a question.

use std::collections::BTreeSet;

use crate::{
    Passage,
    cutting::{self, Piece},
    words::stems,
};

/// BM25's k₁ and b.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;

/// These say what kind of answer is wanted, and not what about.
const ASKING: &str = "what which who whom whose when where why how many much is are was were be been do does did has have had can \
                      could should would will i we you my our it its this that these there of in on at to for from by with as and or";

#[derive(Clone, Debug)]
pub struct Ranked {
    /// Of the passage that it was cut from.
    pub place: usize,
    pub piece: Piece,
    /// That passage has at most twice the words of a piece, so it was cut only at its headings.
    pub is_of_short_passage: bool,
    pub score: f64,
    /// The share of the question's words that it has, where a word counts for more the rarer it is in the text.
    pub coverage: f64,
}

struct Counted {
    place: usize,
    piece: Piece,
    is_of_short_passage: bool,
    length: f64,
    /// Of each of the question's words.
    counts: Vec<u16>,
}

/// Every piece of up to `words` words, the best first by BM25.
pub fn rank(question: &str, passages: &[Passage], words: usize) -> Vec<Ranked> {
    let asking = stems(ASKING);
    let asked: BTreeSet<String> = stems(question).into_iter().filter(|stem| !asking.contains(stem)).collect();
    let asked: Vec<String> = asked.into_iter().collect();
    let mut pieces = Vec::new();
    for (place, passage) in passages.iter().enumerate() {
        let limit = cutting::sparing(passage, words);
        cutting::each_piece(passage, limit, |piece| {
            let (found, mut counts) = (
                [&piece.passage.title, &piece.passage.text].map(|text| stems(text)).concat(),
                vec![0u16; asked.len()],
            );
            for at in found.iter().filter_map(|stem| asked.binary_search(stem).ok()) {
                counts[at] = counts[at].saturating_add(1);
            }
            pieces.push(Counted {
                place,
                piece,
                is_of_short_passage: limit > words,
                length: found.len() as f64,
                counts,
            });
        });
    }

    let all = pieces.len() as f64;
    let rarity = |at: usize| {
        let having = pieces.iter().filter(|piece| piece.counts[at] > 0).count() as f64;
        ((all + 1.0) / (having + 0.5)).ln()
    };
    let rarities: Vec<f64> = (0..asked.len()).map(rarity).collect();
    let (whole, usual) =
        (rarities.iter().sum::<f64>(), (pieces.iter().map(|piece| piece.length).sum::<f64>() / all).max(1.0));
    let scored = |Counted { place, piece, is_of_short_passage, length, counts }| {
        let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length / usual);
        let held =
            counts.iter().map(|&count| f64::from(count)).zip(&rarities).filter(|&(count, _)| count > 0.0);
        let score: f64 = held.clone().map(|(count, rarity)| rarity * count / (count + damping)).sum();
        let coverage = held.fold(0.0, |sum, (_, rarity)| sum + rarity / whole);
        Ranked { place, piece, is_of_short_passage, score, coverage }
    };
    let mut ranked: Vec<Ranked> = pieces.into_iter().map(scored).collect();
    ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
    ranked
}
