//! The answer, its reason and its warnings, beside the untrained model's.

use lab::verdict::{self, Side};
use leptos::prelude::*;
use shared::answers::{ABSTENTION, is_abstention};

use super::model;
use crate::{
    client::Status,
    controls::signals,
    figures::percent,
    server,
    state::{AssessedCase, Lab},
};

/// The card's id.
pub const RESULT: &str = "result";

pub fn verdict(lab: Lab) -> AnyView {
    let is_working = Memo::new(move |_| {
        lab.next_task().is_some()
            && matches!(*lab.client.status.read(), Status::Ready(_) | Status::Loading { .. })
    });
    let origin = move || match (lab.current.read().as_ref(), &*lab.client.status.read()) {
        (Some(AssessedCase { recorded: true, .. }), _) => "Recorded earlier. Ask runs it live",
        (Some(_), _) if server::is_used() => "Computed on the server",
        (Some(_), _) => "Computed on your device",
        (None, _) if !is_working.get() => "Not for your text yet: press Ask",
        (None, Status::Ready(_)) if lab.client.evidence.read().is_some() => "The evidence is in. Answering…",
        (None, Status::Ready(_)) => "Reading…",
        (None, _) => "Waiting for the model…",
    };
    view! {
        <section id=RESULT class="card verdict" aria-label="Verdict" tabindex="-1">
            <div class="answers" role="status">{move || lab.shown.get().map(answers)}</div>
            <div class="progress">
                <p id="origin" class="badge" class:working=is_working>{origin}</p>
                {model::progress(lab)}
            </div>
        </section>
    }
    .into_any()
}

fn answers(AssessedCase { case, unread, assessment, .. }: AssessedCase) -> AnyView {
    let (answer, has_passages) =
        (assessment.answer.as_deref().unwrap_or(ABSTENTION), !case.read().is_empty());
    let backbone = match assessment.backbone_answer.as_deref() {
        Some("") => "(nothing)",
        Some(text) => text,
        None => "…",
    };
    // Rounding must not make a certainty.
    let sure = verdict::confidence(&assessment, has_passages)
        .map(|(share, of)| view! { <p class="sure"><b>{percent(share.min(0.99))}</b> " " {of}</p> });
    let cut = (assessment.cut && assessment.answer.is_some())
        .then(|| "The answer was cut at its length limit.".into());
    let unread = unread.iter().map(|place| {
        format!("Passage {} was left out, since the error rate was measured with fewer passages.", place + 1)
    });
    let notes = cut
        .into_iter()
        .chain(assessment.windows.as_ref().map(ToString::to_string))
        .chain(assessment.left_out.iter().map(ToString::to_string))
        .chain(unread);
    view! {
        <p class="asked">{case.question.clone()}</p>
        {verdict::conflicts(&assessment).into_iter().map(warning).collect_view()}
        <div id="verdict">
            <p class="who">"ERA says"</p>
            <p class="answer" class:abstained=is_abstention(answer)>{answer.to_owned()}</p>
            <p>{shared::verdict::sentence(&assessment, has_passages)}</p>
            {sure}
            {notes.map(|note| view! { <p class="quiet">{note}</p> }).collect_view()}
        </div>
        <div id="backbone">
            <p class="who">"Without ERA, the model says"</p>
            <p class="answer" class:abstained=is_abstention(backbone)>{backbone.to_owned()}</p>
        </div>
        {signals(&assessment)}
    }
    .into_any()
}

fn warning(sides: [Side; 2]) -> AnyView {
    let side = |(source, answer): Side| view! { <p>{source} " says " <b>{answer}</b></p> };
    view! { <div class="warning"><p><a href="#limits">"⚠ Conflict"</a></p>{sides.map(side)}</div> }.into_any()
}
