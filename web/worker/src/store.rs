//! The model's files between visits. The page works without it.

use js_sys::{Array, Uint8Array};
use model::bundle::Manifest;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{Cache, Request, Response};
use worker::{Bundle, MANIFEST};

use crate::page::scope;

#[derive(Clone)]
pub struct Store(Cache, Bundle);

impl Store {
    pub async fn open(bundle: Bundle) -> Result<Self, JsValue> {
        // Pages under other paths of the same origin may have other models.
        let name = format!(
            "era-model {}{}",
            scope().location().pathname(),
            if bundle == Bundle::Large { " large" } else { "" }
        );
        Ok(Self(JsFuture::from(scope().caches()?.open(&name)).await?.dyn_into()?, bundle))
    }

    pub async fn get(&self, name: &str) -> Result<Vec<u8>, JsValue> {
        let response: Response =
            JsFuture::from(self.0.match_with_str(&self.1.path(name))).await?.dyn_into()?;
        Ok(Uint8Array::new(&JsFuture::from(response.array_buffer()?).await?).to_vec())
    }

    pub async fn put(&self, name: &str, bytes: &mut [u8]) -> Result<(), JsValue> {
        let response = Response::new_with_opt_u8_array(Some(bytes))?;
        JsFuture::from(self.0.put_with_str(&self.1.path(name), &response)).await.map(drop)
    }

    pub async fn last_whole(&self) -> Option<Manifest> {
        Manifest::parse(&self.get(MANIFEST).await.ok()?).ok()
    }

    /// Once all of its files are stored. Only now do those of the version before it go.
    pub async fn settle_on(&self, manifest: &Manifest) -> Result<(), JsValue> {
        self.put(MANIFEST, &mut serde_json::to_vec(manifest).expect("a manifest is plain data")).await?;
        let kept: Vec<String> =
            manifest.entries().map(|entry| entry.sha256.clone()).chain([MANIFEST.into()]).collect();
        for request in Array::from(&JsFuture::from(self.0.keys()).await?) {
            let request: Request = request.unchecked_into();
            if !kept.iter().any(|name| request.url().ends_with(name)) {
                JsFuture::from(self.0.delete_with_request(&request)).await?;
            }
        }
        Ok(())
    }
}
