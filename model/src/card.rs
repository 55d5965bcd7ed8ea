use serde::{Deserialize, Serialize};
use shared::{calibration::Calibration, decision::Decoding, objective::HeadKind};

use crate::{Error, Quantisation, Template, bundle::Entry, parse_versioned};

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
    #[serde(default, skip_serializing_if = "Decoding::is_plain")]
    pub decoding: Decoding,
    /// The weight files' sizes and hashes.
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

impl BaseModel {
    /// A name that will always mean this checkpoint: `ID@COMMIT`, or its folder.
    pub fn pinned(&self) -> String {
        self.revision.as_ref().map_or_else(|| self.model.clone(), |commit| format!("{}@{commit}", self.model))
    }
}

impl AdapterCard {
    pub const FILE: &str = "era.json";
    const FORMAT_VERSION: u64 = 2;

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
            decoding: Decoding::default(),
            files: Vec::new(),
            teacher: None,
            trained_in: None,
        }
    }

    pub fn parse(json: &[u8]) -> Result<Self, Error> {
        parse_versioned(Self::FILE, json, Self::FORMAT_VERSION)
    }
}
