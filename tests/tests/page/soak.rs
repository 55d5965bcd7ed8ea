//! The page's slow checks, for `cargo xtask soak`.

use std::time::{Duration, Instant};

use tests::{
    QUESTION,
    browser::SOFTWARE_WEBGPU,
    command::{Scratch, parse_lines},
    repository,
};

use crate::{DEVICE, assert_matches_the_command, computed, site::Site};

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
fn soak_the_shipped_model_on_webgpu_matches_the_cpu() {
    let site = Site::shipped();
    let mut browser = site.open(&SOFTWARE_WEBGPU, "?device=webgpu");
    // The GPU is emulated on the CPU.
    browser.patience = Duration::from_secs(3600);
    assert_matches_the_command(&browser, &Scratch::default(), QUESTION);
    assert_eq!(browser.text(DEVICE), "WebGPU");
}
