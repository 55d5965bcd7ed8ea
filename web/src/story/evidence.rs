//! The chapters on one head's opinion.

use leptos::prelude::*;
use shared::{Opinion, Quadrant, decision::is_supported, softmax};

use super::{Chapter, evidence_of, reading, rounded, score_of};
use crate::{
    controls::{checkbox, slider},
    figures::{
        figure, pair, percent, quadrants,
        triangle::{self, WITH_PASSAGES},
    },
};

pub fn one_number() -> Chapter {
    let (in_favour, against) = (RwSignal::new(0.0), RwSignal::new(0.0));
    let opinion = move || Opinion::from_evidence([0.0, 0.0, in_favour.get(), against.get()]);
    let says = move || {
        let chance = opinion().expected(Quadrant::is_gold);
        format!("One number says {}. The uncertainty is {:.2}.", percent(chance), opinion().uncertainty)
    };
    Chapter {
        id: "one-number",
        title: "Why one confidence number fails",
        paragraphs: &[
            "Asked whether its passages hold the answer, a model says “50%”. It may have found nothing that it \
             understands. Or it may have found strong signs both ways. The first calls for a new search, and \
             the second for a closer look, yet the number is the same.",
            "Raise both sliders to 20. The number comes back to 50%, but the point has fallen from the top of \
             the triangle, and the curve of plausible chances has narrowed. ERA keeps that second dimension.",
        ],
        adopt: Box::new(move |it| {
            let [kg, kn, ug, un] = evidence_of(&it.rag);
            in_favour.set(kg + ug);
            against.set(kn + un);
        }),
        controls: [
            slider("Evidence for", [0.0, 40.0, 1.0], in_favour),
            slider("Evidence against", [0.0, 40.0, 1.0], against),
            reading(says),
        ]
        .into_any(),
        figures: figure("Chance and uncertainty", triangle::SIZE, move || {
            triangle::of_opinions(&[(WITH_PASSAGES, opinion())], &[])
        }),
    }
}

pub fn four_quadrants() -> Chapter {
    let (known, gold) = (RwSignal::new(false), RwSignal::new(true));
    let quadrant = move || Quadrant::new(known.get(), gold.get());
    let says = move || {
        let duty = match quadrant() {
            Quadrant::KG => "Answer.",
            Quadrant::KN => "Ignore the passages, and answer from memory.",
            Quadrant::UG => "Answer from the passages.",
            Quadrant::UN => "Say “I don’t know”: any answer would be made up.",
        };
        format!("{}: the answer is {}. {duty}", quadrant(), quadrants::meaning(quadrant()))
    };
    Chapter {
        id: "quadrants",
        title: "The four quadrants",
        paragraphs: &[
            "An answer can come from two places. A fact is Known (K) if the model gives it ten times out of ten \
             with no passage, and otherwise Unknown (U). Passages are Gold (G) if they hold the answer, and \
             otherwise Noisy (N).",
            "Three of the four cases justify an answer. An ordinary model answers in the fourth too, just as \
             fluently. ERA sorts its training questions this way, and teaches the model what to do in each.",
        ],
        adopt: Box::new(move |it| {
            known.set(it.memory_trust >= shared::decision::LIKELY);
            gold.set(is_supported(&it.rag));
        }),
        controls: [
            checkbox("The model remembers the fact", known),
            checkbox("The passages hold the answer", gold),
            reading(says),
        ]
        .into_any(),
        figures: figure("The true quadrant", quadrants::SIZE, move || {
            quadrants::draw(Quadrant::ALL.map(|it| f64::from(it == quadrant())), 0.0)
        }),
    }
}

pub fn dirichlet() -> Chapter {
    let (scores, shift) = ([3.0, 0.0, 1.0, 0.0].map(RwSignal::new), RwSignal::new(0.0));
    let logits = move || scores.map(|score| score.get() + shift.get());
    let names = ["In both (KG)", "In memory (KN)", "In the passages (UG)", "In neither (UN)"];
    let sliders = names.into_iter().zip(scores).map(|(name, score)| slider(name, [-5.0, 20.0, 0.5], score));
    let says = move || {
        let opinion =
            Opinion::from_evidence(evidence_of(&Opinion::from_logits(logits())).map(|it| rounded(it, 1)));
        let alpha = opinion.alpha.map(|alpha| format!("{alpha:.1}")).join(", ");
        format!("α = ({alpha}), so u = 4 / {:.1} = {:.2}.", opinion.strength(), opinion.uncertainty)
    };
    Chapter {
        id: "evidence",
        title: "Evidence, not probability",
        paragraphs: &[
            "A head is one linear layer that gives each quadrant a score z. Softmax would keep only the \
             differences between the scores, so it must always hand out all of its belief.",
            "ERA reads each score as an amount of evidence, e = softplus(z). The numbers α = e + 1 define a \
             Dirichlet distribution. With S as their sum, each belief is e / S, and 4 / S is left as uncertainty.",
            "Lower all the scores together. Softmax does not move, while the evidence drains away.",
        ],
        adopt: Box::new(move |it| {
            shift.set(0.0);
            scores
                .iter()
                .zip(evidence_of(&it.rag))
                .for_each(|(score, evidence)| score.set(score_of(evidence)));
        }),
        controls: sliders
            .chain([slider("Add to all four", [-10.0, 10.0, 0.5], shift), reading(says)])
            .collect::<Vec<_>>()
            .into_any(),
        figures: pair([
            figure("Dirichlet", quadrants::SIZE, move || {
                let opinion = Opinion::from_logits(logits());
                quadrants::draw(opinion.belief, opinion.uncertainty)
            }),
            figure("Softmax", quadrants::SIZE, move || quadrants::draw(softmax(logits()), 0.0)),
        ]),
    }
}
