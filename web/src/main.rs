//! The page: a question and passages in, the answer and its evidence out.

mod client;
mod form;
mod result;

use leptos::prelude::*;

use crate::{client::Client, form::QuestionForm, result::ResultCard};

fn main() {
    console_error_panic_hook::set_once();
    mount_to_body(Page);
}

#[component]
fn Page() -> impl IntoView {
    let client = Client::new();
    view! {
        <main>
            <header>
                <h1>"ERA: answer, or say “I don’t know”"</h1>
                <p>
                    "Give a small language model a question and some passages. It should answer when the passages or "
                    "its memory justify an answer, and abstain when they do not. It runs on your device, and your text stays there."
                </p>
            </header>
            <div class="lab">
                <QuestionForm client />
                <ResultCard client />
            </div>
            <footer>
                "The method is from the paper “ERA: Evidence-based Reliability Alignment for Honest Retrieval-Augmented "
                "Generation”. This model is far smaller than the paper’s, and is often wrong."
            </footer>
        </main>
    }
}
