//! The release page in Chromium, under a sub-path. `cargo xtask test` builds `dist/` and runs these.

use std::{fs::File, path::PathBuf};

use serde_json::Value;
use tests::{
    PASSAGE, QUESTION,
    browser::{Browser, SOFTWARE_WEBGPU},
    command::{Scratch, parse_lines},
    repository,
    server::Server,
};
use tiny_http::{Header, Response};

const SECOND_PASSAGE: &str = "<script>alert(1)</script> Ferries stopped in 1932.";
const SETTLED: &str = "//*[@id='assessment' and text()] | //*[@role='alert']";

/// Serves `dist/` under `/x/`, with `model/` from another folder. Like many hosts, it answers for a
/// missing file with the page.
fn serve(model: PathBuf) -> Server {
    Server::start(move |request| {
        let dist = repository().join("dist");
        let Some(name) = request.url().split('?').next().unwrap().strip_prefix("/x/") else {
            return Response::empty(404).boxed();
        };
        let path = name.strip_prefix("model/").map_or(dist.join(name), |name| model.join(name));
        let path = if path.is_file() { path } else { dist.join("index.html") };
        let kind = match path.extension().and_then(|end| end.to_str()) {
            Some("html") => "text/html",
            Some("js") => "text/javascript",
            Some("css") => "text/css",
            Some("wasm") => "application/wasm",
            _ => "application/octet-stream",
        };
        Response::from_file(File::open(path).unwrap())
            .with_header(Header::from_bytes("Content-Type", kind).unwrap())
            .boxed()
    })
}

fn tiny_site(scratch: &Scratch) -> Server {
    scratch.era("run tiny.toml --out run --set quantisation.blocks=nf4");
    scratch.era("export --adapter run --out model");
    serve(scratch.path("model"))
}

/// The Assessment's JSON, or the error that the page shows.
fn ask(browser: &Browser, question: &str) -> String {
    browser.fill("Question", question);
    browser.fill("Passage 1", PASSAGE);
    browser.fill("Passage 2", SECOND_PASSAGE);
    browser.press("Ask");
    browser.text(SETTLED)
}

fn assert_matches_the_command(scratch: &Scratch, adapter: &str, browser: &Browser, question: &str) {
    let shown = ask(browser, question);
    let page: Value = serde_json::from_str(&shown).unwrap_or_else(|_| panic!("the page says: {shown}"));
    let arguments =
        format!("ask|{adapter}--json|--question|{question}|--context|{PASSAGE}|--context|{SECOND_PASSAGE}");
    let native = parse_lines(&scratch.era(&arguments)).remove(0);
    let alphas = |one: &Value| {
        [0, 1, 2, 3]
            .map(|class| ["rag", "param"].map(|head| one[head]["alpha"][class].as_f64().unwrap()))
            .concat()
    };
    let worst = alphas(&page)
        .into_iter()
        .zip(alphas(&native))
        .map(|(page, native)| (page / native - 1.0).abs())
        .fold(0.0, f64::max);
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

#[test]
#[ignore = "needs the built page: `cargo xtask test` runs it"]
fn page_runs_the_shipped_model_on_the_cpu() {
    // A software adapter is slower than the CPU path, so the page must pass it over.
    let (site, browser) = (serve(repository().join("dist/model")), Browser::start(&SOFTWARE_WEBGPU));
    browser.visit(&format!("{}/x/", site.url));
    for question in [QUESTION, "who painted the bridge"] {
        assert_matches_the_command(&Scratch::default(), "", &browser, question);
    }
    assert!(browser.text("//*[@id='device']").starts_with("CPU"));
}

#[test]
#[ignore = "needs the built page: `cargo xtask test` runs it"]
fn page_runs_a_tiny_model_through_webgpu_and_falls_back_without_it() {
    let scratch = Scratch::default();
    let site = tiny_site(&scratch);
    for (flags, device) in [(&SOFTWARE_WEBGPU[..], "WebGPU"), (&["--disable-gpu"][..], "CPU")] {
        let browser = Browser::start(flags);
        browser.visit(&format!("{}/x/?device=webgpu", site.url));
        assert_matches_the_command(&scratch, "--adapter|run|", &browser, QUESTION);
        let badge = browser.text("//*[@id='device']");
        assert!(badge.starts_with(device), "{badge}");
    }
}

#[test]
#[ignore = "needs the built page: `cargo xtask test` runs it"]
fn page_names_a_missing_file_and_recovers() {
    let scratch = Scratch::default();
    let (site, browser) = (tiny_site(&scratch), Browser::start(&[]));
    let (file, hidden) = (scratch.path("model/tokenizer.json"), scratch.path("hidden"));
    std::fs::rename(&file, &hidden).unwrap();
    browser.visit(&format!("{}/x/", site.url));
    let message = ask(&browser, QUESTION);
    assert!(message.contains("tokenizer.json"), "{message}");
    std::fs::rename(&hidden, &file).unwrap();
    assert_matches_the_command(&scratch, "--adapter|run|", &browser, QUESTION);
}
