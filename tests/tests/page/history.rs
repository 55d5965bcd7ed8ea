//! The visitor's text is never lost.

use tests::browser::Browser;

use crate::{RECORDED, site::Site};

const MINE: &str = "My own paragraph. It is dear to me.";
const CONTROL_Z: &str = "\u{e009}z";

#[track_caller]
fn assert_shows(browser: &Browser, text: &str) {
    browser.find(&format!("//*[@class='editor']/div[.='{text}']"));
    assert_eq!(browser.value("Passage 1"), text);
}

#[test]
#[ignore = "needs the built page"]
fn undo_and_back_restore_what_a_click_replaced() {
    let site = Site::shipped();
    let browser = site.open_on_a_phone();
    browser.fill("Passage 1", MINE);
    let clicks = [
        "//button[.='Gibberish']",
        "//button[.='Reset']",
        "//button[.='Open it in the lab']",
        "//button[@aria-label='Remove number 1']",
    ];
    for click in clicks {
        for way in ["Undo", "Back", "Control+Z"] {
            browser.click(click);
            assert_ne!(browser.value("Passage 1"), MINE);
            match way {
                "Undo" => browser.press("Undo"),
                "Back" => browser.back(),
                _ => browser.type_into("//*[@id='passage-1']", CONTROL_Z),
            }
            assert_shows(&browser, MINE);
        }
    }
    browser.press("Remove all passages");
    browser.back();
    browser.find("//*[contains(@class, 'passage') and not(contains(@class, 'off'))][label='Passage 1']");
}

#[test]
#[ignore = "needs the built page"]
fn each_entry_of_the_history_has_its_own_text_and_no_address_shows_it() {
    let site = Site::shipped();
    let browser = site.open_on_a_phone();
    let example = browser.value("Passage 1");
    browser.script("location.hash = 'v=1&q=Why&p=Linked.'");
    assert_shows(&browser, "Linked.");
    browser.back();
    assert_shows(&browser, &example);
    browser.find(RECORDED);

    browser.fill("Passage 1", MINE);
    browser.click("//a[.='How it works']");
    browser.reload();
    assert_shows(&browser, MINE);
    assert_eq!(browser.script("return location.hash"), "#story");
    browser.type_into("//*[@id='passage-1']", "!");
    browser.reload();
    assert_shows(&browser, &format!("{MINE}!"));
}
