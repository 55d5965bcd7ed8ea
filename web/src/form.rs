//! The question and its passages.

use leptos::{ev::SubmitEvent, prelude::*};
use shared::{Passage, Query};

use crate::client::{Client, Status};

const MAX_PASSAGES: usize = 8;

#[component]
pub fn QuestionForm(client: Client) -> impl IntoView {
    let question = RwSignal::new("Who founded the town of Harrowmere?".to_owned());
    let example = "Harrowmere began as a ferry crossing. The town was founded by Edda Quillon in 1742.";
    let passages = RwSignal::new(vec![example.to_owned(), String::new()]);
    let count = Memo::new(move |_| passages.read().len());

    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        if question.read().trim().is_empty() {
            return client.status.set(Status::Failed("the question is empty. Type one first".into()));
        }
        let passages = passages.get().into_iter().map(Passage::untitled).collect();
        client.ask(Query { id: "1".into(), question: question.get(), passages });
    };
    let passage_field = move |index: usize| {
        let id = format!("passage-{}", index + 1);
        view! {
            <label for=id.clone()>{format!("Passage {}", index + 1)}</label>
            <textarea
                id=id
                rows="3"
                prop:value=move || passages.read()[index].clone()
                on:input:target=move |event| passages.write()[index] = event.target().value()
            />
        }
    };
    let is_full = move || count.get() >= MAX_PASSAGES;

    view! {
        <form class="card" on:submit=submit>
            <label for="question">"Question"</label>
            <input id="question" type="text" bind:value=question />
            <For each=move || 0..count.get() key=|index| *index children=passage_field />
            <div class="actions">
                <button type="submit" disabled=move || client.is_busy()>"Ask"</button>
                <button type="button" disabled=is_full on:click=move |_| passages.write().push(String::new())>
                    "Add a passage"
                </button>
                <Show when=move || client.is_busy()>
                    <button type="button" on:click=move |_| client.stop(Status::Idle)>"Cancel"</button>
                </Show>
            </div>
        </form>
    }
}
