//! Each passage as the model reads it, which others it disagrees with, and what happens without it.

use lab::{Belief, Marked, verdict};
use leptos::prelude::*;

use super::{card, marks::marked};
use crate::{
    controls::track,
    figures::SUPPORTED,
    state::{AssessedCase, Lab},
};

pub fn passages(lab: Lab) -> AnyView {
    let list = move || {
        let shown = lab.shown.get()?;
        Some(shown.case.read().into_iter().map(|place| passage(lab, &shown, place)).collect_view())
    };
    let is_probing = Memo::new(move |_| {
        let (case, findings) = (lab.limited.get().0, lab.client.findings.read());
        let is_due = |place| case.without(place).query().is_ok_and(|query| findings.get(&query).is_none());
        lab.is_probing() && case.read().into_iter().any(is_due)
    });
    let toggle = move |_| {
        if is_probing.get() {
            return lab.probed.set(None);
        }
        lab.probed.set(lab.query.get().ok());
        lab.ask();
    };
    let body = view! {
        <ol id="passages">{list}</ol>
        <button disabled=move || lab.case.read().read().is_empty() on:click=toggle>
            {move || if is_probing.get() { "Stop leaving out" } else { "Leave each passage out" }}
        </button>
    };
    let explanation = "Beside each sentence: how strongly it would believe that it has an answer, had the text ended there. Of a long text, the parts that it read.";
    card("full reading-card", "Watch it read", "evidence", explanation, body.into_any())
}

fn passage(lab: Lab, AssessedCase { case, assessment, .. }: &AssessedCase, place: usize) -> AnyView {
    let query = case.without(place).query().ok();
    let without = query.and_then(|query| lab.client.findings.read().assessment(&query).cloned());
    let without = without.map(|without| verdict::effect_of_leaving_out(assessment, &without));
    let alone = assessment
        .passages
        .as_deref()
        .filter(|_| case.read().len() > 1)
        .and_then(|all| verdict::alone(all, place));
    let passage = Marked { text: &case.passages[place].text, place, assessment };
    let waiting =
        if assessment.sentences.is_some() || assessment.windows.is_some() { "… not read" } else { "…" };
    let row = |(range, so_far): (_, Option<Belief<'_>>)| {
        let belief = so_far.map_or_else(|| waiting.into_any(), belief);
        view! { <div class="sentence"><p>{marked(passage.pieces(range))}</p><div class="so-far">{belief}</div></div> }
    };
    view! {
        <li value=place + 1>
            {passage.rows().into_iter().map(row).collect_view()}
            {[alone, without].map(|note| note.map(|text| view! { <p class="quiet">{text}</p> }))}
        </li>
    }
    .into_any()
}

fn belief(Belief { answer, supported }: Belief<'_>) -> AnyView {
    let answer = answer.map_or("no answer".into(), |answer| format!("“{answer}”"));
    view! { {track(SUPPORTED, supported)}<span class="number">{format!("{supported:.2}")}</span><span>{answer}</span> }.into_any()
}
