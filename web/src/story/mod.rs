//! The method in seven chapters, none of which needs the model.

mod conflict;
mod evidence;
mod limits;
mod results;

use leptos::prelude::*;

use crate::state::Lab;

pub const PAPER: &str = "ERA: Evidence-based Reliability Alignment for Honest Retrieval-Augmented Generation";

struct Chapter {
    id: &'static str,
    title: &'static str,
    paragraphs: &'static [&'static str],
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
    let chapter = |(number, Chapter { id, title, paragraphs, controls, figures }): (u8, Chapter)| {
        view! {
            <section id=id class="chapter">
                <div>
                    <h3>{format!("{number}. {title}")}</h3>
                    {paragraphs.iter().map(|&text| view! { <p>{text}</p> }).collect_view()}
                </div>
                <div class="card">{controls}{figures}</div>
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

fn reading(text: impl Fn() -> String + Send + Sync + 'static) -> AnyView {
    let text = Signal::derive(text);
    view! { <p class="reading" role="status">{text}</p> }.into_any()
}
