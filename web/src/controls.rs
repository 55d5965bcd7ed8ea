//! Small parts that the lab and the story share.

use gloo_file::File;
use leptos::{ev::DragEvent, prelude::*};
use shared::{Assessment, dempster::Masses};

use crate::{
    browser,
    figures::{CONFLICT, SUPPORTED, UNSURE},
};

pub fn slider(label: &'static str, [min, max, step]: [f64; 3], value: RwSignal<f64>) -> AnyView {
    // The lab's own numbers may lie outside.
    let ends = Memo::new(move |last: Option<&[f64; 2]>| {
        let [low, high] = last.copied().unwrap_or([min, max]);
        [value.get().floor().min(low), value.get().ceil().max(high)]
    });
    let decimals = if step < 0.1 { 2 } else { usize::from(step < 1.0) };
    view! {
        <label class="slider">
            <span>{label}</span>
            <input
                type="range"
                min=move || ends.get()[0]
                max=move || ends.get()[1]
                step=step
                prop:value=move || value.get()
                on:input:target=move |event| value.set(event.target().value_as_number())
            />
            <span class="number" aria-hidden="true">{move || format!("{:.decimals$}", value.get())}</span>
        </label>
    }
    .into_any()
}

/// The place of one of `names`. With only one there is nothing to choose, and nothing is shown.
pub fn choice(
    label: &'static str,
    names: impl Fn() -> Vec<String> + Send + Sync + 'static,
    chosen: RwSignal<usize>,
) -> AnyView {
    let option =
        move |(place, name)| view! { <option prop:selected=move || chosen.get() == place>{name}</option> };
    let names = Memo::new(move |_| names());
    view! {
        <label class="choice" hidden=move || names.read().len() < 2>
            <span>{label}</span>
            <select on:change:target=move |event| chosen.set(event.target().selected_index() as usize)>
                {move || names.get().into_iter().enumerate().map(option).collect_view()}
            </select>
        </label>
    }
    .into_any()
}

pub fn checkbox(label: &'static str, value: RwSignal<bool>) -> AnyView {
    view! { <label class="check"><input type="checkbox" bind:checked=value />{label}</label> }.into_any()
}

/// An Assessment's numbers, on one scale.
pub fn signals(assessment: &Assessment) -> AnyView {
    view! {
        <div class="signals">
            {meter("The passages answer it", "dempster", SUPPORTED, Masses::from(&assessment.rag).supported)}
            {meter("Memory answers it", "quadrants", SUPPORTED, assessment.memory_trust)}
            {meter("Too little evidence", "evidence", UNSURE, assessment.rag.uncertainty)}
            {meter("Memory disagrees", "limits", CONFLICT, assessment.contradiction)}
        </div>
    }
    .into_any()
}

fn meter(name: &'static str, chapter: &str, colour: &'static str, value: f64) -> AnyView {
    view! {
        <div class="meter">
            <a href=format!("#{chapter}")>{name}</a>
            {track(colour, value)}
            <span class="number">{format!("{value:.2}")}</span>
        </div>
    }
    .into_any()
}

/// A bar for a value between 0 and 1.
pub fn track(colour: &'static str, value: f64) -> AnyView {
    let width = format!("{:.1}%", 100.0 * value);
    view! { <div class="track" aria-hidden="true"><div style:background=colour style:width=width /></div> }
        .into_any()
}

pub fn alert(message: impl Fn() -> Option<String> + Send + Sync + 'static) -> AnyView {
    let message = Memo::new(move |_| message());
    (move || message.get().map(|text| view! { <p role="alert">{text}</p> })).into_any()
}

pub fn file_button(label: &'static str, on_files: impl Fn(Vec<File>) + 'static) -> AnyView {
    let input = view! {
        <input
            type="file"
            multiple
            on:change:target=move |event| {
                let files = browser::files(event.target().files());
                // Otherwise the same file could not be chosen twice.
                event.target().set_value("");
                if !files.is_empty() {
                    on_files(files);
                }
            }
        />
    };
    view! { <label class="button">{label}{input}</label> }.into_any()
}

/// Text that is dragged into a field is left to the browser.
pub fn dropped_files(event: &DragEvent) -> Vec<File> {
    let files = browser::files(event.data_transfer().and_then(|data| data.files()));
    if !files.is_empty() {
        event.prevent_default();
    }
    files
}
