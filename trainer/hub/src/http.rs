//! Requests that outlast a busy or a flaky server.

use std::{
    io::{self, Write},
    thread,
    time::{Duration, SystemTime},
};

const ATTEMPTS: u32 = 3;
/// For a server that says when to come back.
const INVITED_ATTEMPTS: u32 = 8;
const LONGEST_WAIT: Duration = Duration::from_secs(600);

pub type Attempt<T> = Result<T, Box<ureq::Error>>;

/// For requests to `url`, which give up on a server that is silent for `patience`.
pub fn agent(url: &str, patience: Duration) -> ureq::AgentBuilder {
    let host = url.split_once("://").map_or(url, |(_, rest)| rest);
    let is_local = ["localhost", "127.0.0.1", "[::1]"].iter().any(|name| host.starts_with(name));
    ureq::builder()
        .timeout_connect(Duration::from_secs(15))
        .timeout_read(patience)
        .redirect_auth_headers(ureq::RedirectAuthHeaders::SameHost)
        .try_proxy_from_env(!is_local)
}

/// In seconds or as a date.
pub fn retry_after(response: &ureq::Response) -> Option<Duration> {
    let text = response.header("Retry-After")?.trim();
    let until = |date: SystemTime| date.duration_since(SystemTime::now()).unwrap_or_default();
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.or_else(|| httpdate::parse_http_date(text).ok().map(until))
}

/// Tries again after whatever may pass, and never sooner than the server asks.
pub fn retry<T>(attempt: impl Fn() -> Attempt<T>) -> Attempt<T> {
    let mut tries = 0;
    loop {
        tries += 1;
        let error = match attempt() {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        let asked = match &*error {
            ureq::Error::Status(408 | 429 | 500.., response) => retry_after(response),
            ureq::Error::Status(..) => return Err(error),
            ureq::Error::Transport(_) => None,
        };
        let wait = match asked {
            Some(wait) if tries < INVITED_ATTEMPTS && wait <= LONGEST_WAIT => {
                writeln!(
                    io::stderr(),
                    "The server is busy, and asks for a wait of {:.0} s",
                    wait.as_secs_f64()
                )
                .ok();
                wait
            }
            None if tries < ATTEMPTS => Duration::from_secs(tries.into()),
            _ => return Err(error),
        };
        thread::sleep(wait);
    }
}
