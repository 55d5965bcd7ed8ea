//! The download, the device, the offline copy, and a visitor's own bundle.

use gloo_file::{File, ObjectUrl};
use leptos::prelude::*;
use worker::{Bundle, Running};

use crate::{browser, client::Status, controls::file_button, offline, server, state::Lab};

const FAILURE: &str = "load-failure";

fn megabytes(bytes: u64) -> String {
    format!("{:.0}", bytes as f64 / 1e6)
}

pub fn progress(lab: Lab) -> AnyView {
    let shown = move || match *lab.client.status.read() {
        Status::Loading { total: 0, .. } => view! { <p>"Starting the model…"</p> }.into_any(),
        Status::Loading { received, total } => view! {
            <p>{format!("Loading the model: {} of {} MB", megabytes(received), megabytes(total))}</p>
            <progress aria-label="Download" max=total value=received />
        }
        .into_any(),
        _ => ().into_any(),
    };
    shown.into_any()
}

/// It floats, since the model may fail while any part of the page is in view.
pub fn failure(lab: Lab) -> AnyView {
    let cause = Memo::new(move |_| match &*lab.client.status.read() {
        Status::Failed(cause) => Some(cause.clone()),
        _ => None,
    });
    let shown = move |cause: String| {
        if !browser::is_typing() {
            request_animation_frame(|| browser::focus(FAILURE));
        }
        view! {
            <div id=FAILURE class="card" tabindex="-1">
                <p role="alert">{format!("The model is not running, because {cause}.")}</p>
                <div class="actions">
                    <button on:click=move |_| lab.client.load()>"Try again"</button>
                    <button on:click=move |_| lab.client.stop(Status::Unloaded)>"Dismiss"</button>
                </div>
            </div>
        }
    };
    (move || cause.get().map(shown)).into_any()
}

pub fn model(lab: Lab) -> AnyView {
    if let Some(Running { device, .. }) = server::model() {
        return view! { <section class="card model" aria-label="The model"><p>"The server runs the model " <span id="device">{device}</span> "."</p></section> }.into_any();
    }
    let (client, page_is_kept) = (lab.client, RwSignal::new(None));
    offline::keep_page(page_is_kept);
    let is_unloaded =
        Memo::new(move |_| matches!(*client.status.read(), Status::Unloaded | Status::Failed(_)));
    let is_ready = Memo::new(move |_| matches!(*client.status.read(), Status::Ready(_)));
    let [small, large] = [Bundle::Small, Bundle::Large].map(|bundle| {
        LocalResource::new(move || {
            is_unloaded.track();
            is_ready.track();
            offline::download_size(bundle.clone())
        })
    });
    let size = move || match *client.bundle.read() {
        Bundle::Small => small.get().flatten(),
        Bundle::Large => large.get().flatten(),
        Bundle::Own(_) => None,
    };
    let addresses = StoredValue::new_local(Vec::<ObjectUrl>::new());
    let switch = move |files: Vec<File>| {
        addresses.set_value(files.iter().cloned().map(ObjectUrl::from).collect());
        let own = addresses.with_value(|all| {
            files.iter().map(File::name).zip(all.iter().map(|it| it.to_string())).collect()
        });
        switch_to(lab, if files.is_empty() { Bundle::Small } else { Bundle::Own(own) });
    };
    let status = move || match client.status.get() {
        Status::Ready(running) => ready(lab, running, page_is_kept),
        Status::Loading { .. } => ().into_any(),
        _ => {
            let text = match size() {
                Some(0) => "Asking loads the model, which is already on this device.".into(),
                Some(bytes) => format!(
                    "Asking loads the model, a download of {} MB. What has arrived is kept.",
                    megabytes(bytes)
                ),
                None => "Asking loads the model.".into(),
            };
            view! { <p>{text}</p><button on:click=move |_| client.load()>"Load the model"</button> }
                .into_any()
        }
    };
    view! {
        <section class="card model" aria-label="The model">
            {status}
            {move || large.get().flatten().map(|bytes| choice(lab, [small.get().flatten().unwrap_or(0), bytes]))}
            <details>
                <summary>"Use your own model"</summary>
                <p>"Select every file in a folder that " <code>"era export"</code> " wrote. They stay on your device."</p>
                <div class="actions">
                    {file_button("Choose a bundle’s files", switch)}
                    <button hidden=move || !client.bundle.read().is_own() on:click=move |_| switch(Vec::new())>
                        "Back to this page’s model"
                    </button>
                </div>
            </details>
        </section>
    }
    .into_any()
}

fn switch_to(lab: Lab, bundle: Bundle) {
    lab.client.switch_to(bundle);
    lab.max_error.set(None);
    lab.ask_unless_recorded();
}

/// Between the page's two models, each with the bytes that it still has to download.
fn choice(lab: Lab, missing: [u64; 2]) -> AnyView {
    let option = |((name, bundle), bytes): ((&str, Bundle), u64)| {
        let cost = if bytes == 0 { "on this device".into() } else { format!("{} MB", megabytes(bytes)) };
        let chosen = bundle.clone();
        view! {
            <button
                aria-pressed=move || (*lab.client.bundle.read() == chosen).to_string()
                on:click=move |_| if lab.client.bundle.get_untracked() != bundle { switch_to(lab, bundle.clone()) }
            >
                {format!("{name} ({cost})")}
            </button>
        }
    };
    let models = [("Small, quicker", Bundle::Small), ("Large, reads better", Bundle::Large)];
    view! { <div id="models" class="actions" role="group" aria-label="Which model">{models.into_iter().zip(missing).map(option).collect_view()}</div> }.into_any()
}

fn ready(
    lab: Lab,
    Running { device, is_stored, is_outdated, .. }: Running,
    page_is_kept: RwSignal<Option<bool>>,
) -> AnyView {
    let (client, is_own) = (lab.client, lab.client.bundle.read().is_own());
    let save_again = move |_| {
        offline::keep_page(page_is_kept);
        if !is_stored {
            client.switch_to(client.bundle.get_untracked());
        }
    };
    let kept = move || match (page_is_kept.get(), is_stored) {
        (Some(true), true) => view! { <p id="offline" class="badge">"Ready offline"</p> }.into_any(),
        (None, true) => view! { <p id="offline">"Saving the page for offline use…"</p> }.into_any(),
        _ => {
            let cause = match (window().is_secure_context(), is_stored) {
                (false, _) => "that needs HTTPS or localhost",
                (_, false) => "the browser would not store the model. Free some space",
                _ => "a file of the page did not arrive, or could not be stored",
            };
            view! {
                <p id="offline">{format!("Not saved for offline use: {cause}.")}</p>
                <button on:click=save_again>"Save again"</button>
            }
            .into_any()
        }
    };
    view! {
        <p>
            {if is_own { "Your bundle runs on " } else { "The model runs on " }}
            <span id="device" data-memory-bytes=move || client.memory_bytes.get()>{device}</span>
            {is_outdated.then_some(". It is the stored version, since the new one did not arrive whole")} "."
        </p>
        {(!is_own).then_some(kept)}
    }
    .into_any()
}
