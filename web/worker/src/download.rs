//! The files of `model/`, beside the page, each checked against the manifest.

use js_sys::{Reflect, Uint8Array};
use model::bundle::{Entry, Manifest};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{ReadableStreamDefaultReader, RequestCache, RequestInit, Response};
use worker::Event;

use crate::{Failure, post, scope};

pub struct Download {
    pub manifest: Manifest,
    received: u64,
}

fn unavailable(name: &str) -> Failure {
    format!("model/{name} is missing or damaged. Check the connection and ask again")
}

async fn fetch(
    name: &str,
    cache: RequestCache,
    size: u64,
    progress: impl Fn(u64),
) -> Result<Vec<u8>, JsValue> {
    let options = RequestInit::new();
    options.set_cache(cache);
    let response: Response =
        JsFuture::from(scope().fetch_with_str_and_init(&format!("model/{name}"), &options)).await?.into();
    let reader: ReadableStreamDefaultReader =
        response.body().ok_or(JsValue::NULL)?.get_reader().unchecked_into();
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(usize::try_from(size).unwrap_or(usize::MAX)).map_err(|_| JsValue::NULL)?;
    while let Ok(chunk) =
        Reflect::get(&JsFuture::from(reader.read()).await?, &"value".into())?.dyn_into::<Uint8Array>()
    {
        bytes.extend(chunk.to_vec());
        progress(bytes.len() as u64);
    }
    Ok(bytes)
}

impl Download {
    pub async fn start() -> Result<Self, Failure> {
        let json = fetch(Manifest::FILE, RequestCache::NoCache, 0, |_| {}).await.unwrap_or_default();
        let manifest = Manifest::parse(&json).map_err(|error| match error {
            model::Error::NewerFormat(_) => error.to_string(),
            _ => unavailable(Manifest::FILE),
        })?;
        Ok(Self { manifest, received: 0 })
    }

    pub async fn file(&mut self, name: &str) -> Result<Vec<u8>, Failure> {
        let total = self.manifest.bytes();
        let entry =
            self.manifest.entries().find(|entry| entry.name == name).ok_or_else(|| unavailable(name))?;
        // The browser's copy may be stale or broken, so the second try goes past it.
        for cache in [RequestCache::Default, RequestCache::Reload] {
            let progress = |bytes| post(&Event::Downloading { received: self.received + bytes, total });
            let bytes = fetch(name, cache, entry.bytes, progress).await.unwrap_or_default();
            if Entry::of(name, &bytes) == *entry {
                self.received += entry.bytes;
                return Ok(bytes);
            }
        }
        Err(unavailable(name))
    }
}
