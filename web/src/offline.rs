//! What is kept on the device for a visit with no network.

use leptos::{prelude::*, task::spawn_local, wasm_bindgen::prelude::*};
use serde_json::Value;
use wasm_bindgen_futures::JsFuture;
use web_sys::{MessageEvent, Response, ServiceWorkerRegistration};
use worker::{Bundle, MANIFEST};

use crate::browser;

/// Sets `is_kept` once the service worker has all of the page's files, or has failed to get them.
pub fn keep_page(is_kept: RwSignal<Option<bool>>) {
    is_kept.set(None);
    spawn_local(async move {
        if ask_service_worker(is_kept).await.is_err() {
            is_kept.set(Some(false));
        }
    });
}

async fn ask_service_worker(is_kept: RwSignal<Option<bool>>) -> Result<(), JsValue> {
    if !browser::has("serviceWorker") {
        return Err(JsValue::NULL);
    }
    let container = window().navigator().service_worker();
    let on_message = Closure::<dyn Fn(MessageEvent)>::new(move |message: MessageEvent| {
        is_kept.set(message.data().as_bool())
    });
    container.set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
    let registration: ServiceWorkerRegistration =
        JsFuture::from(container.register("offline.js")).await?.unchecked_into();
    let newest =
        registration.installing().or_else(|| registration.waiting()).or_else(|| registration.active());
    newest.ok_or(JsValue::NULL)?.post_message(&JsValue::NULL)
}

/// Otherwise a browser that is short of space may drop the model.
pub fn ask_to_persist() {
    if browser::has("storage") {
        window().navigator().storage().persist().ok();
    }
}

async fn stored(name: &str) -> Option<Response> {
    let caches = window().caches().ok().filter(|caches| caches.is_truthy())?;
    JsFuture::from(caches.match_with_str(name)).await.ok()?.dyn_into().ok()
}

/// The bytes of a bundle that are not on the device yet. `None` if the page has no such bundle.
pub async fn download_size(bundle: Bundle) -> Option<u64> {
    let path = bundle.path(MANIFEST);
    let Some(manifest) = browser::fetch(&path).await else { return stored(&path).await.map(|_| 0) };
    let (manifest, mut missing) = (serde_json::from_str::<Value>(&manifest).ok()?, 0);
    for entry in manifest["files"].as_array()?.iter().chain(manifest["shards"].as_array()?) {
        if stored(&bundle.path(entry["sha256"].as_str()?)).await.is_none() {
            missing += entry["bytes"].as_u64()?;
        }
    }
    Some(missing)
}
