//! The curated examples.

use leptos::prelude::*;

use crate::state::Lab;

pub fn examples(lab: Lab) -> AnyView {
    let chosen = Memo::new(move |_| lab.example());
    let button = |(place, example): (usize, lab::Example)| {
        let pressed = move || (chosen.get() == Some(place)).to_string();
        view! { <button aria-pressed=pressed on:click=move |_| lab.show_example(place)>{example.title}</button> }
    };
    let note = move || match chosen.get() {
        Some(place) => lab.examples.read_value()[place].note.clone(),
        None => "Your own text.".into(),
    };
    view! {
        <div class="examples" role="group" aria-label="Examples">
            {lab.examples.get_value().into_iter().enumerate().map(button).collect_view()}
        </div>
        <p class="note">{note}</p>
    }
    .into_any()
}
