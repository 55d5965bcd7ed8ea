//! A passage's text with its evidence marked.

use lab::Mark;
use leptos::prelude::*;

pub fn marked(pieces: Vec<(&str, Mark)>) -> AnyView {
    let piece = |(text, mark): (&str, Mark)| {
        let text = text.to_owned();
        match mark {
            Mark::None => text.into_any(),
            Mark::Evidence => view! { <span class="evidence">{text}</span> }.into_any(),
            Mark::Answer => view! { <mark>{text}</mark> }.into_any(),
        }
    };
    pieces.into_iter().map(piece).collect::<Vec<_>>().into_any()
}
