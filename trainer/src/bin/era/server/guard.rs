//! Who may ask. A web page that a user visits must not be able to, though their browser can reach localhost.

use std::net::IpAddr;

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderName, StatusCode, header, uri::Authority},
    middleware::Next,
    response::Response,
};
use subtle::ConstantTimeEq;

use super::{Shared, problem::Problem};

pub struct Guard {
    pub key: Option<String>,
    /// The server's names, beside localhost and its addresses.
    pub hosts: Vec<String>,
}

impl Guard {
    /// A stranger's name may have been pointed at this machine. An address cannot have been, and a key makes it harmless.
    fn knows(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host().trim_matches(['[', ']']);
        let mut names = self.hosts.iter().map(String::as_str).chain(["localhost"]);
        self.key.is_some()
            || name.parse::<IpAddr>().is_ok()
            || names.any(|known| known.eq_ignore_ascii_case(name))
    }

    fn check(&self, path: &str, headers: &HeaderMap) -> Result<(), Problem> {
        let text = |name: HeaderName| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = text(header::HOST).unwrap_or_default();
        if !self.knows(host) {
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                "the server does not go by that Host. Start it with --allow-host NAME",
            ));
        }
        let is_own =
            |origin: &str| origin.split_once("://").is_some_and(|(_, name)| name.eq_ignore_ascii_case(host));
        if !text(header::ORIGIN).is_none_or(is_own) {
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                "pages of another Origin may not ask. Call it from your own server",
            ));
        }
        let given = text(header::AUTHORIZATION)
            .and_then(|text| text.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let opens = |key: &String| {
            given.is_some_and(|(_, given)| given.trim().as_bytes().ct_eq(key.as_bytes()).into())
        };
        if !["/health", "/openapi.json"].contains(&path) && !self.key.as_ref().is_none_or(opens) {
            return Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "the key is missing or wrong. Send the header Authorization: Bearer KEY",
            ));
        }
        Ok(())
    }
}

pub async fn admit(State(server): Shared, request: Request, next: Next) -> Result<Response, Problem> {
    server.settings.guard.check(request.uri().path(), request.headers())?;
    Ok(next.run(request).await)
}
