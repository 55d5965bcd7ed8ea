//! Downloads that fail, stop, or are not needed.

use std::fs;

use tests::{
    PASSAGE, QUESTION,
    command::{Scratch, files_under},
};

use crate::{ALERT, COMPUTED, DEVICE, assert_matches_the_command, computed, site::Site};

const FULL_QUOTA: &str =
    "Cache.prototype.put = () => Promise.reject(new DOMException('', 'QuotaExceededError'));";
const STALLED_SHARD: &str = "
    const get = fetch, stalls = caches.has('stalled');
    fetch = async (address, options) => String(address).includes('base-3') && !(await stalls)
        ? caches.open('stalled').then(() => new Promise(() => {}))
        : get(address, options);";

#[test]
#[ignore = "needs the built page"]
fn a_missing_or_corrupt_file_is_named_and_not_kept() {
    let scratch = Scratch::default();
    let site = Site::tiny(&scratch, "");
    let (tokenizer, shard) = (scratch.path("model/tokenizer.json"), scratch.path("model/base-1.safetensors"));
    let intact = [&tokenizer, &shard].map(|path| fs::read(path).unwrap());
    let mut corrupt = intact[1].clone();
    *corrupt.last_mut().unwrap() ^= 1;
    fs::write(&shard, corrupt).unwrap();
    fs::remove_file(&tokenizer).unwrap();

    let browser = site.open(&[], "");
    assert!(browser.text(ALERT).contains("tokenizer.json is missing or damaged"));
    fs::write(&tokenizer, &intact[0]).unwrap();
    browser.press("Try again");
    assert!(browser.text(ALERT).contains("base-1.safetensors is missing or damaged"));
    fs::write(&shard, &intact[1]).unwrap();
    assert_matches_the_command(&browser, &scratch, QUESTION);
}

#[test]
#[ignore = "needs the built page"]
fn a_full_quota_does_not_stop_the_model() {
    let scratch = Scratch::default();
    let site = Site::tiny(&scratch, FULL_QUOTA);
    assert_matches_the_command(&site.open(&[], ""), &scratch, QUESTION);
}

#[test]
#[ignore = "needs the built page"]
fn a_phone_is_asked_first_and_can_cancel_and_resume() {
    let site = Site::shipped_with(STALLED_SHARD);
    let browser = site.open_on_a_phone();
    browser.find("//p[contains(., 'a download of') and contains(., ' MB')]");
    assert_eq!(site.requests_for("safetensors"), 0);

    browser.press("Load the model");
    browser.script(
        "return new Promise(done => setInterval(async () => await caches.has('stalled') && done(), 50))",
    );
    assert!(browser.has("//progress[@value > 0 and @value < @max]"));
    browser.press("Cancel");
    browser.press("Load the model");
    browser.find(DEVICE);
    assert_eq!(site.requests_for("base-1"), 1);

    browser.fill("Passage 1", &[PASSAGE; 6].join(" "));
    browser.press("Ask");
    browser.press("Cancel");
    browser.find("//button[.='Load the model']");
    assert!(!browser.has(COMPUTED));
}

#[test]
#[ignore = "needs the built page"]
fn after_one_visit_the_page_works_offline() {
    let scratch = Scratch::default();
    let site = Site::tiny(&scratch, "");
    let (browser, url) = (site.open(&[], ""), site.url.clone());
    browser.find(DEVICE);
    browser.script("return navigator.serviceWorker.ready.then(() => null)");
    drop(site);
    browser.devtools("Network.clearBrowserCache", serde_json::json!({}));
    browser.visit(&format!("{url}?device=cpu"));
    assert_matches_the_command(&browser, &scratch, QUESTION);
    browser.find("//*[@id='results']//th[.='backbone']");
    browser.find("//option[starts-with(., 'Our study')]");
}

#[test]
#[ignore = "needs the built page"]
fn a_visitors_own_bundle_runs() {
    let (scratch, site) = (Scratch::default(), Site::shipped());
    drop(Site::tiny(&scratch, ""));
    let browser = site.open_on_a_phone();
    browser.click("//summary[.='Use your own model']");
    browser.choose("Choose a bundle’s files", &[scratch.path("model/manifest.json")]);
    assert!(browser.text(ALERT).contains("era.json is missing"));
    browser.choose("Choose a bundle’s files", &files_under(&scratch.path("model")));
    // The examples were recorded from another model, so this one must answer for itself.
    computed(&browser);
    assert_matches_the_command(&browser, &scratch, QUESTION);
    assert_eq!(site.requests_for("safetensors"), 0);
}
