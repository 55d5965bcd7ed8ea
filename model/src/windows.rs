//! The prompts that a query is read in: one if it is short, and otherwise one for each of the windows that best match its question.

use std::ops::Range;

use shared::{
    Query,
    cutting::word_count,
    decision::LIKELY,
    ranking::{Ranked, rank},
};

use crate::{AdapterCard, Error, Extras, PromptText, Prompter};

/// Short windows are read best, and later ones seldom hold the answer. These were chosen on research papers.
const WINDOW_WORDS: usize = 70;
const MOST_READ: usize = 4;
/// A window with less of the question's words than this is discounted in proportion.
const ENOUGH_COVERAGE: f64 = 0.4;
/// So many short passages at the front are read whatever their words, since a retriever chose them.
const VOUCHED_FOR: usize = 3;
/// Beyond so many words, in one passage and in several, the `rag` head loses sight of an answer.
const CLEAR_WORDS: [usize; 2] = [350, 150];

pub(crate) struct View {
    pub shown: PromptText,
    /// The places of its passages in the query, each with the bytes that it was made from.
    pub within: Vec<(usize, Range<usize>)>,
    /// The share of the head's belief in it that is discounted.
    pub doubt: f64,
}

pub(crate) struct Views {
    /// There is at least one, and the best match is the first.
    pub all: Vec<View>,
    /// How many windows there are to choose from, unless the query is read whole.
    pub windows: Option<usize>,
    /// For a model that reads one prompt: the whole query if it fits, and otherwise the best match.
    pub single: PromptText,
}

impl View {
    pub fn of(shown: PromptText) -> Self {
        Self { shown, within: Vec::new(), doubt: 0.0 }
    }
}

fn is_crowded(shown: &PromptText) -> bool {
    shown.passages.iter().map(|text| word_count(text)).sum::<usize>()
        > CLEAR_WORDS[usize::from(shown.passages.len() > 1)]
}

/// The windows to read, each with its doubt.
fn chosen(ranked: Vec<Ranked>) -> Vec<(Ranked, f64)> {
    let is_vouched = |one: &Ranked| one.place < VOUCHED_FOR && one.is_of_short_passage;
    let (vouched, others): (Vec<_>, Vec<_>) = ranked.into_iter().partition(is_vouched);

    let mut chosen: Vec<_> = vouched.into_iter().take(MOST_READ).map(|one| (one, 0.0)).collect();
    for one in others.into_iter().take(MOST_READ) {
        // A text that never speaks of the question's subject still has a best window, and each one read is another chance to err.
        let doubt = 1.0 - (one.coverage / ENOUGH_COVERAGE).min(1.0);
        if chosen.is_empty() || doubt < LIKELY {
            chosen.push((one, doubt));
        }
    }
    chosen.sort_by(|a, b| b.0.score.total_cmp(&a.0.score));
    chosen
}

impl Views {
    pub fn new(
        prompter: &Prompter,
        card: &AdapterCard,
        query: &Query,
        extras: Extras,
    ) -> Result<Self, Error> {
        let most_passages = extras.most_passages.unwrap_or(usize::MAX);
        let shown = prompter.fit_first(query, most_passages)?;
        let worded = query.passages.iter().enumerate().filter(|(_, passage)| passage.has_words());
        let end = worded.map(|(place, _)| place).nth(most_passages).unwrap_or(query.passages.len());
        let (passages, overflows) =
            (&query.passages[..end], shown.left_out.iter().any(|part| part.passage <= end));
        let in_windows =
            if overflows { !extras.trims } else { !card.decoding.is_plain() && is_crowded(&shown) };
        let ranked = if in_windows { rank(&query.question, passages, WINDOW_WORDS) } else { Vec::new() };
        if ranked.is_empty() {
            let within = (0..)
                .zip(passages)
                .map(|(place, passage)| (place, 0..prompter.within_reach(&passage.text).len()));
            let whole = View { shown: shown.clone(), within: within.collect(), doubt: 0.0 };
            return Ok(Self { all: vec![whole], windows: None, single: shown });
        }

        let view = |(Ranked { place, piece, .. }, doubt)| {
            let mut window = prompter.fit(&query.on(vec![piece.passage]))?;
            window.left_out.iter_mut().for_each(|part| part.passage = place + 1);
            window.left_out.extend(shown.left_out.iter().filter(|part| part.passage > end).cloned());
            Ok(View { shown: window, within: vec![(place, piece.span)], doubt })
        };
        let (windows, all) =
            (Some(ranked.len()), chosen(ranked).into_iter().map(view).collect::<Result<Vec<_>, Error>>()?);
        Ok(Self { single: if overflows { all[0].shown.clone() } else { shown }, all, windows })
    }
}
