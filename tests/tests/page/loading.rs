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
    let browser = site.open(&[], "");
    assert_matches_the_command(&browser, &scratch, QUESTION);
    assert!(browser.text("//*[@id='offline']").contains("would not store"));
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

    browser.paste("Passage 1", &[PASSAGE; 20].join(" "));
    browser.press("Ask");
    browser.press("Cancel");
    browser.find("//button[.='Cancel' and @hidden]");
    assert!(!browser.has(COMPUTED) && browser.has(DEVICE));
    assert_matches_the_command(&browser, &Scratch::default(), QUESTION);
}

#[test]
#[ignore = "needs the built page"]
fn a_worker_that_did_not_arrive_is_named_and_tried_again() {
    let scratch = Scratch::default();
    for file in ["era-worker_bg.wasm", "era-worker.js", "era-worker_loader.js"] {
        let site = Site::tiny(&scratch, "");
        site.replace(file, Some("cut ("));
        let browser = site.open(&[], "");
        assert!(browser.text(ALERT).contains("its code did not arrive"), "{file}");
        site.replace(file, None);
        browser.press("Try again");
        assert!(!browser.text(DEVICE).contains("first attempt"));
    }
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
    browser.press("Share");
    browser.find("//dialog/p[contains(., 'does not carry your choice of model')]");
}
