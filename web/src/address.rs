//! Keeps the lab's state and the URL's fragment the same.

use std::time::Duration;

use lab::link::Link;
use leptos::{ev, prelude::*, wasm_bindgen::JsValue};

use crate::{browser, state::Lab};

/// Browsers limit how often a page may rewrite its address.
const PAUSE: Duration = Duration::from_millis(350);

/// `None` while the text is over its limit.
pub fn link(lab: Lab) -> Option<String> {
    let (case, max_error) = (lab.case.get(), lab.max_error.get());
    let address = window().location().href().ok().filter(|_| case.excess().is_none())?;
    Some(format!("{}#{}", address.split('#').next()?, Link { case, max_error }.fragment()))
}

pub fn follow(lab: Lab) {
    let open = move || {
        let fragment = window().location().hash().unwrap_or_default();
        match Link::parse(&fragment) {
            Some(Ok(link)) => lab.open(link),
            Some(Err(problem)) => lab.notice.set(Some(problem)),
            // The browser looked for the anchor before the page had drawn it.
            None => request_animation_frame(move || browser::scroll_to(fragment.trim_start_matches('#'))),
        }
    };
    open();
    window_event_listener(ev::hashchange, move |_| open());

    Effect::new(move |pending: Option<Option<TimeoutHandle>>| {
        let link = link(lab);
        // The first run leaves the address as the visitor gave it.
        pending?.inspect(|timer| timer.clear());
        let write = move || {
            let history = window().history();
            history
                .and_then(|history| history.replace_state_with_url(&JsValue::NULL, "", link.as_deref()))
                .ok();
        };
        set_timeout_with_handle(write, PAUSE).ok()
    });
}
