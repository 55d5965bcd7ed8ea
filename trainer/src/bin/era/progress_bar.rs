//! A task's progress: a bar at a terminal, and a line now and then in a log.

use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressStyle};
use support::Progress;

const LOG_INTERVAL: Duration = Duration::from_secs(20);

pub struct ProgressBar {
    bar: indicatif::ProgressBar,
    task: String,
    unit: String,
    total: usize,
    /// Work done by an earlier process, which must not count toward the rate.
    resumed: usize,
    started: Instant,
    logged: Option<Instant>,
}

impl ProgressBar {
    pub fn new(task: String, unit: &str, done: usize, total: usize) -> Self {
        let template = match unit {
            Progress::BYTES => "{bar:20} {decimal_bytes}, {decimal_bytes_per_sec}, {eta} left",
            _ => "{bar:20} {wide_msg}",
        };
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = indicatif::ProgressBar::new(total as u64).with_style(style).with_position(done as u64);
        bar.set_message(task.clone());
        Self { bar, task, unit: unit.to_owned(), total, resumed: done, started: Instant::now(), logged: None }
    }

    /// Returns a line for the log, if one is due.
    pub fn advance(&mut self, done: usize, note: &str) -> Option<String> {
        let Self { bar, task, unit, total, resumed, started, logged } = self;
        bar.set_position(done as u64);
        if unit == Progress::BYTES {
            return None;
        }
        let rate = (done - *resumed) as f64 / started.elapsed().as_secs_f64().max(1e-6);
        let status = format!("{task}: {done}/{total} {unit}, {rate:.1}/s");
        if done >= *total {
            bar.finish_and_clear();
            return Some(format!("{status}, took {}{note}", HumanDuration(started.elapsed())));
        }
        let left = Duration::try_from_secs_f64((*total - done) as f64 / rate).unwrap_or_default();
        let status = format!("{status}, {} left{note}", HumanDuration(left));
        bar.set_message(status.clone());
        let is_due = bar.is_hidden() && logged.is_none_or(|logged| logged.elapsed() >= LOG_INTERVAL);
        is_due.then(|| {
            *logged = Some(Instant::now());
            status
        })
    }
}
