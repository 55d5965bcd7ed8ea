//! The lab, as a visitor uses it.

use std::{fs, thread, time::Duration};

use serde_json::{Value, json};
use tests::{
    browser::Browser,
    command::{Scratch, parse_lines},
};

use crate::{ALERT, HOME, ask, assessment, computed, site::Site};

const VERDICT: &str = "//*[@id='verdict']";
const LEFT: &str = "\u{e012}";
const RIGHT: &str = "\u{e014}";

#[test]
#[ignore = "needs the built page"]
fn each_what_if_edits_the_text_and_asks_again() {
    let site = Site::shipped();
    let browser = site.open(&[], "");
    let after = |what_if: &str| {
        browser.press("From the passage");
        browser.press(what_if);
        computed(&browser)["answer"].clone()
    };
    assert_eq!(after("Remove the answer’s sentence"), Value::Null);
    assert_eq!(browser.value("Passage 1"), "Harrowmere began as a ferry crossing.");
    assert_eq!(after("Swap in a false answer"), "Martin Ashby");
    assert_eq!(after("Remove all passages"), Value::Null);
    assert!(browser.text(VERDICT).contains("there is no passage"));
    assert_eq!(after("Add a distractor"), "Edda Quillon");
    assert!(browser.value("Passage 2").contains("museum"));

    browser.press("Leave each passage out");
    browser.find("//*[@id='passages']/li[1][.//mark[.='Edda Quillon'] and contains(., 'It mattered')]");
    browser.find("//*[@id='passages']/li[2][contains(., 'the reply is the same')]");
    browser.find("//*[@id='passages']/li[1][contains(., 'Alone, it gives “Edda Quillon”')]");
    assert!(assessment(&browser)["backbone_answer"].is_string());
}

#[test]
#[ignore = "needs the built page"]
fn the_evidence_is_marked_and_belief_follows_the_sentences_as_in_the_command() {
    let (scratch, site) = (Scratch::default(), Site::shipped());
    let (browser, question) = (site.open(&[], ""), "When did the bridge open?");
    let passages = ["Reed died in 1931.", "The river is wide. The bridge opened in 1931."];
    ask(&browser, question, passages);
    assert!(browser.text(VERDICT).contains("from passage 2"));
    browser.find("//*[textarea/@id='passage-2']/div/mark[.='1931']");
    browser.find("//*[@id='passages']/li[2]/div[2][.//mark and contains(., '“1931”')]");
    browser.find("//*[@id='passages']/li[2]/div[1][contains(., 'no answer')]");

    let native = scratch.era(&format!(
        "ask|--json|--by-sentence|{question}|--context|{}|--context|{}",
        passages[0], passages[1]
    ));
    let supported = |one: &Value| [0, 1, 2].map(|at| one["sentences"][at]["supported"].as_f64().unwrap());
    let (page, native) = (supported(&assessment(&browser)), supported(&parse_lines(&native)[0]));
    assert!(
        page.iter().zip(native).all(|(page, native)| (page - native).abs() < 0.02),
        "{page:?} against {native:?}"
    );
}

#[test]
#[ignore = "needs the built page"]
fn a_share_link_brings_back_the_whole_state() {
    let scratch = Scratch::default();
    let site = Site::tiny(&scratch, "");
    let browser = site.open(&[], "");
    ask(&browser, "Who’s #1 & why?", ["100% Zoë\n+ Léa", "a=b"]);
    browser.click("//input[@aria-label='Use number 1']");
    let sent = computed(&browser);
    browser.press("Share");
    browser.find("//*[@id='qr']");
    let link = browser.value("Link");

    let friend = Browser::chromium(&[]);
    friend.visit(&link);
    assert_eq!(computed(&friend)["rag"], sent["rag"]);
    assert_eq!([friend.value("Question"), friend.value("Passage 1")], ["Who’s #1 & why?", "100% Zoë\n+ Léa"]);
    assert_eq!(browser.script("return location.hash"), "", "the browser's history gets no text");
    browser.script("navigator.clipboard.writeText = () => Promise.reject()");
    browser.press("Copy the link");
    browser.find("//button[starts-with(., 'Not copied')]");
    browser.reload();
    assert_eq!(browser.value("Passage 1"), "100% Zoë\n+ Léa", "a reload keeps the text");
    friend.visit(&link.replace("#v=1", "#v=9"));
    assert!(friend.text(ALERT).contains("newer version"));
}

#[test]
#[ignore = "needs the built page"]
fn files_become_passages_and_too_much_text_meets_a_limit() {
    let (scratch, site) = (Scratch::default(), Site::shipped());
    let browser = site.open_on_a_phone();
    let utf16: Vec<u8> = "\u{feff}Zoë won.\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(scratch.path("notepad.txt"), utf16).unwrap();
    fs::write(scratch.path("scan.pdf"), b"%PDF\0\xff").unwrap();
    browser.choose("Add documents", &[scratch.path("notepad.txt"), scratch.path("scan.pdf")]);
    browser.find(&format!("{ALERT}[starts-with(., 'scan.pdf was not read: it is damaged')]"));
    assert_eq!(browser.value("Passage 2"), "Zoë won.");

    browser.script(
        "const dataTransfer = new DataTransfer();
         dataTransfer.items.add(new File(['Dropped.'], 'a.txt'));
         document.querySelector('form.card').dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true }))",
    );
    assert_eq!(browser.value("Passage 3"), "Dropped.");

    browser.click("//*[@id='passage-3']");
    browser.devtools("Input.insertText", json!({"text": "word ".repeat(200_000)}));
    browser.press("Ask");
    assert_eq!(
        browser.text(ALERT),
        "Passage 3 has 1000008 characters, and the limit is 500000. Shorten it, or switch it off."
    );
    assert_eq!(browser.value("Passage 3").len(), 1_000_008);
    browser.click("//input[@aria-label='Use number 3']");
    assert!(!browser.has(ALERT));
    browser.click("//button[@aria-label='Remove number 3']");
    assert!(!browser.has("//*[@id='passage-3']"));
}

#[test]
#[ignore = "needs the built page"]
fn a_presenter_needs_only_the_keyboard_and_the_recordings() {
    let site = Site::shipped();
    let browser = site.open_on_a_phone();
    let (first, present) = (browser.value("Passage 1"), "//button[.='Present']");
    browser.type_into(present, &format!(" {RIGHT}"));
    assert!(browser.has("/html[@data-presenting]"));
    assert_ne!(browser.value("Passage 1"), first);
    browser.type_into(present, &format!("{LEFT}{LEFT}"));
    assert!(browser.has("//button[.='A mistake' and @aria-pressed='true']"));
    browser.press("Reset");
    assert_eq!(browser.value("Passage 1"), first);

    browser.press("Present");
    browser.press("From the passage");
    let answer = assessment(&browser)["answer"].clone();
    browser.type_into("//*[@id='lab']//input[@type='range']", HOME);
    assert!(browser.text("//*[@id='threshold']").starts_with("No threshold meets"));
    assert_eq!([&assessment(&browser)["answer"], &assessment(&browser)["withheld"]], [&Value::Null, &answer]);
    assert_eq!(site.requests_for("safetensors"), 0);
}

#[test]
#[ignore = "needs the built page"]
fn the_assessment_and_a_figure_can_be_saved() {
    let (scratch, site) = (Scratch::default(), Site::shipped());
    let browser = site.open_on_a_phone();
    browser.devtools(
        "Browser.setDownloadBehavior",
        json!({"behavior": "allow", "downloadPath": scratch.path("")}),
    );
    let saved = |name: &str| {
        (0..300)
            .take_while(|_| !scratch.path(name).exists())
            .for_each(|_| thread::sleep(Duration::from_millis(100)));
        scratch.read(name)
    };
    browser.press("A passage lies");
    browser.press("Save as JSON");
    let shown = assessment(&browser);
    assert_eq!(serde_json::from_str::<Value>(&saved("assessment.json")).unwrap(), shown);
    browser.click("//button[@aria-label='Save SVG: Contradiction']");
    let figure = saved("era-contradiction.svg");
    assert!(figure.starts_with("<svg xmlns=\"http://www.w3.org/2000/svg\""));
    assert!(figure.contains("<title>Contradiction</title><rect"));
    assert!(figure.contains(&format!("contradiction = {:.2}", shown["contradiction"].as_f64().unwrap())));
}
