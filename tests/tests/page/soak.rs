//! The page's slow checks, for `cargo xtask soak`.

use std::time::{Duration, Instant};

use serde_json::json;
use tests::{
    QUESTION,
    browser::SOFTWARE_WEBGPU,
    command::{Scratch, parse_lines},
    repository,
};

use crate::{DEVICE, ask, assert_matches_the_command, computed, site::Site};

#[test]
#[ignore = "slow"]
fn soak_memory_is_flat_over_200_questions_and_the_page_never_freezes() {
    let site = Site::shipped();
    let browser = site.open(&[], "");
    browser.find(DEVICE);
    browser.script(
        "window.longest = 0;
         new PerformanceObserver(list => list.getEntries().forEach(task => longest = Math.max(longest, task.duration)))
             .observe({ type: 'longtask' })",
    );
    let sample = std::fs::read_to_string(repository().join("trainer/sample/train.jsonl")).unwrap();
    let (start, mut megabytes) = (Instant::now(), Vec::new());
    for record in &parse_lines(&sample)[..200] {
        let passage = |place: usize| record["ctxs"][place]["text"].as_str().unwrap_or_default();
        // The driver would type a whole passage within one task, which no person does.
        browser.paste("Question", record["question"].as_str().unwrap());
        browser.paste("Passage 1", passage(0));
        browser.paste("Passage 2", passage(1));
        browser.press("Ask");
        computed(&browser);
        let bytes = browser.script("return Number(document.getElementById('device').dataset.memoryBytes)");
        megabytes.push(bytes.as_f64().unwrap() / 1e6);
    }
    let (early, last, longest) =
        (megabytes[19], megabytes[199], browser.script("return longest").as_f64().unwrap());
    println!(
        "The worker has {early:.0} MB after 20 questions and {last:.0} MB after 200, in {:.0?}",
        start.elapsed()
    );
    println!("The main thread's longest task of 50 ms or more took {longest} ms");
    assert!(last < 700.0 && last < 1.05 * early);
    assert!(longest <= 100.0);
}

#[test]
#[ignore = "slow"]
fn soak_a_second_question_reads_only_itself() {
    let site = Site::shipped();
    let browser = site.open(&[], "?device=cpu");
    ask(&browser, "What warms up the model?", ["A first question does.", ""]);
    let sample = std::fs::read_to_string(repository().join("trainer/sample/train.jsonl")).unwrap();
    let records = parse_lines(&sample);
    let words: Vec<&str> = records
        .iter()
        .filter_map(|it| it["ctxs"][0]["text"].as_str())
        .flat_map(str::split_whitespace)
        .collect();
    let mut ratios = Vec::new();
    for (round, passage) in words.chunks(150).take(5).enumerate() {
        let [first, second] = [0, 1].map(|at| {
            browser.find("//button[.='Cancel' and @hidden]");
            let fields = json!({"question": records[2 * round + at]["question"], "passage-1": passage.join(" ")});
            let script = format!(
                "for (const [id, value] of Object.entries({fields})) {{
                     Object.assign(document.getElementById(id), {{ value }}).dispatchEvent(new Event('input', {{ bubbles: true }}));
                 }}
                 const start = performance.now();
                 document.querySelector('[type=submit]').click();
                 const isDone = () => document.getElementById('origin').textContent.startsWith('Computed');
                 return new Promise(done => setInterval(() => isDone() && done(performance.now() - start), 10));"
            );
            browser.script(&script).as_f64().unwrap()
        });
        println!("The first question took {first:.0} ms, and the second {second:.0} ms");
        ratios.push(second / first);
    }
    ratios.sort_by(f64::total_cmp);
    assert!(ratios[2] <= 0.4, "{ratios:?}");
}

#[test]
#[ignore = "slow"]
fn soak_the_shipped_model_on_webgpu_matches_the_cpu() {
    let site = Site::shipped();
    let mut browser = site.open(&SOFTWARE_WEBGPU, "?device=webgpu");
    // The GPU is emulated on the CPU.
    browser.patience = Duration::from_secs(3600);
    assert_matches_the_command(&browser, &Scratch::default(), QUESTION);
    assert_eq!(browser.text(DEVICE), "WebGPU");
}
