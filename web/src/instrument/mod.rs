//! The lab: the visitor's text on one side, and what the model makes of it on the other.

mod error_rate;
mod evidence;
mod examples;
mod form;
mod model;
mod passages;
mod share;
mod verdict;

use leptos::prelude::*;

use crate::state::Lab;

pub fn instrument(lab: Lab, presenting: RwSignal<bool>) -> AnyView {
    view! {
        <section id="lab" aria-label="The lab">
            {examples::examples(lab, presenting)}
            <div class="bench">
                <div class="inputs">{form::form(lab)}{model::model(lab)}{share::share(lab)}</div>
                <div class="outputs" class:stale=move || lab.current.read().is_none()>
                    {verdict::verdict(lab)}
                    {evidence::evidence(lab)}
                    {passages::passages(lab)}
                    {error_rate::error_rate(lab)}
                </div>
            </div>
        </section>
    }
    .into_any()
}

fn card(class: &'static str, title: &'static str, explanation: &'static str, body: AnyView) -> AnyView {
    view! {
        <section class=format!("card {class}")>
            <h2>{title}</h2>
            <p class="quiet">{explanation}</p>
            {body}
        </section>
    }
    .into_any()
}
