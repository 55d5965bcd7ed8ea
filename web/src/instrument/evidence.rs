//! Belief, uncertainty and conflict.

use leptos::prelude::*;
use shared::{Opinion, dempster::Masses};
use worker::Evidence;

use super::card;
use crate::{
    figures::{
        Drawing, figure, mosaic, pair, quadrants,
        triangle::{self, FROM_MEMORY, WITH_PASSAGES},
    },
    state::Lab,
};

const TRAIL: usize = 12;

pub fn evidence(lab: Lab) -> AnyView {
    let none = Opinion::from_evidence([0.0; 4]);
    let latest = Memo::new(move |_| lab.evidence());
    let heads = move || latest.get().unwrap_or(Evidence { rag: none, param: none });
    let trail = Memo::new(move |earlier: Option<&Vec<Masses>>| {
        let earlier = earlier.map_or(&[][..], |all| &all[all.len().saturating_sub(TRAIL)..]);
        earlier.iter().copied().chain(latest.get().map(|it| Masses::from(&it.rag))).collect()
    });
    let map = |opinion: Opinion| quadrants::draw(opinion.belief, opinion.uncertainty);
    let contradiction = move || match &*lab.shown.read() {
        Some(shown) => mosaic::of_answers(shown.assessment.claims()),
        None => Drawing { shapes: Vec::new(), words: "There is no answer yet.".into() },
    };
    [
        card(
            "wide belief", "Belief", "quadrants", "Where is the answer: in memory, in the passages, in both or in neither? What it cannot place is uncertainty.",
            pair([
                figure("With the passages", quadrants::SIZE, move || map(heads().rag)),
                figure("From memory alone", quadrants::SIZE, move || map(heads().param)),
            ]),
        ),
        card(
            "narrow",
            "Uncertainty", "one-number", "A higher point or a wider curve means less sure. A trail follows your edits.",
            figure("Is an answer supported?", triangle::SIZE, move || {
                let Evidence { rag, param } = heads();
                triangle::of_opinions(&[(WITH_PASSAGES, rag), (FROM_MEMORY, param)], &trail.read())
            }),
        ),
        card(
            "full conflict", "Conflict", "dempster", "Surprise is when the passages help more, or less, than the question led it to expect. Contradiction \
             is when memory and the passages name different answers.",
            pair([
                figure("Surprise", mosaic::SIZE, move || {
                    mosaic::of_support((&heads().rag).into(), (&heads().param).into())
                }),
                figure("Contradiction", mosaic::SIZE, contradiction),
            ]),
        ),
    ]
    .into_any()
}
