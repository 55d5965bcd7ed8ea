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

/// Where the page's own bundle is. In the store, it names the last manifest whose files all arrived.
pub const MANIFEST: &str = "model/manifest.json";

/// A file's name in the store.
pub fn stored_name(sha256: &str) -> String {
    format!("model/{sha256}")
}

/// The `blob:` address of each file of a visitor's own bundle.
pub type OwnBundle = BTreeMap<String, String>;

/// The page sends one at a time, the first being `Load`. Only `Cancel` may come while another runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    Load { preference: Preference, own: Option<OwnBundle> },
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
