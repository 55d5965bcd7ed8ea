//! The chapters with no model loaded, and the whole page for everyone.

use std::fs;

use serde_json::{Value, json};
use tests::{
    command::{Scratch, question},
    repository,
};

use crate::{ALERT, HOME, assessment, site::Site};

const END: &str = "\u{e010}";

#[test]
#[ignore = "needs the built page"]
fn the_figures_follow_their_sliders() {
    let site = Site::shipped();
    let browser = site.open_on_a_phone();
    let slide = |name: &str, key: &str| browser.type_into(&format!("//label[span='{name}']/input"), key);
    let reading = |chapter: &str| browser.text(&format!("//*[@id='{chapter}']//*[@class='reading']"));

    slide("Evidence for", END);
    slide("Evidence against", END);
    assert_eq!(reading("one-number"), "One number says 50%. The uncertainty is 0.05.");
    browser.click("//label[.='The passages hold the answer']");
    assert!(reading("quadrants").starts_with("UN:"));
    slide("Add to all four", HOME);
    assert!(reading("evidence").ends_with("= 1.00."));

    // κ = 0.12 · 0.13 + 0.68 · 0.52
    browser.find("//*[@id='dempster']//*[contains(@aria-label, 'κ = 0.37')]");
    for (name, key) in [("Passages lean to Supported", HOME), ("Memory leans to Supported", END)] {
        slide(name, key);
    }
    slide("Their uncertainty", HOME);
    slide("Its uncertainty", HOME);
    assert!(reading("dempster").contains("not defined"));
    assert!(!reading("weight").ends_with("= 1.00."));
    slide("Strength γ", HOME);
    assert!(reading("weight").ends_with("= 1.00."));
    assert!(!browser.has("//*[contains(@d, 'NaN')]"));
}

#[test]
#[ignore = "needs the built page"]
fn the_chapters_take_the_labs_numbers() {
    let site = Site::shipped();
    let browser = site.open_on_a_phone();
    browser.press("A passage lies");
    let lab = assessment(&browser);
    let adopted = |chapter: &str| {
        browser.click(&format!("//*[@id='{chapter}']//button[@class='adopt']"));
        browser.text(&format!("//*[@id='{chapter}']//*[@class='reading']"))
    };
    let [kappa, uncertainty] =
        [&lab["kappa"], &lab["rag"]["uncertainty"]].map(|it| (100.0 * it.as_f64().unwrap()).round() / 100.0);
    assert!(adopted("one-number").ends_with(&format!("is {uncertainty:.2}.")));
    assert!(adopted("quadrants").starts_with("KG"));
    // It is worked out from α as printed, to one decimal.
    let printed: f64 =
        adopted("evidence").rsplit("= ").next().unwrap().trim_end_matches('.').parse().unwrap();
    assert!((printed - uncertainty).abs() < 0.015, "{printed} against {uncertainty}");
    adopted("dempster");
    browser.find(&format!("//*[@id='dempster']//*[contains(@aria-label, 'κ = {kappa:.2}')]"));
    let by_hand = 1.0 + kappa * (1.0 - uncertainty);
    assert_eq!(
        adopted("weight"),
        format!("w = 1 + 1.0 × {kappa:.2} × (1 − {uncertainty:.2}) = {by_hand:.2}.")
    );
    assert!(adopted("limits").contains("Portugal"));
}

#[test]
#[ignore = "needs the built page"]
fn the_results_show_our_study_and_link_to_its_report() {
    let site = Site::shipped();
    let browser = site.open_on_a_phone();
    let report = fs::read_to_string(repository().join("public/results/report.json")).unwrap();
    let report: Value = serde_json::from_str(&report).unwrap();
    browser.click("//option[starts-with(., 'Our study')]");
    browser.click("//option[.='news-dev']");
    for method in report["other_sets"][0]["methods"].as_array().unwrap() {
        let (name, f1) = (method["name"].as_str().unwrap(), method["overall_f1"].as_f64().unwrap());
        browser.find(&format!("//*[@id='results']//tr[th/b='{name}']/td[1][starts-with(., '{f1:.3}')]"));
    }
    browser.find("//tr[th/b='Self-consistency']/th[span='untrained' and contains(small, 'samples')]");
    browser.click("//label[span='Beside it']//option[.='The shipped model']");
    browser.click("//option[.='Abstain F1']");
    let abstain_f1 = report["other_sets"][0]["methods"][10]["abstain_f1"].as_f64().unwrap();
    browser.find(&format!("//tr[@class='ours'][td[1]='{abstain_f1:.3}' and td[2]]"));
    browser.click("//a[contains(., 'whole report')]");
    browser.find("//h1[starts-with(., 'ERA study')]");
}

#[test]
#[ignore = "needs the built page"]
fn the_results_show_a_visitors_report() {
    let (scratch, site) = (Scratch::default(), Site::shipped());
    scratch.era("run tiny.toml --out run");
    let browser = site.open_on_a_phone();
    browser.find("//th[starts-with(., 'The shipped model, on')]");
    browser.choose("Open a report.json", &[scratch.path("run/adapter/era.json")]);
    assert!(browser.text(ALERT).contains("not a report"));
    browser.choose("Open a report.json", &[scratch.path("run/report.json")]);
    browser.find("//th[.='Your report.json, on 8 questions']");
    assert!(!browser.has(ALERT));

    scratch.write_lines("news.jsonl", &(40..50).map(question).collect::<Vec<_>>());
    scratch
        .era("study tiny.toml --rows era,dta,sft --seeds 2 --set study.shifted_test=news.jsonl --out study");
    browser.choose("Open a report.json", &[scratch.path("study/report.json")]);
    browser.click("//option[.='news']");
    browser.find("//th[.='Your report.json 2, on 10 questions']");
    browser.click("//option[.='SFT']");
    browser.find("//p[starts-with(., 'SFT is ') and contains(., ' ERA: ')]");
    browser.click("//option[.='The shipped model']");
    browser.find("//*[@class='reading'][starts-with(., 'backbone: ')]");
}

#[test]
#[ignore = "needs the built page"]
fn axe_finds_nothing_serious_and_nothing_overflows() {
    let site = Site::shipped();
    let browser = site.open_on_a_phone();
    browser.press("Passages disagree");
    browser.script(&fs::read_to_string(repository().join("node_modules/axe-core/axe.min.js")).unwrap());
    browser.script("document.querySelectorAll('details').forEach(details => details.open = true)");
    for (width, scheme) in [(360, "light"), (900, "dark"), (1920, "light"), (400, "dark")] {
        if width == 400 {
            browser.press("Share");
        }
        browser.resize(width, 900);
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        browser.devtools("Emulation.setEmulatedMedia", media);
        let serious = browser.script(
            "return axe.run().then(({ violations }) => violations
                .filter(({ impact }) => ['serious', 'critical'].includes(impact))
                .map(({ id, nodes }) => [id, nodes[0].html]))",
        );
        assert_eq!(serious, json!([]), "at {width} px, {scheme}");
        let overflow = "return document.documentElement.scrollWidth - document.documentElement.clientWidth";
        assert_eq!(browser.script(overflow), 0, "at {width} px");
    }
}
