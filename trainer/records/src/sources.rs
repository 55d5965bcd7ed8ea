//! Where a recipe's questions come from: files, parts of the built-in sample, and URLs.

use std::fmt;

use serde::{Deserialize, Serialize};
use support::{Result, files, refuse};

use crate::{Answers, BUILT_IN_PREFIX, Reader, Record, formats::is_url, read_records, remote};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a file or a URL, or a list of them")]
pub enum Sources {
    /// Empty for none.
    One(String),
    Pooled(Vec<String>),
}

impl Sources {
    pub fn all(&self) -> &[String] {
        match self {
            Self::One(source) if source.is_empty() => &[],
            Self::One(source) => std::slice::from_ref(source),
            Self::Pooled(sources) => sources,
        }
    }

    /// Without the folders of this machine.
    pub fn names(&self) -> String {
        self.all().iter().map(|source| files::without_folders(source)).collect::<Vec<_>>().join(", ")
    }

    pub fn is_built_in(&self) -> bool {
        self.all().iter().any(|source| source.starts_with(BUILT_IN_PREFIX))
    }
}

impl fmt::Display for Sources {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.all().join(", "))
    }
}

/// Every record of the files, and from the URLs `wanted` records with their first `passages` passages.
pub fn read_sources(
    sources: &Sources,
    wanted: usize,
    answers: Answers,
    reader: &Reader,
    passages: usize,
) -> Result<Vec<Record>> {
    if sources.all().is_empty() {
        refuse!("the recipe names no questions. Give them with --train FILE, and --test FILE");
    }
    let (urls, files): (Vec<&String>, Vec<&String>) = sources.all().iter().partition(|source| is_url(source));
    let mut records = Vec::new();
    for file in files {
        records.extend(reader.records(file, answers)?);
    }
    if !urls.is_empty() {
        records.extend(read_records(&remote::fetch(&urls, wanted, passages, &reader.map)?)?);
    }
    Ok(records)
}
