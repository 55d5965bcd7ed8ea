//! The worker's line to the page.

use js_sys::Promise;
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

/// It gives `undefined`. Messages from the page are handled while it is awaited.
pub fn timer(milliseconds: i32) -> Promise {
    Promise::new(&mut |resolve, _| {
        scope().set_timeout_with_callback_and_timeout_and_arguments_0(&resolve, milliseconds).ok();
    })
}
