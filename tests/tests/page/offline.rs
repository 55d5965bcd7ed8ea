//! The last whole version stays until the next is whole.

use serde_json::json;
use tests::{QUESTION, browser::Browser, command::Scratch};

use crate::{DEVICE, RECORDED, assert_matches_the_command, site::Site};

const READY: &str = "//*[@id='offline' and .='Ready offline']";

fn go_offline(site: Site, browser: &Browser) {
    let url = format!("{}?device=cpu", site.url);
    drop(site);
    browser.devtools("Network.clearBrowserCache", json!({}));
    browser.visit(&url);
}

#[test]
#[ignore = "needs the built page"]
fn after_one_visit_the_page_works_offline_and_says_so_only_then() {
    let scratch = Scratch::default();
    let site = Site::tiny(&scratch, "");
    site.replace("study/report.json", Some("cut"));
    let browser = site.open(&[], "");
    browser.find("//*[@id='offline' and starts-with(., 'Not saved')]");
    site.replace("study/report.json", None);
    browser.press("Save again");
    browser.find(READY);
    go_offline(site, &browser);
    assert_matches_the_command(&browser, &scratch, QUESTION);
    browser.find("//*[@id='results']//th[b='backbone']");
    browser.find("//option[starts-with(., 'Our study')]");
    browser.resize(360, 740);
    browser.reload();
    browser.find("//p[contains(., 'already on this device')]");
}

#[test]
#[ignore = "needs the built page"]
fn an_update_that_is_cut_leaves_the_last_page_and_model() {
    let scratch = Scratch::default();
    let site = Site::tiny(&scratch, "");
    let browser = site.open(&[], "");
    browser.find(READY);

    scratch.era("run tiny.toml --out other --set seed=5 --set quantisation.blocks=nf4");
    scratch.era("export --adapter other --out model");
    site.replace("model/heads.safetensors", Some("cut"));
    let next =
        |hash: &str| json!({"version": "next", "files": {"./": "", "recorded.jsonl": hash}}).to_string();
    site.replace("offline.json", Some(&next(&format!("sha256-{}=", "A".repeat(43)))));
    site.replace("", Some("<h1>Next</h1>"));
    browser.reload();
    browser.find(RECORDED);
    browser.find(&format!("{DEVICE}/parent::p[contains(., 'the stored version')]"));
    assert_matches_the_command(&browser, &scratch, QUESTION);

    site.replace("offline.json", Some(&next("")));
    browser.reload();
    go_offline(site, &browser);
    browser.find("//h1[.='Next']");
}
