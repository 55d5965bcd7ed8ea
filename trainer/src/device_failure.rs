//! CubeCL runs a device's work on threads of its own. It catches their panics and goes on with garbage.

use std::{panic, process, sync::Mutex, thread};

const DEVICE_THREADS: [&str; 2] = ["DSU-", "DSD-"];

/// Ends the process before the garbage can reach a result or a checkpoint.
pub fn end_on_any() {
    static ENDING: Mutex<()> = Mutex::new(());
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !thread::current()
            .name()
            .is_some_and(|name| DEVICE_THREADS.iter().any(|start| name.starts_with(start)))
        {
            return usual(panic);
        }
        let _only_one = ENDING.lock();
        note!("error: {}.", explain(panic.payload_as_str().unwrap_or("it gave no cause")));
        process::exit(1);
    }));
}

fn explain(cause: &str) -> String {
    let lower = cause.to_lowercase();
    let remedy = match ["memory", "allocat", "toobig"].iter().any(|word| lower.contains(word)) {
        true => "It is out of memory. Free the card, or plan for less with --set memory_gib=N",
        false => "Run `era doctor` and `era check`, or use --device cpu",
    };
    let cause = cause.lines().next().unwrap_or_default();
    format!("the device failed: {cause:.300}. {remedy}. A run resumes from its last checkpoint")
}
