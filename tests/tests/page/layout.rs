//! What is in view, for a visitor and for an audience.

use serde_json::json;
use tests::browser::Browser;

use crate::{ALERT, HOME, site::Site};

const PAGE_DOWN: &str = "\u{e00f}";

/// Those of the selectors' elements that are shown, and reach past the window or an element that scrolls.
#[track_caller]
fn assert_in_view(browser: &Browser, selectors: &str) {
    let outside = browser.script(&format!(
        "const shown = [...document.querySelectorAll('{selectors}')].filter(it => it.offsetParent !== null || it.getClientRects().length);
         const isCut = it => {{
             const box = it.getBoundingClientRect(), frame = it.closest('.inputs')?.getBoundingClientRect();
             return box.top < -1 || box.bottom > (frame?.bottom ?? innerHeight) + 1 || box.bottom > innerHeight + 1 || box.right > innerWidth + 1
                 || (it.matches('.editor') && it.scrollHeight > it.clientHeight + 1);
         }};
         return shown.length ? shown.filter(isCut).map(it => it.outerHTML.slice(0, 60)) : ['nothing']"
    ));
    assert_eq!(outside, json!([]), "of {selectors}, on “{}”", browser.value("Question"));
}

#[test]
#[ignore = "needs the built page"]
fn the_first_screen_has_the_untrained_model_make_something_up() {
    let site = Site::shipped();
    let browser = site.open_on_a_phone();
    browser.find("//*[@id='verdict']/*[contains(@class, 'abstained')]");
    browser.find("//*[@id='backbone']/*[@class='answer']");
    for (width, height) in [(390, 844), (1280, 720), (1920, 1080)] {
        browser.resize(width, height);
        assert_in_view(&browser, "#verdict, #backbone");
    }
    for (example, sides) in
        [("A passage lies", "memory says Spain"), ("Passages disagree", "Passage 2 says 1948")]
    {
        browser.press(example);
        assert!(browser.text("//*[@class='warning']").contains(sides));
    }
    let small = "return [...document.querySelectorAll('button, summary')].filter(it => it.offsetParent && it.offsetHeight < 24).length";
    assert_eq!(browser.script(small), 0);
}

#[test]
#[ignore = "needs the built page"]
fn every_example_fits_a_projector() {
    let site = Site::shipped();
    let browser = site.open_on_a_phone();
    browser.press("Present");
    let examples =
        browser.script("return document.querySelectorAll('.examples button').length").as_u64().unwrap();
    for (width, height) in [(1024, 768), (1280, 720), (1920, 1080)] {
        browser.resize(width, height);
        for _ in 0..examples {
            let note = browser.text("//*[@class='note']");
            browser.type_into("//button[.='Reset']", PAGE_DOWN);
            assert_ne!(browser.text("//*[@class='note']"), note);
            assert_in_view(&browser, "body, #question, .editor, #result, .belief svg");
            let tracks = "return new Set([...document.querySelectorAll('#result .track')].map(it => it.offsetWidth)).size";
            assert_eq!(browser.script(tracks), 1, "the meters share one scale");
        }
    }
    browser.press("Share");
    browser.find("//dialog[@open]");
    assert_in_view(&browser, "#qr");
    assert!(
        browser.script("return document.getElementById('qr').clientHeight / innerHeight").as_f64()
            > Some(0.9)
    );
}

#[test]
#[ignore = "needs the built page"]
fn a_result_comes_into_view() {
    let site = Site::shipped_with("throw new Error();");
    let browser = site.open_on_a_phone();
    let has_focus =
        |id: &str| browser.script(&format!("return document.activeElement.id === '{id}'")) == true;
    browser.press("From the passage");
    browser.press("Add a distractor");
    assert_in_view(&browser, "#verdict");
    assert!(has_focus("result"));

    browser.resize(1366, 657);
    browser.press("From the passage");
    browser.type_into("//*[@id='lab']//input[@type='range']", HOME);
    assert_in_view(&browser, "#lab .reading");
    browser.press("Share");
    browser.find("//dialog[@open]");
    assert_in_view(&browser, "#qr, #link");
    browser.press("Close");
    browser.press("Load the model");
    browser.find(ALERT);
    browser.script("return new Promise(requestAnimationFrame)");
    assert_in_view(&browser, "#load-failure");
    assert!(has_focus("load-failure"));
}
