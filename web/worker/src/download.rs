//! A bundle's files, each checked against the manifest: those of `model/` beside the page, or a visitor's own.

use js_sys::{Array, Promise, Reflect, Uint8Array};
use model::bundle::{Entry, Manifest};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{ReadableStreamDefaultReader, RequestCache, RequestInit, Response};
use worker::{Bundle, Event};

use crate::{
    page::{Failure, post, scope, timer},
    store::Store,
};

/// How long a silent network is waited for: when a stored model can stand in, and when none can.
const SHORT_WAIT_MS: i32 = 3_000;
const LONG_WAIT_MS: i32 = 30_000;

pub struct Download {
    pub manifest: Manifest,
    source: Source,
    store: Option<Store>,
    received: u64,
    /// Of the files so far.
    all_stored: bool,
}

#[derive(Clone)]
struct Source(Bundle);

/// A conference's network often hangs instead of failing.
async fn within(milliseconds: i32, promise: Promise) -> Result<JsValue, JsValue> {
    let first = JsFuture::from(Promise::race(&Array::of2(&promise, &timer(milliseconds)))).await?;
    if first.is_undefined() { Err(first) } else { Ok(first) }
}

impl Source {
    fn unavailable(&self, name: &str) -> Failure {
        match &self.0 {
            Bundle::Own(_) => {
                format!("{name} is missing or damaged. Choose a whole folder that `era export` wrote")
            }
            bundle => format!("{} is missing or damaged. Check the connection", bundle.path(name)),
        }
    }

    async fn fetch(
        &self,
        name: &str,
        cache: RequestCache,
        size: u64,
        wait_ms: i32,
        progress: impl Fn(u64),
    ) -> Result<Vec<u8>, JsValue> {
        let address = match &self.0 {
            Bundle::Own(own) => own.get(name).ok_or(JsValue::NULL)?.clone(),
            bundle => bundle.path(name),
        };
        let options = RequestInit::new();
        options.set_cache(cache);
        let response: Response =
            within(wait_ms, scope().fetch_with_str_and_init(&address, &options)).await?.into();
        let reader: ReadableStreamDefaultReader =
            response.body().ok_or(JsValue::NULL)?.get_reader().unchecked_into();
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(usize::try_from(size).unwrap_or(usize::MAX)).map_err(|_| JsValue::NULL)?;
        while let Ok(chunk) =
            Reflect::get(&within(wait_ms, reader.read()).await?, &"value".into())?.dyn_into::<Uint8Array>()
        {
            bytes.extend(chunk.to_vec());
            progress(bytes.len() as u64);
        }
        Ok(bytes)
    }
}

impl Download {
    /// A wasm memory holds 4 GiB, and the weights are in it twice while they load.
    const MAX_BYTES: u64 = 1_800_000_000;

    /// The bundle on offer, or why there is none, and the last that was stored whole.
    pub async fn choices(bundle: Bundle) -> (Result<Self, Failure>, Option<Self>) {
        let store = if bundle.is_own() { None } else { Store::open(bundle.clone()).await.ok() };
        let stored = match &store {
            Some(store) => store.last_whole().await,
            None => None,
        };
        let of =
            |manifest, source| Self { manifest, source, store: store.clone(), received: 0, all_stored: true };
        let (source, wait_ms) = (Source(bundle), if stored.is_some() { SHORT_WAIT_MS } else { LONG_WAIT_MS });
        let json =
            source.fetch(Manifest::FILE, RequestCache::NoCache, 0, wait_ms, |_| {}).await.unwrap_or_default();
        let offered = match Manifest::parse(&json) {
            Ok(manifest) if manifest.bytes() > Self::MAX_BYTES => {
                Err("a browser holds a bundle of at most 1.8 GB. Export a smaller model".into())
            }
            Ok(manifest) => Ok(of(manifest, source.clone())),
            Err(newer @ model::Error::NewerFormat { .. }) => Err(newer.to_string()),
            Err(_) => Err(source.unavailable(Manifest::FILE)),
        };
        (offered, stored.map(|manifest| of(manifest, source)))
    }

    /// After the model has loaded. Whether it now would with no network.
    pub async fn keep(&self) -> bool {
        let Some(store) = self.store.as_ref().filter(|_| self.all_stored) else { return false };
        store.settle_on(&self.manifest).await.is_ok()
    }

    pub async fn file(&mut self, name: &str) -> Result<Vec<u8>, Failure> {
        let entry = self.manifest.entries().find(|entry| entry.name == name).cloned();
        let bytes = match &entry {
            Some(entry) => self.intact(entry).await,
            None => None,
        };
        let bytes = bytes.ok_or_else(|| self.source.unavailable(name))?;
        self.received += bytes.len() as u64;
        self.report(0);
        Ok(bytes)
    }

    fn report(&self, more: u64) {
        post(&Event::Downloading { received: self.received + more, total: self.manifest.bytes() });
    }

    async fn intact(&mut self, entry: &Entry) -> Option<Vec<u8>> {
        let is_intact = |bytes: &Vec<u8>| Entry::of(&entry.name, bytes) == *entry;
        if let Some(store) = &self.store
            && let Some(bytes) = store.get(&entry.sha256).await.ok().filter(is_intact)
        {
            return Some(bytes);
        }
        // The browser's own copy may be stale or broken, so the second try goes past it.
        for cache in [RequestCache::Default, RequestCache::Reload] {
            let fetched = self
                .source
                .fetch(&entry.name, cache, entry.bytes, LONG_WAIT_MS, |bytes| self.report(bytes))
                .await;
            if let Some(mut bytes) = fetched.ok().filter(is_intact) {
                if let Some(store) = &self.store {
                    self.all_stored &= store.put(&entry.sha256, &mut bytes).await.is_ok();
                }
                return Some(bytes);
            }
        }
        None
    }
}
