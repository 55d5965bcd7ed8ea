//! The lab's state outside the page: in a link, and in this tab's own storage.
//!
//! A browser keeps and syncs every address that it shows, so the visitor's text goes into none.

use lab::link::Link;
use leptos::{ev, prelude::*, wasm_bindgen::JsValue};
use web_sys::Storage;

use crate::{browser, state::Lab};

const STORAGE_KEY: &str = "era-lab";

fn state(lab: Lab) -> Link {
    Link { case: lab.case.get(), max_error: lab.max_error.get() }
}

fn without_fragment() -> Option<String> {
    Some(window().location().href().ok()?.split('#').next()?.to_owned())
}

/// `None` while the text is over its limit.
pub fn link(lab: Lab) -> Option<String> {
    let state = Some(state(lab)).filter(|state| state.case.excess().is_none())?;
    Some(format!("{}#{}", without_fragment()?, state.fragment()))
}

/// A browser may deny it.
fn storage() -> Option<Storage> {
    window().session_storage().ok().flatten()
}

fn fragment() -> String {
    window().location().hash().unwrap_or_default()
}

pub fn follow(lab: Lab) {
    let kept = storage().and_then(|storage| Link::parse(&storage.get_item(STORAGE_KEY).ok()??)?.ok());
    kept.into_iter().for_each(|kept| lab.open(kept));
    let open = move || match Link::parse(&fragment()) {
        Some(Ok(link)) => lab.open(link),
        Some(Err(problem)) => lab.notice.set(Some(problem)),
        // The browser looked for the anchor before the page had drawn it.
        None => request_animation_frame(|| browser::scroll_to(fragment().trim_start_matches('#'))),
    };
    open();
    window_event_listener(ev::hashchange, move |_| open());

    Effect::new(move |earlier: Option<()>| {
        let state = state(lab);
        // Untouched, the page opens as a first visit does.
        if earlier.is_some() || Link::parse(&fragment()).is_some() {
            storage().and_then(|storage| storage.set_item(STORAGE_KEY, &state.fragment()).ok());
        }
        // A reload would otherwise bring back the link's text in place of the visitor's.
        if Link::parse(&fragment()).and_then(Result::ok).is_some_and(|link| link != state) {
            let history = window().history();
            history
                .and_then(|it| it.replace_state_with_url(&JsValue::NULL, "", without_fragment().as_deref()))
                .ok();
        }
    });
}
