//! The download, the device, and a visitor's own bundle.

use gloo_file::{File, ObjectUrl};
use leptos::prelude::*;
use serde_json::Value;

use crate::{browser, client::Status, controls::file_button, state::Lab};

fn megabytes(bytes: u64) -> String {
    format!("{:.0}", bytes as f64 / 1e6)
}

async fn download_size() -> Option<u64> {
    let manifest: Value = serde_json::from_str(&browser::fetch("model/manifest.json").await?).ok()?;
    let entries = manifest["files"].as_array()?.iter().chain(manifest["shards"].as_array()?);
    entries.map(|entry| entry["bytes"].as_u64()).sum()
}

pub fn model(lab: Lab) -> AnyView {
    let (client, size) = (lab.client, LocalResource::new(download_size));
    let addresses = StoredValue::new_local(Vec::<ObjectUrl>::new());
    let switch = move |files: Vec<File>| {
        addresses.set_value(files.iter().cloned().map(ObjectUrl::from).collect());
        let own = addresses.with_value(|all| {
            files.iter().map(File::name).zip(all.iter().map(|it| it.to_string())).collect()
        });
        client.switch_to((!files.is_empty()).then_some(own));
        lab.max_error.set(None);
        lab.ask_unless_recorded();
    };
    let load = move |label: &'static str| view! { <button on:click=move |_| client.load()>{label}</button> };
    let status = move || {
        match client.status.get() {
        Status::Unloaded => {
            let size = size.get().flatten().map_or(String::new(), |bytes| format!(" of {} MB", megabytes(bytes)));
            let text = format!("Asking loads the model, a download{size}. What has arrived is kept.");
            view! { <p>{text}</p>{load("Load the model")} }.into_any()
        }
        Status::Loading { total: 0, .. } => view! { <p>"Starting the model…"</p> }.into_any(),
        Status::Loading { received, total } => view! {
            <p>{format!("Loading the model: {} of {} MB", megabytes(received), megabytes(total))}</p>
            <progress aria-label="Download" max=total value=received />
        }
        .into_any(),
        Status::Ready { device } => view! {
            <p>
                {move || if client.own.read().is_some() { "Your bundle runs on " } else { "The model runs on " }}
                <span id="device" class="badge" data-memory-bytes=move || client.memory_bytes.get()>{device}</span>
            </p>
        }
        .into_any(),
        Status::Failed(cause) => {
            view! { <p role="alert">{format!("The model is not running, because {cause}.")}</p>{load("Try again")} }.into_any()
        }
    }
    };
    view! {
        <section class="card model" aria-label="The model">
            {status}
            <details>
                <summary>"Use your own model"</summary>
                <p>"Select every file in a folder that " <code>"era export"</code> " wrote. They stay on your device."</p>
                <div class="actions">
                    {file_button("Choose a bundle’s files", switch)}
                    <button hidden=move || client.own.read().is_none() on:click=move |_| switch(Vec::new())>
                        "Back to this page’s model"
                    </button>
                </div>
            </details>
        </section>
    }
    .into_any()
}
