//! The curated examples, and the presenter's keys for them.

use leptos::{ev, prelude::*};

use crate::state::Lab;

pub fn examples(lab: Lab, presenting: RwSignal<bool>) -> AnyView {
    let all = lab.examples.get_value();
    let count = all.len();
    let chosen =
        Memo::new(move |_| lab.examples.read_value().iter().position(|it| it.case() == *lab.case.read()));
    // The arrow keys go on from the last example, however it has been edited since.
    let last = Memo::new(move |last| chosen.get().or(last.copied()).unwrap_or(0));
    let show = move |place: usize| lab.edit(lab.examples.read_value()[place].case());
    Effect::new(move |_| last.get());
    window_event_listener(ev::keydown, move |event| {
        let typing = document().active_element().is_some_and(|it| it.matches("input, textarea") == Ok(true));
        match event.key().as_str() {
            _ if !presenting.get_untracked() => {}
            "Escape" => presenting.set(false),
            _ if typing || event.alt_key() || event.meta_key() => {}
            "ArrowRight" => show((last.get_untracked() + 1) % count),
            "ArrowLeft" => show((last.get_untracked() + count - 1) % count),
            _ => {}
        }
    });
    let button = |(place, example): (usize, lab::Example)| {
        let pressed = move || (chosen.get() == Some(place)).to_string();
        view! { <button aria-pressed=pressed on:click=move |_| show(place)>{example.title}</button> }
    };
    let note = move || match chosen.get() {
        Some(place) => lab.examples.read_value()[place].note.clone(),
        None => "Your own text.".into(),
    };
    view! {
        <div class="examples" role="group" aria-label="Examples">
            {all.into_iter().enumerate().map(button).collect_view()}
        </div>
        <p class="quiet note">{note}<span class="keys">" ← → change the example, and Esc stops presenting."</span></p>
    }
    .into_any()
}
