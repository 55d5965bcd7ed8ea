//! Year pages and articles: saved by the user, kept from an earlier run, or fetched.

use std::{
    collections::HashMap,
    io::{self, Read},
    net::IpAddr,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use hub::http;
use records::{corpus::Corpus, read_text};
use serde_json::Value;
use support::{Error, Result, files, refuse};
use ureq::{
    Agent,
    config::Config,
    http::Uri,
    unversioned::{
        resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver},
        transport::{DefaultConnector, NextTimeout},
    },
};

use super::{address::is_public, options::EventsOptions};

const PAUSE: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(30);
const ARTICLE_BYTES: u64 = 8 << 20;
const LAG_ATTEMPTS: usize = 10;

pub struct Pages<'a> {
    options: &'a EventsOptions,
    kept: PathBuf,
    /// By a file's name without its ending, and by the address that it states as its own.
    saved: HashMap<String, PathBuf>,
}

/// Without what may differ between two links to one page.
fn bare(url: &str) -> String {
    let url = url.split_once("://").map_or(url, |(_, rest)| rest);
    url.split('#').next().unwrap_or_default().trim_start_matches("www.").trim_end_matches('/').to_owned()
}

fn saved_pages(folder: &Path) -> Result<HashMap<String, PathBuf>> {
    let mut saved = HashMap::new();
    let is_page =
        |path: &PathBuf| documents::Format::of(&path.to_string_lossy()) == Some(documents::Format::Html);
    for path in Corpus::find(&folder.to_string_lossy())?.files.into_iter().filter(is_page) {
        let page = dom_query::Document::from(read_text(&path.to_string_lossy())?);
        let own = [
            page.select("link[rel=canonical]").attr("href"),
            page.select("meta[property='og:url']").attr("content"),
        ];
        let name = path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .trim_end_matches(" - Wikipedia")
            .to_owned();
        saved.extend(own.iter().flatten().map(|url| bare(url)).chain([name]).map(|key| (key, path.clone())));
    }
    Ok(saved)
}

/// Holds for redirects and for any name, since it sees the addresses that are connected to.
#[derive(Debug)]
struct OnlyAllowed(fn(IpAddr) -> bool);

impl Resolver for OnlyAllowed {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> std::result::Result<ResolvedSocketAddrs, ureq::Error> {
        let addresses = DefaultResolver::default().resolve(uri, config, timeout)?;
        let is_allowed = addresses.iter().all(|address| (self.0)(address.ip()));
        is_allowed.then_some(addresses).ok_or(ureq::Error::HostNotFound)
    }
}

/// A proxy would resolve names itself, so none is used.
fn fetch_article(url: &str, user_agent: &str, allowed: fn(IpAddr) -> bool) -> Option<String> {
    let config = http::direct().timeout_global(Some(PATIENCE)).user_agent(user_agent).build();
    let agent = Agent::with_parts(config, DefaultConnector::default(), OnlyAllowed(allowed));
    let body = agent.get(url).call().ok()?.into_body();
    body.mime_type().filter(|kind| kind.contains("html"))?;
    io::read_to_string(body.into_reader().take(ARTICLE_BYTES)).ok()
}

impl<'a> Pages<'a> {
    pub fn new(options: &'a EventsOptions, out: &Path) -> Result<Self> {
        let saved = options.saved.as_deref().map(saved_pages).transpose()?.unwrap_or_default();
        Ok(Self { options, kept: out.join("pages"), saved })
    }

    /// Wikimedia asks that it say whom to write to. Without that, nothing is fetched.
    fn user_agent(&self) -> Option<String> {
        let contact: String = self.options.contact.as_ref()?.chars().filter(char::is_ascii_graphic).collect();
        Some(format!("ERA-events/{} ({contact}) ureq", env!("CARGO_PKG_VERSION")))
    }

    fn page(
        &self,
        key: &str,
        name: &str,
        fetch: impl FnOnce(String) -> Result<Option<String>>,
    ) -> Result<Option<String>> {
        let kept = self.kept.join(name).with_extension("html");
        if let Some(path) = self.saved.get(key).or(kept.is_file().then_some(&kept)) {
            return read_text(&path.to_string_lossy()).map(Some);
        }
        let page = self.user_agent().map(fetch).transpose()?.flatten();
        page.iter().try_for_each(|page| files::write(&kept, page.as_bytes()))?;
        Ok(page)
    }

    pub fn year(&mut self, year: u16) -> Result<String> {
        let name = year.to_string();
        let Some(page) = self.page(&name, &name, |user_agent| self.parse(&name, &user_agent).map(Some))?
        else {
            refuse!(
                "there is no saved page {year}.html. Put it in --saved DIR, or give --contact your e-mail address to fetch it"
            );
        };
        Ok(page)
    }

    /// `None` for a link that is dead or is not to be followed.
    pub fn article(&mut self, url: &str) -> Result<Option<String>> {
        self.page(&bare(url), &files::fingerprint(&url), |user_agent| {
            Ok(fetch_article(url, &user_agent, is_public))
        })
    }

    /// One request at a time, with a pause after each, and a longer one while the servers lag.
    fn parse(&self, title: &str, user_agent: &str) -> Result<String> {
        let api = &self.options.api;
        let agent = http::config(api, PATIENCE).user_agent(user_agent).build().new_agent();
        let query = [
            ("action", "parse"),
            ("page", title),
            ("prop", "text"),
            ("redirects", "1"),
            ("maxlag", "5"),
            ("format", "json"),
            ("formatversion", "2"),
        ];
        let failed = |cause: String| {
            Error::Failure(format!(
                "cannot fetch the page {title} from {api}: {cause}. Check --api, and run again to resume"
            ))
        };
        for _ in 0..LAG_ATTEMPTS {
            let mut reply = http::retry(|| http::successful(agent.get(api).query_pairs(query).call()?))
                .map_err(|error| failed(error.to_string()))?;
            let asked = http::retry_after(&reply);
            let body: Value = reply.body_mut().read_json().map_err(|error| failed(error.to_string()))?;
            thread::sleep(asked.unwrap_or_default().clamp(PAUSE, 4 * PATIENCE));
            match (body["parse"]["text"].as_str(), body["error"]["code"].as_str()) {
                (Some(page), _) => return Ok(page.to_owned()),
                (_, Some("maxlag")) => {}
                (_, Some("missingtitle")) => refuse!("{api} has no page {title}. Correct --years"),
                _ => return Err(failed(format!("it answers {:.200}", body.to_string()))),
            }
        }
        Err(failed("its servers are overloaded".into()))
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{BufRead, BufReader, Write},
        net::TcpListener,
    };

    use super::*;

    #[test]
    fn an_article_is_fetched_only_from_an_address_that_the_rule_allows() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/story", listener.local_addr().unwrap());
        // It answers once, so the first call must not have reached it.
        thread::spawn(move || {
            let mut stream = listener.accept().unwrap().0;
            BufReader::new(&stream).lines().map_while(io::Result::ok).find(String::is_empty);
            stream.write_all(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<p>News").unwrap();
        });
        assert_eq!(fetch_article(&url, "test", is_public), None);
        assert_eq!(fetch_article(&url, "test", |address| address.is_loopback()).as_deref(), Some("<p>News"));
    }
}
