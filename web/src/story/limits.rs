//! What the signals miss, on the recorded examples.

use leptos::prelude::*;
use shared::answers::ABSTENTION;

use super::Chapter;
use crate::{browser, controls::signals, state::Lab};

pub fn limits(lab: Lab) -> Chapter {
    let examples = lab.examples.get_value();
    let chosen = RwSignal::new(examples.len() - 1);
    let example = move || lab.examples.read_value()[chosen.get()].clone();
    let option = |(place, example): (usize, lab::Example)| {
        view! { <option value=place selected=place == chosen.get_untracked()>{example.title}</option> }
    };
    let recorded = move || {
        let example = example();
        let assessment = lab.recorded.read().assessment(&example.case().query().ok()?)?.clone();
        let answer = assessment.answer.as_deref().unwrap_or(ABSTENTION);
        Some(view! {
            <p><b>{example.question}</b></p>
            {example.ctxs.into_iter().map(|text| view! { <blockquote>{text}</blockquote> }).collect_view()}
            <p class="reading">{format!("Recorded answer: “{answer}”")}</p>
            {signals(&assessment)}
        })
    };
    let try_it = move |_| {
        lab.edit(example().case());
        browser::scroll_to("lab");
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
        controls: view! {
            <label class="field" for="limit-example">"Example"</label>
            <select id="limit-example" on:change:target=move |event| chosen.set(event.target().value().parse().unwrap_or(0))>
                {examples.into_iter().enumerate().map(option).collect_view()}
            </select>
        }
        .into_any(),
        figures: view! { {recorded}<div class="actions"><button on:click=try_it>"Open it in the lab"</button></div> }.into_any(),
    }
}
