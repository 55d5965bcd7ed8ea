//! The model's files between visits. The page works without it, so its failures are ignored.

use js_sys::{Array, Uint8Array};
use model::bundle::{Entry, Manifest};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{Cache, Request, Response};

use crate::page::scope;

pub struct Store(Cache);

fn key(entry: &Entry) -> String {
    format!("model/{}", entry.sha256)
}

impl Store {
    /// Drops the files that `manifest` does not have.
    pub async fn open(manifest: &Manifest) -> Result<Self, JsValue> {
        // Pages under other paths of the same origin may have other models.
        let name = format!("era-model {}", scope().location().pathname());
        let cache: Cache = JsFuture::from(scope().caches()?.open(&name)).await?.dyn_into()?;
        for request in Array::from(&JsFuture::from(cache.keys()).await?) {
            let request: Request = request.unchecked_into();
            if !manifest.entries().any(|entry| request.url().ends_with(&key(entry))) {
                JsFuture::from(cache.delete_with_request(&request)).await?;
            }
        }
        Ok(Self(cache))
    }

    pub async fn get(&self, entry: &Entry) -> Result<Vec<u8>, JsValue> {
        let response: Response = JsFuture::from(self.0.match_with_str(&key(entry))).await?.dyn_into()?;
        Ok(Uint8Array::new(&JsFuture::from(response.array_buffer()?).await?).to_vec())
    }

    pub async fn put(&self, entry: &Entry, bytes: &mut [u8]) -> Result<(), JsValue> {
        let response = Response::new_with_opt_u8_array(Some(bytes))?;
        JsFuture::from(self.0.put_with_str(&key(entry), &response)).await.map(drop)
    }
}
