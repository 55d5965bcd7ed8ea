//! The Assessment as JSON.

use leptos::prelude::*;

use crate::{browser, state::Lab};

pub fn json(lab: Lab) -> AnyView {
    let json = Memo::new(move |_| serde_json::to_string_pretty(&lab.current.get()?.assessment).ok());
    let save =
        move |_| drop(json.get().inspect(|json| browser::save("assessment.json", "application/json", json)));
    view! {
        <section class="card json" aria-label="The Assessment">
            <button disabled=move || json.read().is_none() on:click=save>"Save as JSON"</button>
            <details>
                <summary>"The Assessment as JSON"</summary>
                <pre id="assessment" tabindex="0">{move || json.get()}</pre>
            </details>
        </section>
    }
    .into_any()
}
