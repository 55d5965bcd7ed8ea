//! The method in seven chapters, none of which needs the model.

mod conflict;
mod evidence;
mod limits;
mod results;
mod scores;

use leptos::prelude::*;
use shared::{Assessment, Opinion, PerQuadrant};

use crate::state::Lab;

pub const PAPER: &str = "ERA: Evidence-based Reliability Alignment for Honest Retrieval-Augmented Generation";

struct Chapter {
    id: &'static str,
    title: &'static str,
    paragraphs: &'static [&'static str],
    /// Sets the controls to the numbers of the visitor's case.
    adopt: Box<dyn Fn(&Assessment)>,
    controls: AnyView,
    figures: AnyView,
}

pub fn story(lab: Lab) -> AnyView {
    let chapters = [
        evidence::one_number(),
        evidence::four_quadrants(),
        evidence::dirichlet(),
        conflict::dempster(),
        conflict::weight(),
        results::results(),
        limits::limits(lab),
    ];
    let link = |chapter: &Chapter| view! { <li><a href=format!("#{}", chapter.id)>{chapter.title}</a></li> };
    let contents = chapters.iter().map(link).collect_view();
    let chapter = |(number, Chapter { id, title, paragraphs, adopt, controls, figures }): (u8, Chapter)| {
        let adopt = move |_| lab.shown.get().iter().for_each(|shown| adopt(&shown.assessment));
        view! {
            <section id=id class="chapter">
                <div>
                    <h3>{format!("{number}. {title}")}</h3>
                    {paragraphs.iter().map(|&text| view! { <p>{text}</p> }).collect_view()}
                </div>
                <div class="card">
                    <button class="adopt" disabled=move || lab.shown.read().is_none() on:click=adopt>"Use the lab’s case"</button>
                    {controls}
                    {figures}
                </div>
            </section>
        }
    };
    view! {
        <section id="story">
            <h2>"How it works"</h2>
            <nav aria-label="Chapters"><ol>{contents}</ol></nav>
            {(1..).zip(chapters).map(chapter).collect_view()}
            <p><a href="#lab">"Back to the lab"</a></p>
        </section>
    }
    .into_any()
}

/// As it is printed, so that an equation works out by hand.
fn rounded(value: f64, decimals: i32) -> f64 {
    (value * 10f64.powi(decimals)).round() / 10f64.powi(decimals)
}

fn evidence_of(opinion: &Opinion) -> PerQuadrant {
    opinion.alpha.map(|alpha| alpha - 1.0)
}

/// The score that gives this evidence, down to where a slider ends.
fn score_of(evidence: f64) -> f64 {
    (evidence + (-(-evidence).exp_m1()).ln()).max(-10.0)
}

fn reading(text: impl Fn() -> String + Send + Sync + 'static) -> AnyView {
    let text = Signal::derive(text);
    view! { <p class="reading" role="status">{text}</p> }.into_any()
}
