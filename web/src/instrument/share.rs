//! The share link with its QR code, and the Assessment as JSON.

use leptos::prelude::*;
use qrcodegen::{QrCode, QrCodeEcc};

use crate::{address, browser, state::Lab};

const QUIET_ZONE: i32 = 4;

pub fn share(lab: Lab) -> AnyView {
    let (sharing, copied) = (RwSignal::new(false), RwSignal::new(None));
    let json = Memo::new(move |_| serde_json::to_string_pretty(&lab.current.get()?.assessment).ok());
    let save =
        move |_| drop(json.get().inspect(|json| browser::save("assessment.json", "application/json", json)));
    let link = move |link: String| {
        let (shown, wanted) = (link.clone(), link.clone());
        let copy = move |_| {
            drop(window().navigator().clipboard().write_text(&wanted));
            copied.set(Some(wanted.clone()));
        };
        view! {
            <label class="field" for="link">"Link"</label>
            <input id="link" type="text" readonly prop:value=link.clone() on:focus:target=|event| event.target().select() />
            <p class="quiet">"The link holds your question and passages, so whoever has it can read them."</p>
            <button hidden=!browser::can_copy() on:click=copy>
                {move || if copied.read().as_ref() == Some(&shown) { "Copied" } else { "Copy the link" }}
            </button>
            {qr_code(&link)}
        }
    };
    view! {
        <section class="card share" aria-label="Share">
            <div class="actions">
                <button aria-expanded=move || sharing.get().to_string() on:click=move |_| sharing.update(|on| *on = !*on)>
                    "Share"
                </button>
                <button disabled=move || json.read().is_none() on:click=save>"Save as JSON"</button>
            </div>
            {move || sharing.get().then(|| address::link(lab)).flatten().map(link)}
            <details>
                <summary>"The Assessment as JSON"</summary>
                <pre id="assessment" tabindex="0">{move || json.get()}</pre>
            </details>
        </section>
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
