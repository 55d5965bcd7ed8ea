//! The answer and its reason, beside the untrained backbone's.

use leptos::prelude::*;
use shared::answers::{ABSTENTION, is_abstention};

use crate::{
    client::Status,
    controls::signals,
    state::{AssessedCase, Lab},
};

pub fn verdict(lab: Lab) -> AnyView {
    let is_working = Memo::new(move |_| {
        lab.next_task().is_some()
            && matches!(*lab.client.status.read(), Status::Ready { .. } | Status::Loading { .. })
    });
    let origin = move || match (lab.current.read().as_ref(), &*lab.client.status.read()) {
        (Some(AssessedCase { recorded: true, .. }), _) => "Recorded from this model",
        (Some(_), _) => "Computed on your device",
        (None, _) if !is_working.get() => "Not for the text above: press Ask",
        (None, Status::Ready { .. }) if lab.client.evidence.read().is_some() => {
            "The evidence is in. Answering…"
        }
        (None, Status::Ready { .. }) => "Reading…",
        (None, _) => "Waiting for the model…",
    };
    let answers = move || {
        let AssessedCase { case, unread, assessment, .. } = lab.shown.get()?;
        let backbone = match assessment.backbone_answer.as_deref() {
            Some("") => "(nothing)",
            Some(text) => text,
            None => "…",
        };
        let answer = assessment.answer.as_deref().unwrap_or(ABSTENTION);
        let cut = (assessment.cut && assessment.answer.is_some())
            .then(|| "The answer was cut at its length limit.".into());
        let unread = unread.iter().map(|place| {
            format!(
                "Passage {} was left out, since the error rate was measured with fewer passages.",
                place + 1
            )
        });
        let notes = cut.into_iter().chain(assessment.left_out.iter().map(ToString::to_string)).chain(unread);
        let left_out = notes.map(|note| view! { <p class="quiet">{note}</p> });
        Some(view! {
            <p class="asked">{case.question.clone()}</p>
            <div id="verdict">
                <p class="quiet">"ERA says"</p>
                <p class="answer" class:abstained=is_abstention(answer)>{answer.to_owned()}</p>
                <p>{shared::verdict::sentence(&assessment, !case.read().is_empty())}</p>
                {left_out.collect_view()}
            </div>
            <div id="backbone">
                <p class="quiet">"Untrained, it says"</p>
                <p class="answer" class:abstained=is_abstention(backbone)>{backbone.to_owned()}</p>
                <p class="quiet">"The adapter is off."</p>
            </div>
            {signals(&assessment)}
        })
    };
    view! {
        <section class="card verdict" aria-label="Verdict">
            <p id="origin" class="badge" class:working=is_working>{origin}</p>
            <div class="answers" role="status">{answers}</div>
        </section>
    }
    .into_any()
}
