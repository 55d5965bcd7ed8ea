//! How far a long task has come, as a `tracing` span with an event for each advance.

use tracing::{Span, debug, debug_span, info};

pub struct Progress {
    span: Span,
    done: usize,
}

impl Progress {
    /// The unit of a download.
    pub const BYTES: &str = "bytes";

    /// `done` is the work of an earlier process.
    pub fn new(task: &str, unit: &'static str, done: usize, total: usize) -> Self {
        if done > 0 && done < total {
            info!("{task}: resuming after {done} of {total} {unit}");
        }
        Self { span: debug_span!("progress", task, unit, done, total), done }
    }

    pub fn advance(&mut self, amount: usize, note: &str) {
        self.done += amount;
        debug!(parent: &self.span, done = self.done, note);
    }
}
