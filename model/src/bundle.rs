//! The manifest of a bundle: the folder that `era export` writes and the page loads.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Error, parse_versioned};

pub const CONFIG_FILE: &str = "config.json";
pub const TOKENIZER_FILE: &str = "tokenizer.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    format_version: u64,
    pub files: Vec<Entry>,
    /// The base model's weights.
    pub shards: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub bytes: u64,
    pub sha256: String,
}

impl Entry {
    pub fn of(name: &str, contents: &[u8]) -> Self {
        let sha256 = format!("{:x}", Sha256::digest(contents));
        Self { name: name.to_owned(), bytes: contents.len() as u64, sha256 }
    }
}

impl Manifest {
    pub const FILE: &str = "manifest.json";
    const FORMAT_VERSION: u64 = 1;

    pub fn new(files: Vec<Entry>, shards: Vec<Entry>) -> Self {
        Self { format_version: Self::FORMAT_VERSION, files, shards }
    }

    pub fn parse(json: &[u8]) -> Result<Self, Error> {
        parse_versioned(Self::FILE, json, Self::FORMAT_VERSION)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.files.iter().chain(&self.shards)
    }

    pub fn bytes(&self) -> u64 {
        self.entries().map(|entry| entry.bytes).fold(0, u64::saturating_add)
    }
}
