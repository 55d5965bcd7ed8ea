//! Reading, writing and hashing, with errors that name the path.

use std::{
    env,
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::{Error, Result};

pub fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error::Input(format!("cannot read {}: {error}. Check the path", path.display()))
}

pub fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| {
        let remedy = "Check its permissions and the free space, or choose another --out";
        Error::Failure(format!("cannot write {}: {error}. {remedy}", path.display()))
    }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| unreadable(path, &error))
}

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// A path as its last part, for what may be handed to others. A hub id or a URL stays whole.
pub fn without_folders(name: &str) -> String {
    let last = Some(Path::new(name)).filter(|path| path.is_absolute()).and_then(Path::file_name);
    last.map_or_else(|| name.to_owned(), |last| last.display().to_string())
}

pub fn is_same(first: impl AsRef<Path>, second: impl AsRef<Path>) -> bool {
    fs::canonicalize(first).is_ok_and(|first| fs::canonicalize(second).is_ok_and(|second| first == second))
}

pub fn create_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), |parent| fs::create_dir_all(parent).map_err(unwritable(parent)))
}

/// The path in an environment variable. Where no shell has set it, a `~` is still there.
pub fn path_in_variable(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env::var_os(name).filter(|path| !path.is_empty())?);
    Some(
        path.strip_prefix("~").ok().zip(env::home_dir()).map_or(path.clone(), |(rest, home)| home.join(rest)),
    )
}

/// The folder in which each program has its cache.
pub fn user_cache() -> PathBuf {
    path_in_variable("XDG_CACHE_HOME").unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache"))
}

/// Where quantised models and downloaded questions are kept.
pub fn cache() -> PathBuf {
    path_in_variable("ERA_CACHE").unwrap_or_else(|| user_cache().join("era"))
}

/// The OS releases a lock on it when it is dropped or the process ends, however it ends.
pub fn lock_file(path: &Path) -> Result<File> {
    create_parent(path)?;
    File::options().read(true).append(true).create(true).open(path).map_err(unwritable(path))
}

pub fn wait_for_lock(path: &Path) -> Result<File> {
    let file = lock_file(path)?;
    // Some network file systems have no locks. That is no reason to stop.
    file.lock().ok();
    Ok(file)
}

/// `None` if another process holds it.
pub fn lock_if_free(path: &Path) -> Result<Option<File>> {
    let file = lock_file(path)?;
    Ok((!matches!(file.try_lock(), Err(TryLockError::WouldBlock))).then_some(file))
}

/// A kill at any moment leaves the old file or the new one, whole.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    create_parent(path)?;
    // The rename must replace a link's target, and not the link.
    let path = &fs::canonicalize(path).unwrap_or(path.to_owned());
    let draft = with_suffix(path, ".draft");
    let written =
        File::create(&draft).and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_all()));
    written.and_then(|()| fs::rename(&draft, path)).map_err(unwritable(path)).inspect_err(|_| {
        fs::remove_file(&draft).ok();
    })
}

pub fn json_line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("our types have string keys") + "\n"
}

pub fn json_lines(values: impl IntoIterator<Item = impl Serialize>) -> String {
    values.into_iter().map(|value| json_line(&value)).collect()
}

pub fn write_lines(path: &Path, values: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
    write(path, json_lines(values).as_bytes())
}

pub fn pretty_json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("our types have string keys") + "\n"
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, pretty_json(value).as_bytes())
}

/// 128 bits of SHA-256, in hex.
pub fn hash<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let digest = parts.into_iter().fold(Sha256::new(), Sha256::chain_update).finalize();
    format!("{digest:x}")[..32].to_owned()
}

pub fn fingerprint(value: &impl Serialize) -> String {
    hash([json_line(value).as_bytes()])
}

/// A seed that depends on `value` alone.
pub fn seed_from(value: &impl Serialize) -> u64 {
    u64::from_str_radix(&fingerprint(value)[..16], 16).expect("a fingerprint is hex")
}
