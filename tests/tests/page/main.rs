//! The release page in a browser, under a sub-path. `cargo xtask test` builds `dist/` and runs these.

mod devices;
mod documents;
mod history;
mod instrument;
mod layout;
mod loading;
mod offline;
mod site;
mod soak;
mod story;

use serde_json::Value;
use tests::{
    PASSAGE,
    browser::Browser,
    command::{Scratch, parse_lines},
};

const SCRIPT_PASSAGE: &str = "<script>document.title = 'ran'</script> Ferries stopped in 1932.";
const COMPUTED: &str = "//*[@id='origin' and starts-with(., 'Computed')]";
const RECORDED: &str = "//*[@id='origin' and starts-with(., 'Recorded')]";
const HOME: &str = "\u{e011}";
const ALERT: &str = "//*[@role='alert']";
const DEVICE: &str = "//*[@id='device']";

/// Waits for the model's Assessment of the text in the form.
#[track_caller]
fn computed(browser: &Browser) -> Value {
    browser.find(&format!("{COMPUTED} | {ALERT}"));
    assert!(!browser.has(ALERT), "the page says: {}", browser.text(ALERT));
    assessment(browser)
}

fn assessment(browser: &Browser) -> Value {
    serde_json::from_str(&browser.text("//*[@id='assessment' and normalize-space()]")).unwrap()
}

#[track_caller]
fn ask(browser: &Browser, question: &str, passages: [&str; 2]) -> Value {
    browser.fill("Question", question);
    browser.fill("Passage 1", passages[0]);
    browser.fill("Passage 2", passages[1]);
    browser.press("Ask");
    computed(browser)
}

/// `scratch` has the run that the page serves, unless that is the shipped model.
#[track_caller]
fn assert_matches_the_command(browser: &Browser, scratch: &Scratch, question: &str) {
    let page = ask(browser, question, [PASSAGE, SCRIPT_PASSAGE]);
    let adapter = if scratch.path("run").exists() { "--adapter|run|" } else { "" };
    let arguments =
        format!("ask|{adapter}--json|--question|{question}|--context|{PASSAGE}|--context|{SCRIPT_PASSAGE}");
    let native = parse_lines(&scratch.era(&arguments)).remove(0);
    let alphas = |one: &Value| {
        [0, 1, 2, 3]
            .map(|class| ["rag", "param"].map(|head| one[head]["alpha"][class].as_f64().unwrap()))
            .concat()
    };
    let errors =
        alphas(&page).into_iter().zip(alphas(&native)).map(|(page, native)| (page / native - 1.0).abs());
    let worst = errors.fold(0.0, f64::max);
    println!("α differs by at most {worst:.1e} of its value");
    assert!(worst < 0.01, "{page} against {native}");
    for key in ["answer", "memory_answer", "context_answer"] {
        assert_eq!(page[key], native[key], "{key}");
    }
    assert!(
        (page["contradiction"].as_f64().unwrap() - native["contradiction"].as_f64().unwrap()).abs() < 0.01
    );
    assert!(browser.text("//*[@id='verdict']").contains(native["answer"].as_str().unwrap_or("I don't know")));
}
