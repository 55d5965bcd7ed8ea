//! What the signals miss, on the recorded examples.

use lab::{Case, Example};
use leptos::prelude::*;
use shared::{Assessment, answers::ABSTENTION};

use super::Chapter;
use crate::{
    browser,
    controls::{choice, signals},
    instrument::RESULT,
    state::Lab,
};

pub fn limits(lab: Lab) -> Chapter {
    let examples = lab.examples.get_value();
    let (count, chosen) = (examples.len(), RwSignal::new(examples.len() - 1));
    // After the examples comes the lab's own case.
    let titles: Vec<String> =
        examples.into_iter().map(|it| it.title).chain(["The lab’s case".into()]).collect();
    let assessed = move || {
        let Some(case) = lab.examples.read_value().get(chosen.get()).map(Example::case) else {
            return lab.shown.get().map(|shown| (shown.case, shown.assessment));
        };
        let assessment = lab.recorded.read().assessment(&case.query().ok()?)?.clone();
        Some((case, assessment))
    };
    let shown = move |(case, assessment): (Case, Assessment)| {
        let quoted = |place: usize| view! { <blockquote>{case.passages[place].text.clone()}</blockquote> };
        let answer = assessment.answer.as_deref().unwrap_or(ABSTENTION);
        view! {
            <p><b>{case.question.clone()}</b></p>
            {case.read().into_iter().map(quoted).collect_view()}
            <p class="reading">{format!("ERA says: “{answer}”")}</p>
            {signals(&assessment)}
        }
        .into_any()
    };
    let try_it = move |_| {
        assessed().into_iter().for_each(|(case, _)| lab.edit(case));
        browser::reveal(RESULT);
    };
    Chapter {
        id: "limits",
        title: "Limits",
        paragraphs: &[
            "κ does not detect lies. The memory head never sees the passages, so a fluent falsehood surprises it \
             no more than the truth. Contradiction, which is our addition, compares the answers themselves, but \
             only helps with facts that the model remembers.",
            "This model has 135 million parameters. It remembers little, reads short English passages, and gives \
             short answers. It is often wrong, and sometimes no signal warns of it.",
        ],
        adopt: Box::new(move |_| chosen.set(count)),
        controls: choice("Example", move || titles.clone(), chosen),
        figures: view! {
            {move || assessed().map(shown)}
            <div class="actions"><button on:click=try_it>"Open it in the lab"</button></div>
        }
        .into_any(),
    }
}
