//! The messages between the page and its worker, as JSON text.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use shared::{Assessment, Opinion, PassageAlone, Query, SoFar, calibration::Calibration};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Preference {
    /// WebGPU, unless its adapter is software, which is slower than the CPU path.
    Auto,
    WebGpu,
    Cpu,
    CpuAfterCrash,
}

/// Which model to load.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Bundle {
    #[default]
    Small,
    Large,
    /// A visitor's own, with the `blob:` address of each file.
    Own(BTreeMap<String, String>),
}

impl Bundle {
    pub fn is_own(&self) -> bool {
        matches!(self, Self::Own(_))
    }

    /// Where a file of one of the page's own bundles is. The store has each under its hash, and under the manifest's
    /// name the last manifest whose files all arrived.
    pub fn path(&self, name: &str) -> String {
        format!("model/{}{name}", if *self == Self::Large { "large/" } else { "" })
    }
}

pub const MANIFEST: &str = "manifest.json";

/// The page sends one at a time, the first being `Load`. Only `Cancel` may come while another runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    Load { preference: Preference, bundle: Bundle },
    Run(Task, Query),
    Cancel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Task {
    Assess,
    AskBackbone,
    ComparePassages,
    BySentence,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outcome {
    Assessed(Box<Assessment>),
    Backbone(String),
    Compared(Vec<PassageAlone>),
    Sentences(Vec<SoFar>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub rag: Opinion,
    pub param: Opinion,
}

/// The model that was loaded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Running {
    /// Where it runs, and why if not on WebGPU.
    pub device: String,
    /// From the same checked bundle as the weights.
    pub calibration: Option<Calibration>,
    /// All of it is kept on the device.
    pub is_stored: bool,
    /// A newer one did not arrive whole.
    pub is_outdated: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    /// The worker is listening. A request sent earlier would be lost.
    Started,
    Downloading {
        received: u64,
        total: u64,
    },
    Loaded(Running),
    /// It comes ahead of an Assessment.
    Evidence(Evidence),
    /// With the size of the worker's memory.
    Done {
        outcome: Outcome,
        memory_bytes: u64,
    },
    /// The task was stopped, as the page asked.
    Cancelled,
    /// The request failed, and the worker can take another.
    Refused(String),
    /// The worker cannot go on, and must be replaced.
    Crashed(String),
}
