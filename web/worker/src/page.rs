//! The worker's line to the page.

use wasm_bindgen::JsCast;
use web_sys::DedicatedWorkerGlobalScope;
use worker::Event;

/// A message for the visitor.
pub type Failure = String;

pub fn scope() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}

pub fn post(event: &Event) {
    let json = serde_json::to_string(event).expect("events are plain data");
    scope().post_message(&json.into()).expect("a string can always be posted");
}
