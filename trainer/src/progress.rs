//! Progress on standard error: a bar at a terminal, and a line now and then in a log.

use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

/// `eprintln!`, except that text cannot steer the terminal, and a run outlives the reader of its standard error.
macro_rules! note {
    ($($message:tt)*) => {{
        use std::io::Write as _;
        writeln!(std::io::stderr(), "{}", $crate::files::without_controls(&format!($($message)*))).ok();
    }};
}

const LOG_INTERVAL: Duration = Duration::from_secs(20);

pub struct Progress {
    bar: ProgressBar,
    task: String,
    unit: &'static str,
    total: usize,
    done: usize,
    /// Work done by an earlier process, which must not count toward the rate.
    resumed: usize,
    started: Instant,
    logged: Instant,
}

impl Progress {
    pub fn new(task: &str, unit: &'static str, done: usize, total: usize) -> Self {
        if done > 0 && done < total {
            note!("{task}: resuming after {done} of {total} {unit}");
        }
        let style = ProgressStyle::with_template("{bar:20} {wide_msg}").expect("the template is valid");
        let bar = ProgressBar::new(total as u64).with_style(style).with_position(done as u64);
        bar.set_message(task.to_owned());
        let now = Instant::now();
        Self { bar, task: task.to_owned(), unit, total, done, resumed: done, started: now, logged: now }
    }

    pub fn advance(&mut self, amount: usize, note: &str) {
        let first = self.done == self.resumed;
        self.done += amount;
        let Self { task, unit, total, done, .. } = &*self;
        let elapsed = self.started.elapsed();
        let rate = (done - self.resumed) as f64 / elapsed.as_secs_f64().max(1e-6);
        let status = format!("{task}: {done}/{total} {unit}, {rate:.1}/s");
        if done >= total {
            self.bar.finish_and_clear();
            return note!("{status}, took {}{note}", HumanDuration(elapsed));
        }
        let left = Duration::try_from_secs_f64((total - done) as f64 / rate).unwrap_or_default();
        let status = format!("{status}, {} left{note}", HumanDuration(left));
        if self.bar.is_hidden() && (first || self.logged.elapsed() >= LOG_INTERVAL) {
            note!("{status}");
            self.logged = Instant::now();
        }
        self.bar.set_position(self.done as u64);
        self.bar.set_message(status);
    }
}
