//! The page: a lab for the visitor's own text, and the story of the method.

mod address;
mod browser;
mod client;
mod controls;
mod documents;
mod figures;
mod findings;
mod instrument;
mod keys;
mod offline;
mod server;
mod state;
mod story;

use leptos::prelude::*;

use crate::state::Lab;

fn main() {
    console_error_panic_hook::set_once();
    mount_to_body(page);
}

fn page() -> impl IntoView {
    let (lab, presenting) = (Lab::new(), RwSignal::new(false));
    address::follow(lab.state, move |arrived| {
        arrived.map_or_else(|problem| lab.notice.set(Some(problem)), |link| lab.open(link))
    });
    keys::listen(lab, presenting);
    if server::is_used() || !browser::is_small_or_metered() {
        lab.client.load();
    }
    Effect::new(move || {
        document()
            .document_element()
            .map(|root| root.toggle_attribute_with_force("data-presenting", presenting.get()));
    });
    view! {
        <header>
            <div>
                <h1>"ERA: answer, or say “I\u{a0}don’t\u{a0}know”"</h1>
                <p>
                    "Language models make things up when their sources have no answer. ERA trains one to notice, and to say so. "
                    {if server::is_used() { "Try your own text: it goes to the server that gave you this page." } else { "Try your own text: it stays on your device." }}
                </p>
            </div>
            <nav aria-label="Page">
                <span class="keys quiet">"← → change the example"</span>
                <a href="#story">"How it works"</a>
                {instrument::share(lab)}
                <button aria-pressed=move || presenting.get().to_string() on:click=move |_| presenting.update(|on| *on = !*on)>
                    "Present"
                </button>
                <button on:click=move |_| lab.reset()>"Reset"</button>
            </nav>
        </header>
        <main>{instrument::instrument(lab)}{story::story(lab)}</main>
        <footer>
            "The method is from the paper " <cite>{story::PAPER}</cite>
            ". This is an independent implementation, on SmolLM2 by Hugging Face. The examples are model-written."
        </footer>
    }
}
