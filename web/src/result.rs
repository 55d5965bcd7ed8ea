//! The answer, both heads' opinions and their conflict.

use leptos::prelude::*;
use shared::{Assessment, Opinion, Quadrant, answers::ABSTENTION, dempster::CONTRADICTION_WARNING};

use crate::client::{Client, Status};

#[component]
pub fn ResultCard(client: Client) -> impl IntoView {
    let json = move || match &*client.status.read() {
        Status::Assessed(assessment) => serde_json::to_string_pretty(assessment).ok(),
        _ => None,
    };
    view! {
        <section class="card" aria-label="Result">
            {move || status(client.status.get())}
            <details hidden=move || json().is_none()>
                <summary>"The Assessment as JSON"</summary>
                <pre id="assessment">{json}</pre>
            </details>
            {move || client.device.get().map(|device| view! { <p class="quiet">"Runs on: "<span id="device">{device}</span></p> })}
        </section>
    }
}

fn status(status: Status) -> AnyView {
    let working =
        |text: &'static str| view! { <p role="status">{text}</p><progress aria-label=text /> }.into_any();
    match status {
        Status::Idle => view! {
            <p>"Press Ask. Then take the answer out of the passage, and ask again."</p>
            <p class="quiet">"The first question downloads the model, which is about 85 MB."</p>
        }
        .into_any(),
        Status::Starting => working("Starting…"),
        Status::Answering => working("Reading…"),
        Status::Downloading { received, total } => view! {
            <p>{format!("Downloading the model: {} of {} MB", received / 1_000_000, total / 1_000_000)}</p>
            <progress aria-label="Download" max=total value=received />
        }
        .into_any(),
        Status::Failed(message) => {
            view! { <p role="alert">{format!("No answer, because {message}.")}</p> }.into_any()
        }
        Status::Assessed(assessment) => evidence(*assessment).into_any(),
    }
}

fn evidence(assessment: Assessment) -> impl IntoView {
    let source = source(&assessment);
    let Assessment { answer, rag, param, kappa, contradiction, left_out, .. } = assessment;
    let left_out =
        left_out.iter().map(|part| view! { <p class="quiet">{part.to_string()}</p> }).collect_view();
    view! {
        <p class="quiet" style="margin-bottom: 0">{if answer.is_some() { "The model answers" } else { "The model abstains" }}</p>
        <p id="verdict" role="status" class:abstained=answer.is_none()>{answer.clone().unwrap_or(ABSTENTION.into())}</p>
        <p id="source">{source}</p>
        {left_out}
        {opinion("With the passages", "Its belief about where the answer is, after reading.", rag)}
        {opinion("From memory alone", "The same, from the question only. It can but guess at the passages.", param)}
        <div class="conflict">
            <h2>"Conflict"</h2>
            <p class="quiet">"κ is surprise about whether the passages help. Contradiction is memory giving another answer than they do."</p>
            {mass("κ", "kappa".into(), kappa)}
            {mass("Contradiction", "kappa".into(), contradiction)}
        </div>
    }
}

fn source(assessment: &Assessment) -> String {
    match (&assessment.answer, &assessment.context_answer, &assessment.memory_answer) {
        (None, ..) => "It finds no answer that it trusts, in the passages or in its memory.".into(),
        (_, None, _) => "The passages do not say so: this comes from the model itself.".into(),
        (_, _, Some(memory)) if assessment.contradiction >= CONTRADICTION_WARNING => {
            format!("The passages say so, but its memory says “{memory}”.")
        }
        _ => "The passages say so.".into(),
    }
}

fn opinion(title: &'static str, explanation: &'static str, opinion: Opinion) -> impl IntoView {
    let belief = |quadrant: Quadrant| {
        let meaning = match quadrant {
            Quadrant::KG => "In memory and passages (KG)",
            Quadrant::KN => "In memory only (KN)",
            Quadrant::UG => "In the passages only (UG)",
            Quadrant::UN => "In neither (UN)",
        };
        mass(meaning, quadrant.to_string(), opinion.belief[quadrant.index()])
    };
    view! {
        <div class="opinion">
            <h2>{title}</h2>
            <p class="quiet">{explanation}</p>
            {Quadrant::ALL.map(belief)}
            {mass("Uncertainty", String::new(), opinion.uncertainty)}
        </div>
    }
}

/// A bar for a value between 0 and 1.
fn mass(name: &'static str, colour: String, value: f64) -> impl IntoView {
    view! {
        <div class="mass">
            <span>{name}</span>
            <div class="track" aria-hidden="true">
                <div class=format!("bar {colour}") style:width=format!("{:.1}%", 100.0 * value) />
            </div>
            <data value=value>{format!("{value:.2}")}</data>
        </div>
    }
}
