//! A visitor's file as text. The reader of PDF and DOCX is large, so it is fetched only for a file that needs it.

use gloo_file::File;
use js_sys::{Array, Function, Promise, Uint8Array};
use leptos::wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{MessageEvent, Worker};

use crate::browser;

const READER_SCRIPT: &str = "era-reader_loader.js";

/// The worker's next message, or its failure.
async fn next(worker: &Worker) -> Option<JsValue> {
    let promise = Promise::new(&mut |resolve: Function, reject: Function| {
        worker.set_onmessage(Some(&resolve));
        worker.set_onerror(Some(&reject));
    });
    Some(JsFuture::from(promise).await.ok()?.unchecked_into::<MessageEvent>().data())
}

async fn convert(worker: &Worker, file: &File) -> Result<(String, Option<String>), String> {
    next(worker).await.ok_or("its reader did not arrive. Check the connection, or paste its words")?;
    let bytes =
        gloo_file::futures::read_as_bytes(file).await.map_err(|_| "it cannot be opened. Choose it again")?;
    worker.post_message(&Array::of2(&file.name().into(), &Uint8Array::from(&bytes[..]))).ok();
    let reply = next(worker).await.and_then(|reply| serde_json::from_str(&reply.as_string()?).ok());
    reply.ok_or("its reader failed on it. Save it again, or paste its words")?
}

/// With a note on what could not be read.
pub async fn read(file: &File) -> Result<(String, Option<String>), String> {
    let name = file.name();
    if name.to_lowercase().ends_with(".txt") {
        return Ok((browser::read_text(file).await?, None));
    }
    browser::require_small(file)?;
    let worker = Worker::new(READER_SCRIPT)
        .map_err(|_| format!("This browser cannot read {name}. Paste its words."))?;
    let read = convert(&worker, file).await;
    worker.terminate();
    read.map(|(text, note)| (text, note.map(|note| format!("{name}: {note}."))))
        .map_err(|cause| format!("{name} was not read: {cause}."))
}
