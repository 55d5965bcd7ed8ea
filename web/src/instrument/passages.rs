//! Each passage: the answer in it, which others it disagrees with, and what happens without it.

use lab::verdict;
use leptos::prelude::*;
use shared::answers;

use super::card;
use crate::state::{AssessedCase, Lab};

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
            {move || if is_probing.get() { "Stop leaving out" } else { "Leave each one out" }}
        </button>
    };
    card(
        "narrow",
        "Which passage mattered",
        "The answer is marked where a passage holds it.",
        body.into_any(),
    )
}

fn passage(lab: Lab, AssessedCase { case, assessment, .. }: &AssessedCase, place: usize) -> AnyView {
    let query = case.without(place).query().ok();
    let without = query.and_then(|query| lab.client.findings.read().assessment(&query).cloned());
    let without = without.map(|without| verdict::effect_of_leaving_out(assessment, &without));
    let alone = assessment.passages.as_deref().and_then(|all| verdict::alone(all, place));
    view! {
        <li value=place + 1>
            <p class="excerpt">{marked(&case.passages[place].text, assessment.context_answer.as_deref())}</p>
            {[alone, without].map(|note| note.map(|text| view! { <p class="quiet">{text}</p> }))}
        </li>
    }
    .into_any()
}

/// The words around the answer, or the first ones.
fn marked(text: &str, answer: Option<&str>) -> AnyView {
    const AROUND: usize = 70;
    let found = answer.and_then(|answer| answers::find(text, answer).into_iter().next()).unwrap_or(0..0);
    let start = text.floor_char_boundary(found.start.saturating_sub(AROUND));
    let end = text.ceil_char_boundary(found.end + AROUND);
    let dots = |cut: bool| if cut { "…" } else { "" };
    view! {
        {format!("{}{}", dots(start > 0), &text[start..found.start])}
        {(!found.is_empty()).then(|| view! { <mark>{text[found.clone()].to_owned()}</mark> })}
        {format!("{}{}", &text[found.end..end], dots(end < text.len()))}
    }
    .into_any()
}
