//! Files in and out, and what the browser says about the device.

use gloo_file::{Blob, File, FileList, ObjectUrl};
use js_sys::Reflect;
use leptos::{prelude::*, wasm_bindgen::prelude::*};
use web_sys::{FocusOptions, HtmlAnchorElement, HtmlElement, UrlSearchParams};
use worker::Preference;

const MAX_FILE_MB: u64 = 20;

pub async fn fetch(address: &str) -> Option<String> {
    gloo_net::http::Request::get(address)
        .send()
        .await
        .ok()
        .filter(gloo_net::http::Response::ok)?
        .text()
        .await
        .ok()
}

pub fn files(list: Option<web_sys::FileList>) -> Vec<File> {
    list.map_or_else(Vec::new, |list| FileList::from(list).to_vec())
}

pub fn require_small(file: &File) -> Result<(), String> {
    let name = file.name();
    if file.size() > MAX_FILE_MB * 1_000_000 {
        return Err(format!("{name} is larger than {MAX_FILE_MB} MB. Choose a smaller file."));
    }
    Ok(())
}

pub async fn read_text(file: &File) -> Result<String, String> {
    require_small(file)?;
    let name = file.name();
    let text = gloo_file::futures::read_as_text(file).await.ok();
    text.filter(|text| !text.contains(['\0', char::REPLACEMENT_CHARACTER]))
        .ok_or(format!("{name} is not UTF-8 text. Save it as plain text in UTF-8, or paste its words."))
}

pub fn save(name: &str, kind: &str, contents: &str) {
    let address = ObjectUrl::from(Blob::new_with_options(contents, Some(kind)));
    let link: HtmlAnchorElement = document().create_element("a").expect("a is a tag").unchecked_into();
    link.set_href(&address);
    link.set_download(name);
    link.click();
    // Some browsers read the address only after the click returns.
    set_timeout(move || drop(address), std::time::Duration::from_secs(60));
}

pub fn scroll_to(id: &str) {
    document().get_element_by_id(id).inspect(|element| element.scroll_into_view());
}

pub fn focus(id: &str) {
    let options = FocusOptions::new();
    options.set_prevent_scroll(true);
    document()
        .get_element_by_id(id)
        .map(|it| it.unchecked_into::<HtmlElement>().focus_with_options(&options));
}

/// Brings an element's top into view and focuses it. If it is in view, the focus stays where the visitor works.
pub fn reveal(id: &str) {
    const LEAST_SHOWN: f64 = 160.0;
    let height = window().inner_height().ok().and_then(|it| it.as_f64()).unwrap_or_default();
    let top = document().get_element_by_id(id).map_or(0.0, |it| it.get_bounding_client_rect().top());
    if !(0.0..height - LEAST_SHOWN).contains(&top) {
        scroll_to(id);
        focus(id);
    }
}

pub fn is_typing() -> bool {
    document().active_element().is_some_and(|it| it.matches("textarea, [type=text]") == Ok(true))
}

pub fn has_open_dialog() -> bool {
    document().query_selector("dialog[open]").is_ok_and(|found| found.is_some())
}

/// From `?device=cpu` or `?device=webgpu`.
pub fn preference() -> Preference {
    let parameters = window().location().search().and_then(|search| UrlSearchParams::new_with_str(&search));
    let name = parameters.ok().and_then(|parameters| parameters.get("device")).unwrap_or_default();
    match name.to_lowercase().as_str() {
        "cpu" => Preference::Cpu,
        "webgpu" => Preference::WebGpu,
        _ => Preference::Auto,
    }
}

fn of_navigator(path: &[&str]) -> JsValue {
    let get = |object: JsValue, key: &&str| Reflect::get(&object, &(*key).into()).unwrap_or_default();
    path.iter().fold(window().navigator().into(), get)
}

fn matches(media: &str) -> bool {
    window().match_media(media).ok().flatten().is_some_and(|query| query.matches())
}

pub fn is_small_or_metered() -> bool {
    matches("(max-width: 600px)")
        || matches("(pointer: coarse)")
        || of_navigator(&["connection", "saveData"]).is_truthy()
        || of_navigator(&["connection", "type"]) == "cellular"
        || of_navigator(&["deviceMemory"]).as_f64().is_some_and(|gib| gib <= 2.0)
}

/// A page that is served over plain HTTP has no "clipboard", "storage" or "serviceWorker".
pub fn has(feature: &str) -> bool {
    of_navigator(&[feature]).is_truthy()
}
