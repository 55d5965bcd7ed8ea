//! Requests that outlast a busy or a flaky server.

use std::{
    env, thread,
    time::{Duration, SystemTime},
};

use tracing::info;

const ATTEMPTS: u32 = 3;
/// For a server that says when to come back.
const INVITED_ATTEMPTS: u32 = 8;
const LONGEST_WAIT: Duration = Duration::from_secs(600);

const LOCAL_HOSTS: &str = "localhost,127.0.0.1,::1";

pub type Attempt<T> = Result<T, Box<ureq::Error>>;

/// For requests to `url`, which give up on a server that is silent for `patience`.
pub fn agent(url: &str, patience: Duration) -> ureq::AgentBuilder {
    let host =
        url::Url::parse(url).ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default();
    let exempt =
        ["no_proxy", "NO_PROXY"].into_iter().find_map(|name| env::var(name).ok()).unwrap_or_default();
    ureq::builder()
        .timeout_connect(Duration::from_secs(15))
        .timeout_read(patience)
        .redirect_auth_headers(ureq::RedirectAuthHeaders::SameHost)
        .try_proxy_from_env(!is_listed(&host, LOCAL_HOSTS) && !is_listed(&host, &exempt))
}

/// `list` is written as `NO_PROXY` is: hosts or domains, each perhaps with a port, or `*` for all.
fn is_listed(host: &str, list: &str) -> bool {
    let host = host.trim_matches(['[', ']']);
    list.to_lowercase().split([',', ' ']).filter(|entry| !entry.is_empty()).any(|entry| {
        let name = entry
            .split_once(':')
            .filter(|(_, port)| port.parse::<u16>().is_ok())
            .map_or(entry, |(name, _)| name);
        let domain = name.trim_start_matches(['*', '.']);
        entry == "*" || host == domain || host.ends_with(&format!(".{domain}"))
    })
}

/// From `Retry-After`, in seconds or as a date, or else from the hub's `RateLimit: "api";r=0;t=55`.
pub fn retry_after(response: &ureq::Response) -> Option<Duration> {
    let until_reset = || {
        let limit = response.header("RateLimit").filter(|_| response.status() == 429)?;
        limit.split([';', ',']).find_map(|part| part.trim().strip_prefix("t="))
    };
    let text = response.header("Retry-After").or_else(until_reset)?.trim();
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
                info!("The server is busy, and asks for a wait of {:.0} s", wait.as_secs_f64());
                wait
            }
            None if tries < ATTEMPTS => Duration::from_secs(tries.into()),
            _ => return Err(error),
        };
        thread::sleep(wait);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_proxy_names_hosts_and_their_subdomains() {
        let list = "Hub.Example, .corp.example,mirror.example:8080,::1";
        for (host, expected) in [
            ("hub.example", true),
            ("a.hub.example", true),
            ("github.example", false),
            ("corp.example", true),
            ("mirror.example", true),
            ("[::1]", true),
            ("example", false),
        ] {
            assert_eq!(super::is_listed(host, list), expected, "{host}");
        }
        assert!(super::is_listed("any.example", "*") && !super::is_listed("any.example", ""));
    }
}
