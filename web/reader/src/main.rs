//! A worker that turns a document into text. The page starts one for each file, so a reader that fails takes nothing with it.
//!
//! It posts null when it is listening, takes `[name, bytes]`, and posts `Result<(text, note), cause>` as JSON.

use js_sys::{Array, Uint8Array};
use wasm_bindgen::prelude::*;
use web_sys::{DedicatedWorkerGlobalScope, MessageEvent};

fn scope() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}

fn read(message: MessageEvent) {
    let parts = Array::from(&message.data());
    let read = documents::read(
        &parts.get(0).as_string().unwrap_or_default(),
        &Uint8Array::new(&parts.get(1)).to_vec(),
    );
    let read = read.map(|document| (document.whole.text, document.note)).map_err(|error| error.to_string());
    scope().post_message(&serde_json::to_string(&read).expect("it is plain data").into()).ok();
}

fn main() {
    scope().set_onmessage(Some(Closure::<dyn Fn(MessageEvent)>::new(read).into_js_value().unchecked_ref()));
    scope().post_message(&JsValue::NULL).ok();
}
