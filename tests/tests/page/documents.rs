//! A visitor's own documents, the larger model, and a server's.

use std::fs;

use tests::{
    QUESTION,
    browser::Browser,
    command::{Scratch, parse_lines},
    fixture, repository,
    serving::Serving,
};

use crate::{ALERT, DEVICE, ask, assert_matches_the_command, computed, site::Site};

#[test]
#[ignore = "needs the built page"]
fn a_pdf_a_docx_and_markdown_give_the_same_answers_and_the_reader_comes_only_for_them() {
    let site = Site::shipped();
    let browser = site.open(&[], "");
    browser.find("//*[@id='offline' and .='Ready offline']");
    assert_eq!(site.requests_for("era-reader"), 0);
    let answers = ["md", "docx", "pdf"].map(|ending| {
        ["Passage 1", "Passage 2"].iter().for_each(|label| browser.fill(label, ""));
        browser.choose("Add documents", &[fixture(&format!("documents/manual.{ending}"))]);
        browser.find("//*[textarea/@id='passage-1']/div[contains(., 'Orvane')]");
        ["How much does the tank hold?", "How long does the warranty last?"].map(|question| {
            browser.fill("Question", question);
            browser.press("Ask");
            computed(&browser)["answer"].clone()
        })
    });
    assert!(answers[0][0] == "1.7 litres" && answers.iter().all(|one| *one == answers[0]), "{answers:?}");
    let verdict = browser.text("//*[@id='verdict']");
    assert!(
        verdict.contains("page 3, under “Spare parts”") && verdict.contains("well they match the question"),
        "{verdict}"
    );
    browser.find("//*[@id='passages']/li[1]/div[1][.//mark and contains(., 'warranty')]");

    browser.choose("Add documents", &[fixture("documents/scan.pdf")]);
    browser.find(&format!("{ALERT}[starts-with(., 'scan.pdf was not read') and contains(., 'OCR')]"));
}

#[test]
#[ignore = "needs the built page"]
fn the_large_model_is_offered_with_its_size_and_is_kept_beside_the_small_one() {
    let site = Site::shipped();
    let browser = site.open(&[], "");
    browser.find("//*[@id='models']/button[1][contains(., 'on this device')]");
    assert_eq!(site.requests_for("large/base"), 0);
    browser.click("//*[@id='models']/button[2][contains(., ' MB)')]");
    browser.find("//*[@id='models']/button[2][contains(., 'on this device')]");
    let passage = "The Velmont Bridge opened in 1931.";
    let native =
        Scratch::default().era(&format!("ask|--json|--adapter|large|{QUESTION}|--context|{passage}"));
    let [page, native] = [ask(&browser, QUESTION, [passage, ""]), parse_lines(&native).remove(0)]
        .map(|one| one["rag"]["alpha"][2].as_f64().unwrap());
    assert!((page / native - 1.0).abs() < 0.02, "{page} against {native}");

    let shards = site.requests_for("safetensors");
    browser.click("//*[@id='models']/button[1]");
    assert_matches_the_command(&browser, &Scratch::default(), QUESTION);
    assert_eq!(site.requests_for("safetensors"), shards);
}

#[test]
#[ignore = "needs the built page"]
fn a_served_page_asks_the_servers_model_and_says_so() {
    let scratch = Scratch::default();
    scratch.era("run tiny.toml --out run");
    let dist = fs::canonicalize(repository().join("dist")).unwrap();
    let (serving, browser) = (
        Serving::start(&scratch, &format!("--adapter run --page {}", dist.display())),
        Browser::chromium(&[]),
    );
    browser.visit(&format!("http://{}/", serving.address));
    assert_matches_the_command(&browser, &scratch, QUESTION);
    assert!(browser.text(DEVICE) == "run" && browser.text("//header").contains("goes to the server"));
    browser.find("//*[@id='passages']/li[1][contains(., 'Alone')]");
    assert_eq!(browser.script("return performance.getEntriesByType('resource').filter(one => /model|worker/.test(one.name)).length"), 0);
    drop(serving);
    browser.fill("Question", "Still there?");
    browser.find(&format!("{ALERT}[contains(., 'the server does not answer')]"));
}
