//! The question, its passages, and the what-ifs.

use gloo_file::File;
use lab::{MAX_PASSAGES, Marked, Slot, WhatIf};
use leptos::{ev::SubmitEvent, prelude::*, task::spawn_local};

use super::{RESULT, marks::marked};
use crate::{
    browser,
    client::Status,
    controls::{alert, dropped_files, file_button},
    documents,
    state::Lab,
};

pub fn form(lab: Lab) -> AnyView {
    let count = Memo::new(move |_| lab.case.read().passages.len());
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        lab.ask();
        if lab.problem().is_none() {
            browser::reveal(RESULT);
        }
    };
    let is_busy = Memo::new(move |_| {
        lab.client.running.read().is_some() || matches!(*lab.client.status.read(), Status::Loading { .. })
    });
    view! {
        <form
            class="card"
            on:submit=submit
            on:input=move |_| lab.notice.set(None)
            on:dragover=|event| event.prevent_default()
            on:drop=move |event| add_files(lab, dropped_files(&event))
        >
            <label class="field" for="question">"Question"</label>
            <input
                id="question"
                type="text"
                autocomplete="off"
                spellcheck="false"
                prop:value=move || lab.case.read().question.clone()
                on:input:target=move |event| lab.case.write().question = event.target().value()
            />
            <For each=move || 0..count.get() key=|place| *place children=move |place| passage(lab, place) />
            {alert(move || lab.problem())}
            <div class="actions">
                <button type="submit">"Ask"</button>
                <button
                    type="button"
                    disabled={move || count.get() >= MAX_PASSAGES}
                    on:click=move |_| lab.case.write().passages.push(Slot::default())
                >
                    "Add a passage"
                </button>
                {file_button("Add documents", move |files| add_files(lab, files))}
                <button type="button" hidden=move || lab.undo.read().is_empty() on:click=move |_| lab.step_back()>"Undo"</button>
                <button type="button" hidden=move || !is_busy.get() on:click=move |_| lab.cancel()>"Cancel"</button>
            </div>
            <div class="actions what-ifs" role="group" aria-labelledby="what-if">
                <span id="what-if">"What if…"</span>
                {WhatIf::ALL.map(|what_if| edit_button(lab, what_if))}
            </div>
        </form>
    }
    .into_any()
}

fn passage(lab: Lab, place: usize) -> AnyView {
    // A field outlives its passage for a moment when the list shrinks.
    let slot = Memo::new(move |_| lab.case.read().passages.get(place).cloned().unwrap_or_default());
    let (id, name) = (format!("passage-{}", place + 1), format!("Passage {}", place + 1));
    let switch = move |on: bool| {
        let mut case = lab.case.get_untracked();
        case.passages[place].off = !on;
        lab.edit(case);
    };
    // The copy behind the field shows the evidence, and gives the field its height.
    let backdrop = move || {
        let Slot { text, .. } = slot.get();
        match &*lab.current.read() {
            Some(current) => {
                marked(Marked { text: &text, place, assessment: &current.assessment }.pieces(0..text.len()))
            }
            None => text.into_any(),
        }
    };
    let is_empty = move || slot.read().text.is_empty();
    view! {
        <div class="passage" class:off=move || slot.read().off class:empty=is_empty>
            <label class="field" for=id.clone()>{name}</label>
            <label class="check">
                <input
                    type="checkbox"
                    aria-label=format!("Use number {}", place + 1)
                    prop:checked=move || !slot.read().off
                    on:change:target=move |event| switch(event.target().checked())
                />
                "Use"
            </label>
            <button
                type="button"
                class="link"
                aria-label=format!("Remove number {}", place + 1)
                disabled=move || is_empty() && lab.case.read().passages.len() <= 2
                on:click=move |_| lab.edit(lab.case.get_untracked().removing(place))
            >
                "Remove"
            </button>
            <div class="editor">
                <div aria-hidden="true">{backdrop}</div>
                <textarea
                    id=id
                    rows="1"
                    spellcheck="false"
                    placeholder="Type, paste, or drop a PDF, DOCX or text file"
                    prop:value=move || slot.get().text
                    on:input:target=move |event| lab.case.write().passages[place] = Slot::new(event.target().value())
                />
            </div>
        </div>
    }
    .into_any()
}

fn edit_button(lab: Lab, what_if: WhatIf) -> AnyView {
    let edited = Memo::new(move |_| {
        let answer = lab.current.get().and_then(|shown| shown.assessment.context_answer);
        what_if.apply(&lab.case.read(), answer.as_deref())
    });
    view! {
        <button
            type="button"
            disabled=move || edited.read().is_none()
            on:click=move |_| {
                edited.get().into_iter().for_each(|case| lab.edit(case));
                browser::reveal(RESULT);
            }
        >
            {what_if.label()}
        </button>
    }
    .into_any()
}

fn add_files(lab: Lab, files: Vec<File>) {
    spawn_local(async move {
        let mut problems = Vec::new();
        for file in files {
            let name = file.name();
            lab.notice.set(Some(format!("Reading {name}…")));
            match documents::read(&file).await {
                Ok((text, _)) if text.trim().is_empty() => problems.push(format!("{name} is empty.")),
                Ok((text, note)) if lab.case.write().add(text.trim_end()) => problems.extend(note),
                Ok(_) => {
                    problems.push(format!("{name} found all {MAX_PASSAGES} passages full. Clear one first."))
                }
                Err(problem) => problems.push(problem),
            }
        }
        lab.notice.set((!problems.is_empty()).then(|| problems.join(" ")));
    });
}
