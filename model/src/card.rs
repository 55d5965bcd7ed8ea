use serde::{Deserialize, Serialize, de::DeserializeOwned};
use shared::{calibration::Calibration, objective::HeadKind};

use crate::{Error, Quantisation, Template, bundle::Entry};

/// An adapter's `era.json`: what is needed, beside its weights, to run it as it was trained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AdapterCard {
    pub format_version: u64,
    pub base: BaseModel,
    pub template: Template,
    pub quantisation: Quantisation,
    /// The γ of w_ds.
    pub gamma: f64,
    /// A hash of the pairs, the base and the settings that made the adapter.
    pub training_fingerprint: String,
    #[serde(default)]
    pub calibration: Option<Calibration>,
    #[serde(default)]
    pub heads: HeadKind,
    /// The weight files' sizes and hashes.
    #[serde(default)]
    pub files: Vec<Entry>,
    /// The base of the model that it was distilled from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub teacher: Option<BaseModel>,
    /// The arithmetic of its training, such as "bf16 on AMX". Without it, that of `--compute f32`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trained_in: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BaseModel {
    /// A hub id or a folder.
    pub model: String,
    /// The hub's commit. A folder has none.
    pub revision: Option<String>,
    /// A hash that tells this checkpoint from others, wherever it is kept.
    pub fingerprint: String,
}

impl AdapterCard {
    pub const FILE: &str = "era.json";
    const FORMAT_VERSION: u64 = 1;

    pub fn new(
        base: BaseModel,
        template: Template,
        quantisation: Quantisation,
        gamma: f64,
        training_fingerprint: String,
    ) -> Self {
        Self {
            format_version: Self::FORMAT_VERSION,
            base,
            template,
            quantisation,
            gamma,
            training_fingerprint,
            calibration: None,
            heads: HeadKind::default(),
            files: Vec::new(),
            teacher: None,
            trained_in: None,
        }
    }

    pub fn parse(json: &[u8]) -> Result<Self, Error> {
        parse_versioned(Self::FILE, json, Self::FORMAT_VERSION)
    }
}

/// A file from a later release is named as such, and not as damaged.
pub fn parse_versioned<T: DeserializeOwned>(file: &str, json: &[u8], newest: u64) -> Result<T, Error> {
    let damaged = |error| Error::damaged(file, error);
    let value: serde_json::Value = serde_json::from_slice(json).map_err(damaged)?;
    match value["format_version"].as_u64() {
        Some(version) if version > newest => Err(Error::NewerFormat { file: file.to_owned(), version }),
        _ => serde_json::from_value(value).map_err(damaged),
    }
}
