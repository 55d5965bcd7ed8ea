//! Model files from the Hugging Face hub, kept in the cache that transformers uses too.

pub mod http;

use std::{
    env,
    fs::{self, File},
    io::{self, Read, Seek},
    path::{Path, PathBuf},
    time::Duration,
};

use sha2::{Digest, Sha256};
use support::{
    Progress,
    files::{path_in_variable, user_cache},
};
use tracing::info;
use ureq::{RequestBuilder, typestate::WithoutBody};

use crate::http::{Attempt, Fault, header, successful};

const MAIN: &str = "main";
const PATIENCE_SECONDS: u64 = 60;
const CHUNK_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("the hub has no {0}, and no folder has that name. Check the model's name")]
    Missing(String),
    // Without a token, the hub answers for a missing model as it does for a private one.
    #[error(
        "the hub refused {what} (HTTP {status}): the model is gated, private or misspelt. Check its name; \
         if it is gated, accept its licence on huggingface.co and set HF_TOKEN"
    )]
    Refused { what: String, status: u16 },
    #[error(
        "cannot download {what}: {cause}. Check the connection and the free space, and run again to resume"
    )]
    Interrupted { what: String, cause: String },
    #[error(
        "the hub limits your requests (HTTP 429), and would not give {0}. Set HF_TOKEN, or run again later"
    )]
    Limited(String),
    #[error("the cache lacks {0}, and HF_HUB_OFFLINE is set. Unset it for one run, or give --model a folder")]
    Offline(String),
    #[error("{url} answers HTTP {status}. Check the address")]
    Unavailable { url: String, status: u16 },
}

impl From<Error> for support::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Interrupted { .. } | Error::Limited(_) => Self::Failure(error.to_string()),
            _ => Self::Input(error.to_string()),
        }
    }
}

/// A model at one commit.
pub struct Repository {
    client: Client,
    id: String,
    commit: String,
    snapshot: PathBuf,
    /// For unfinished downloads. Other tools take all that is under `snapshots` to be whole.
    blobs: PathBuf,
    /// An empty file for each that the commit is known to lack, as huggingface_hub keeps them.
    absent: PathBuf,
}

struct Client {
    agent: ureq::Agent,
    endpoint: String,
    token: Option<String>,
}

fn setting(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// As huggingface_hub reads it.
fn is_offline() -> bool {
    setting("HF_HUB_OFFLINE")
        .is_some_and(|value| ["1", "on", "yes", "true"].contains(&value.trim().to_lowercase().as_str()))
}

fn agent(url: &str) -> ureq::Agent {
    let seconds = setting("HF_HUB_DOWNLOAD_TIMEOUT")
        .and_then(|text| text.trim().parse::<u32>().ok())
        .filter(|&seconds| seconds > 0);
    http::config(url, Duration::from_secs(seconds.map_or(PATIENCE_SECONDS, u64::from))).build().into()
}

fn home() -> PathBuf {
    path_in_variable("HF_HOME").unwrap_or_else(|| user_cache().join("huggingface"))
}

pub fn cache() -> PathBuf {
    ["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"]
        .into_iter()
        .find_map(path_in_variable)
        .unwrap_or_else(|| home().join("hub"))
}

/// Asks the hub about a model once, and says what answered or why nothing did.
pub fn reach(id: &str) -> Result<String, String> {
    if is_offline() {
        return Err("HF_HUB_OFFLINE is set, so only cached models work".into());
    }
    let client = Client::from_environment();
    client
        .commit_of(id, MAIN)
        .map_err(|error| format!("{}: {error}; check the connection and HF_ENDPOINT", client.endpoint))?;
    Ok(format!("{}, {} a token", client.endpoint, if client.token.is_some() { "with" } else { "without" }))
}

/// The body at any address. The hub's token is not sent.
pub fn stream(url: &str) -> Result<impl io::Read + use<>, Error> {
    let agent = agent(url);
    let get = || {
        Ok(successful(agent.get(url).header("Accept-Encoding", "identity").call()?)?
            .into_body()
            .into_reader())
    };
    with_retries(url, get).map_err(|error| match error {
        Error::Missing(url) => Error::Unavailable { url, status: 404 },
        Error::Limited(url) => Error::Unavailable { url, status: 429 },
        Error::Refused { what: url, status } => Error::Unavailable { url, status },
        other => other,
    })
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.chars().all(|c| c.is_ascii_hexdigit())
}

fn is_commit(revision: &str) -> bool {
    is_hex(revision, 40)
}

/// The parts of a name of the form `owner/name` or `name`, which `@revision` may follow.
pub fn id_and_revision(name: &str) -> Option<(&str, Option<&str>)> {
    let (id, revision) = name.split_once('@').map_or((name, None), |(id, revision)| (id, Some(revision)));
    let valid = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let is_valid = id.split('/').count() <= 2
        && id.split('/').chain(revision.into_iter().flat_map(|it| it.split('/'))).all(valid);
    is_valid.then_some((id, revision))
}

fn with_retries<T>(what: &str, attempt: impl Fn() -> Attempt<T>) -> Result<T, Error> {
    let what = what.to_owned();
    http::retry(attempt).map_err(|error| match error {
        Fault::Status(404, _) => Error::Missing(what),
        Fault::Status(429, _) => Error::Limited(what),
        Fault::Status(status @ (401 | 403), _) => Error::Refused { what, status },
        other => Error::Interrupted { what, cause: other.to_string() },
    })
}

fn from_hub<T>(what: &str, attempt: impl Fn() -> Attempt<T>) -> Result<T, Error> {
    if is_offline() { Err(Error::Offline(what.to_owned())) } else { with_retries(what, attempt) }
}

impl Client {
    fn from_environment() -> Self {
        let endpoint = setting("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        let token_file = path_in_variable("HF_TOKEN_PATH").unwrap_or_else(|| home().join("token"));
        let token = setting("HF_TOKEN").or_else(|| fs::read_to_string(token_file).ok());
        // A pasted token often ends in a line break.
        let token = token.map(|token| token.chars().filter(char::is_ascii_graphic).collect());
        Self { agent: agent(&endpoint), endpoint, token }
    }

    fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.endpoint.trim_end_matches('/'))
    }

    fn authorised(&self, request: RequestBuilder<WithoutBody>) -> RequestBuilder<WithoutBody> {
        self.token
            .iter()
            .fold(request, |request, token| request.header("Authorization", format!("Bearer {token}")))
    }

    fn get(&self, path: &str) -> RequestBuilder<WithoutBody> {
        self.authorised(self.agent.get(self.url(path)))
    }

    /// What the hub states for a large file. It must not be read after a redirect: a store's ETag is another hash.
    fn sha256(&self, path: &str) -> Option<String> {
        let request = self.authorised(self.agent.head(self.url(path))).config().max_redirects(0).build();
        let reply = successful(request.call().ok()?).ok()?;
        let tag =
            header(&reply, "X-Linked-Etag").or(header(&reply, "X-Repo-Commit").and(header(&reply, "ETag")))?;
        Some(tag.trim_matches('"').to_lowercase()).filter(|tag| is_hex(tag, 64))
    }

    fn commit_of(&self, id: &str, revision: &str) -> Attempt<String> {
        let info: serde_json::Value = successful(
            self.get(&format!("api/models/{id}/revision/{}", revision.replace('/', "%2F"))).call()?,
        )?
        .body_mut()
        .read_json()?;
        let commit = info["sha"].as_str().filter(|sha| is_commit(sha));
        commit.map(str::to_owned).ok_or_else(|| io::Error::other("the reply names no commit").into())
    }
}

fn folder_of(id: &str) -> PathBuf {
    cache().join(format!("models--{}", id.replace('/', "--")))
}

impl Repository {
    /// `revision` is a commit, a tag or a branch, by default `main`. The hub is asked only if the cache does not know it.
    pub fn open(id: &str, revision: Option<&str>) -> Result<Self, Error> {
        if let Some(known) = Self::cached(id, revision) {
            return Ok(known);
        }
        let (client, name) = (Client::from_environment(), revision.unwrap_or(MAIN));
        let what = revision.map_or(format!("model {id}"), |revision| format!("model {id}@{revision}"));
        let commit = from_hub(&what, || {
            let (commit, reference) = (client.commit_of(id, name)?, folder_of(id).join("refs").join(name));
            reference
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::write(&reference, &commit))?;
            Ok(commit)
        })?;
        Ok(Self::at(id, commit))
    }

    pub fn cached(id: &str, revision: Option<&str>) -> Option<Self> {
        let revision = revision.unwrap_or(MAIN);
        let named = || fs::read_to_string(folder_of(id).join("refs").join(revision)).ok();
        let commit = if is_commit(revision) { Some(revision.to_lowercase()) } else { named() };
        commit.filter(|commit| is_commit(commit)).map(|commit| Self::at(id, commit))
    }

    fn at(id: &str, commit: String) -> Self {
        let folder = folder_of(id);
        let [snapshot, absent] = ["snapshots", ".no_exist"].map(|kind| folder.join(kind).join(&commit));
        let (client, blobs) = (Client::from_environment(), folder.join("blobs"));
        Self { client, id: id.to_owned(), commit, snapshot, blobs, absent }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn commit(&self) -> &str {
        &self.commit
    }

    /// Where the files that have been fetched are.
    pub fn folder(&self) -> &Path {
        &self.snapshot
    }

    /// The file's path. It is downloaded unless the cache has it.
    pub fn fetch(&self, name: &str) -> Result<PathBuf, Error> {
        let path = self.snapshot.join(name);
        if !path.is_file() {
            from_hub(&format!("{name} of {}", self.id), || self.download(name, &path))?;
        }
        Ok(path)
    }

    /// `None` if the model has no such file. That is remembered, so that no network is needed the next time.
    pub fn fetch_optional(&self, name: &str) -> Result<Option<PathBuf>, Error> {
        let mark = self.absent.join(name);
        if mark.is_file() {
            return Ok(None);
        }
        match self.fetch(name) {
            Err(Error::Missing(_)) => {
                support::files::write(&mark, b"").ok();
                Ok(None)
            }
            fetched => fetched.map(Some),
        }
    }

    /// Up to `count` bytes of a file from `start`, and the file's length. `None` where the hub does not give them.
    pub fn piece(&self, name: &str, start: u64, count: u64) -> Option<(Vec<u8>, u64)> {
        let request = Some(self.client.get(&self.address(name))).filter(|_| !is_offline())?;
        let range = format!("bytes={start}-{}", start + count - 1);
        let reply = request.header("Range", &range).header("Accept-Encoding", "identity").call().ok();
        let reply = reply.filter(|reply| reply.status() == 206)?;
        let length: u64 = header(&reply, "Content-Range")?.rsplit('/').next()?.parse().ok()?;
        let mut bytes = vec![0; count.min(length.checked_sub(start)?) as usize];
        reply.into_body().into_reader().read_exact(&mut bytes).ok().map(|()| (bytes, length))
    }

    fn address(&self, name: &str) -> String {
        format!("{}/resolve/{}/{name}", self.id, self.commit)
    }

    fn download(&self, name: &str, path: &Path) -> Attempt<()> {
        let partial = self.blobs.join(format!("{}-{name}.incomplete", self.commit));
        [&self.snapshot, &self.blobs].into_iter().try_for_each(fs::create_dir_all)?;
        let mut file = File::options().read(true).append(true).create(true).open(&partial)?;
        if file.lock().is_ok() && path.is_file() {
            return Ok(());
        }
        // Asking again for the last byte keeps the range valid when a kill came after the final write.
        let kept = file.metadata()?.len().saturating_sub(1);
        let address = self.address(name);
        let mut request = self.client.get(&address);
        if kept > 0 {
            request = request.header("Range", &format!("bytes={kept}-"));
        }
        let response = request
            .header("Accept-Encoding", "identity")
            .call()
            .map_err(Fault::from)
            .and_then(successful)
            .inspect_err(|error| {
                if kept == 0 || matches!(error, Fault::Status(416, _)) {
                    fs::remove_file(&partial).ok();
                }
            })?;
        file.set_len(if response.status() == 206 { kept } else { 0 })?;

        let length = response.body().content_length().unwrap_or(0) as usize;
        info!("Downloading {name} of {} ({:.1} MB)", self.id, length as f64 / 1e6);
        let (mut body, mut progress) =
            (response.into_body().into_reader(), Progress::new(name, Progress::BYTES, 0, length));
        while let count @ 1.. = io::copy(&mut body.by_ref().take(CHUNK_BYTES), &mut file)? {
            progress.advance(count as usize, "");
        }
        if let Some(stated) = self.client.sha256(&address) {
            let mut hash = Sha256::new();
            file.rewind().and_then(|()| io::copy(&mut file, &mut hash))?;
            if format!("{:x}", hash.finalize()) != stated {
                file.set_len(0)?;
                return Err(
                    io::Error::other("it arrived corrupt, with another SHA-256 than the hub states").into()
                );
            }
        }
        Ok(file.sync_all().and_then(|()| fs::rename(&partial, path))?)
    }
}
