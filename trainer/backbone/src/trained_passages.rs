//! What an adapter has trained on, so that a later run neither repeats it nor tests on it.

use std::{collections::BTreeSet, path::Path};

use serde::{Deserialize, Serialize};
use shared::{Passage, answers::normalise};
use support::{Result, files};

/// With 40 bits, a million passages bar about one new passage in a million.
const HASH_DIGITS: usize = 10;
const FORMAT_VERSION: u64 = 1;

/// Short hashes, which leave out a passage's title, case, spacing and punctuation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PassageSet(BTreeSet<String>);

fn hash(passage: &Passage) -> String {
    files::fingerprint(&normalise(&passage.text))[..HASH_DIGITS].to_owned()
}

impl PassageSet {
    pub fn has_any<'a>(&self, passages: impl IntoIterator<Item = &'a Passage>) -> bool {
        !self.0.is_empty() && passages.into_iter().any(|passage| self.0.contains(&hash(passage)))
    }
}

impl<'a> FromIterator<&'a Passage> for PassageSet {
    fn from_iter<I: IntoIterator<Item = &'a Passage>>(passages: I) -> Self {
        Self(passages.into_iter().filter(|passage| !passage.text.trim().is_empty()).map(hash).collect())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrainedPassages {
    /// Those of the adapter that it went on from.
    pub inherited: PassageSet,
    /// Those of its reading stage.
    pub read: PassageSet,
    /// The gold passages of its pairs.
    pub paired: PassageSet,
}

impl TrainedPassages {
    const FILE: &str = "trained-passages.json";

    pub fn all(&self) -> PassageSet {
        PassageSet(
            [&self.inherited, &self.read, &self.paired].into_iter().flat_map(|set| set.0.clone()).collect(),
        )
    }

    /// A bundle has none, nor has an adapter of format version 1.
    pub(crate) fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(Self::FILE);
        if !path.exists() {
            return Ok(Self::default());
        }
        Self::parse(&path.display().to_string(), &files::read(&path)?)
    }

    pub(crate) fn parse(name: &str, json: &[u8]) -> Result<Self> {
        Ok(model::parse_versioned(name, json, FORMAT_VERSION)?)
    }

    pub(crate) fn write(&self, folder: &Path) -> Result<()> {
        let mut json = serde_json::json!(self);
        json["format_version"] = FORMAT_VERSION.into();
        files::write(&folder.join(Self::FILE), files::json_line(&json).as_bytes())
    }
}
