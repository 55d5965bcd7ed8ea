//! Requests that outlast a busy or a flaky server.

use std::{
    env, io,
    sync::Arc,
    thread,
    time::{Duration, SystemTime},
};

use tracing::info;
use ureq::{
    Proxy,
    config::{Config, ConfigBuilder, RedirectAuthHeaders},
    tls::{RootCerts, TlsConfig},
    typestate::AgentScope,
};

const ATTEMPTS: u32 = 3;
/// For a server that says when to come back.
const INVITED_ATTEMPTS: u32 = 8;
const LONGEST_WAIT: Duration = Duration::from_secs(600);

const LOCAL_HOSTS: &str = "localhost,127.0.0.1,::1";

pub type Reply = ureq::http::Response<ureq::Body>;

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// The reply is kept, for its reason and its `Retry-After`.
    #[error("the server answers HTTP {0}")]
    Status(u16, Box<Reply>),
    #[error(transparent)]
    Transport(#[from] ureq::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub type Attempt<T> = Result<T, Fault>;

/// With the system's certificates and no proxy.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but aws-lc is slow to build")]
pub fn direct() -> ConfigBuilder<AgentScope> {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    Config::builder().tls_config(tls.build()).proxy(None)
}

/// For requests to `url`, which give up on a server that is silent for `patience`. Pass their replies to [`successful`].
pub fn config(url: &str, patience: Duration) -> ConfigBuilder<AgentScope> {
    let host =
        url::Url::parse(url).ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default();
    let exempt =
        ["no_proxy", "NO_PROXY"].into_iter().find_map(|name| env::var(name).ok()).unwrap_or_default();
    direct()
        .http_status_as_error(false)
        .timeout_connect(Some(Duration::from_secs(15)))
        .timeout_per_read(Some(patience))
        .redirect_auth_headers(RedirectAuthHeaders::SameHost)
        .proxy(Proxy::try_from_env().filter(|_| !is_listed(&host, LOCAL_HOSTS) && !is_listed(&host, &exempt)))
}

/// `list` is read as huggingface_hub reads `NO_PROXY`. ureq alone would miss the subdomains of `corp.example`.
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

pub fn successful(reply: Reply) -> Attempt<Reply> {
    match reply.status().as_u16() {
        status @ 400.. => Err(Fault::Status(status, reply.into())),
        _ => Ok(reply),
    }
}

pub fn header<'a>(reply: &'a Reply, name: &str) -> Option<&'a str> {
    reply.headers().get(name)?.to_str().ok()
}

/// From `Retry-After`, in seconds or as a date, or else from the hub's `RateLimit: "api";r=0;t=55`.
pub fn retry_after(reply: &Reply) -> Option<Duration> {
    let until_reset = || {
        let limit = header(reply, "RateLimit").filter(|_| reply.status() == 429)?;
        limit.split([';', ',']).find_map(|part| part.trim().strip_prefix("t="))
    };
    let text = header(reply, "Retry-After").or_else(until_reset)?.trim();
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
        let asked = match &error {
            Fault::Status(408 | 429 | 500.., reply) => retry_after(reply),
            Fault::Status(..) => return Err(error),
            Fault::Transport(_) | Fault::Io(_) => None,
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
