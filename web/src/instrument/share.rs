//! The share link and its QR code, in a dialog.

use leptos::{html::Dialog, prelude::*, task::spawn_local};
use qrcodegen::{QrCode, QrCodeEcc};
use wasm_bindgen_futures::JsFuture;

use worker::Bundle;

use crate::{address, browser, state::Lab};

const QUIET_ZONE: i32 = 4;

pub fn share(lab: Lab) -> AnyView {
    let (dialog, is_open) = (NodeRef::<Dialog>::new(), RwSignal::new(false));
    let open = move |_| {
        is_open.set(true);
        request_animation_frame(move || drop(dialog.get_untracked().map(|dialog| dialog.show_modal())));
    };
    let contents = move || match address::link(lab.state.get()) {
        Ok(link) => link_and_code(link, *lab.client.bundle.read() != Bundle::Small),
        Err(problem) => view! { <p>{problem}</p> }.into_any(),
    };
    view! {
        <button on:click=open>"Share"</button>
        <dialog node_ref=dialog class="card" aria-label="Share" on:close=move |_| is_open.set(false)>
            <form method="dialog"><button>"Close"</button></form>
            {move || is_open.get().then(contents)}
        </dialog>
    }
    .into_any()
}

fn link_and_code(link: String, has_another_model: bool) -> AnyView {
    let (label, copied) = (RwSignal::new("Copy the link"), link.clone());
    let copy = move |_| {
        let writing = JsFuture::from(window().navigator().clipboard().write_text(&copied));
        spawn_local(async move {
            label.try_set(if writing.await.is_ok() {
                "Copied"
            } else {
                "Not copied: select the link instead"
            });
        });
    };
    let warning = "The link does not carry your choice of model. It opens with this page’s usual one, whose answer may differ.";
    view! {
        {has_another_model.then(|| view! { <p class="warning">{warning}</p> })}
        {qr_code(&link)}
        <div class="link-text">
            <label class="field" for="link">"Link"</label>
            <input id="link" type="text" readonly prop:value=link on:focus:target=|event| event.target().select() />
            <p class="quiet">"The link holds your question and passages, so whoever has it can read them."</p>
            <button hidden=!browser::has("clipboard") on:click=copy>{label}</button>
        </div>
    }
    .into_any()
}

fn qr_code(link: &str) -> AnyView {
    let Ok(code) = QrCode::encode_text(link, QrCodeEcc::Low) else {
        return view! { <p class="quiet">"This text is too long for a QR code. The link still works."</p> }
            .into_any();
    };
    let modules = (0..code.size()).flat_map(|y| (0..code.size()).map(move |x| (x, y)));
    let squares: String =
        modules.filter(|&(x, y)| code.get_module(x, y)).map(|(x, y)| format!("M{x} {y}h1v1h-1z")).collect();
    let side = code.size() + 2 * QUIET_ZONE;
    view! {
        <svg id="qr" role="img" aria-label="The link as a QR code" viewBox=format!("-{QUIET_ZONE} -{QUIET_ZONE} {side} {side}")>
            <path d=squares shape-rendering="crispEdges" />
        </svg>
    }
    .into_any()
}
