//! CubeCL runs a device's work on threads of its own. It catches their panics and goes on with garbage.

use std::{
    panic,
    sync::{Once, OnceLock},
    thread,
};

use crate::Error;

const DEVICE_THREADS: [&str; 2] = ["DSU-", "DSD-"];

static FIRST_FAILURE: OnceLock<String> = OnceLock::new();
static HANDLER: OnceLock<fn(&str)> = OnceLock::new();

/// `handler` gets the cause and the remedy at once, on the device's thread. Otherwise the work goes on to its end,
/// and then fails.
pub fn on_device_failure(handler: fn(&str)) {
    HANDLER.get_or_init(|| handler);
}

pub(crate) fn watch() {
    static HOOKED: Once = Once::new();
    HOOKED.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !thread::current()
                .name()
                .is_some_and(|name| DEVICE_THREADS.iter().any(|start| name.starts_with(start)))
            {
                return usual(panic);
            }
            FIRST_FAILURE.get_or_init(|| {
                let message = explain(panic.payload_as_str().unwrap_or("it gave no cause"));
                HANDLER.get().inspect(|handler| handler(&message));
                message
            });
        }));
    });
}

/// No result can be trusted after a failure.
pub(crate) fn unless_failed<T>(result: Result<T, impl Into<Error>>) -> Result<T, Error> {
    FIRST_FAILURE
        .get()
        .map_or(result.map_err(Into::into), |message| Err(Error::DeviceThread(message.clone())))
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
