//! A bundle's files, each checked against the manifest: those of `model/` beside the page, or a visitor's own.

use js_sys::{Reflect, Uint8Array};
use model::bundle::{Entry, Manifest};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{ReadableStreamDefaultReader, RequestCache, RequestInit, Response};
use worker::{Event, OwnBundle};

use crate::{
    page::{Failure, post, scope},
    store::Store,
};

pub struct Download {
    pub manifest: Manifest,
    source: Source,
    store: Option<Store>,
    received: u64,
}

struct Source(Option<OwnBundle>);

impl Source {
    fn unavailable(&self, name: &str) -> Failure {
        match self.0 {
            None => format!("model/{name} is missing or damaged. Check the connection and ask again"),
            Some(_) => format!("{name} is missing or damaged. Choose a whole folder that `era export` wrote"),
        }
    }

    async fn fetch(
        &self,
        name: &str,
        cache: RequestCache,
        size: u64,
        progress: impl Fn(u64),
    ) -> Result<Vec<u8>, JsValue> {
        let address = match &self.0 {
            None => format!("model/{name}"),
            Some(own) => own.get(name).ok_or(JsValue::NULL)?.clone(),
        };
        let options = RequestInit::new();
        options.set_cache(cache);
        let response: Response =
            JsFuture::from(scope().fetch_with_str_and_init(&address, &options)).await?.into();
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
}

impl Download {
    /// A wasm memory holds 4 GiB, and the weights are in it twice while they load.
    const MAX_BYTES: u64 = 1_800_000_000;

    pub async fn start(own: Option<OwnBundle>) -> Result<Self, Failure> {
        let source = Source(own);
        let json = source.fetch(Manifest::FILE, RequestCache::NoCache, 0, |_| {}).await.unwrap_or_default();
        let manifest = Manifest::parse(&json).map_err(|error| match error {
            model::Error::NewerFormat { .. } => error.to_string(),
            _ => source.unavailable(Manifest::FILE),
        })?;
        if manifest.bytes() > Self::MAX_BYTES {
            return Err("a browser holds a bundle of at most 1.8 GB. Export a smaller model".into());
        }
        let store = if source.0.is_none() { Store::open(&manifest).await.ok() } else { None };
        Ok(Self { manifest, source, store, received: 0 })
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

    async fn intact(&self, entry: &Entry) -> Option<Vec<u8>> {
        let is_intact = |bytes: &Vec<u8>| Entry::of(&entry.name, bytes) == *entry;
        if let Some(store) = &self.store
            && let Some(bytes) = store.get(entry).await.ok().filter(is_intact)
        {
            return Some(bytes);
        }
        // The browser's own copy may be stale or broken, so the second try goes past it.
        for cache in [RequestCache::Default, RequestCache::Reload] {
            let fetched =
                self.source.fetch(&entry.name, cache, entry.bytes, |bytes| self.report(bytes)).await;
            if let Some(mut bytes) = fetched.ok().filter(is_intact) {
                if let Some(store) = &self.store {
                    store.put(entry, &mut bytes).await.ok();
                }
                return Some(bytes);
            }
        }
        None
    }
}
