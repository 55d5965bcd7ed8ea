//! The lab: the visitor's text on one side, and what the model makes of it on the other.

mod error_rate;
mod evidence;
mod examples;
mod form;
mod json;
mod marks;
mod model;
mod passages;
mod share;
mod verdict;

use leptos::prelude::*;

pub use self::{share::share, verdict::RESULT};
use crate::state::Lab;

pub fn instrument(lab: Lab) -> AnyView {
    view! {
        <section id="lab" aria-label="The lab">
            {examples::examples(lab)}
            <div class="bench">
                <div class="inputs">{form::form(lab)}{model::model(lab)}{json::json(lab)}</div>
                <div class="outputs" class:stale=move || lab.current.read().is_none()>
                    {verdict::verdict(lab)}
                    {passages::passages(lab)}
                    {evidence::evidence(lab)}
                    {error_rate::error_rate(lab)}
                </div>
            </div>
            {model::failure(lab)}
        </section>
    }
    .into_any()
}

/// The title links to the `chapter` that explains it.
fn card(
    class: &'static str,
    title: &'static str,
    chapter: &str,
    explanation: &'static str,
    body: AnyView,
) -> AnyView {
    view! {
        <section class=format!("card {class}")>
            <h2><a href=format!("#{chapter}")>{title}</a></h2>
            <p class="quiet">{explanation}</p>
            {body}
        </section>
    }
    .into_any()
}
