//! The messages between the page and its worker, as JSON text.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use shared::{Assessment, Opinion, PassageAlone, Query};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Preference {
    /// WebGPU, unless its adapter is software, which is slower than the CPU path.
    Auto,
    WebGpu,
    Cpu,
    CpuAfterCrash,
}

/// The `blob:` address of each file of a visitor's own bundle.
pub type OwnBundle = BTreeMap<String, String>;

/// The page sends one at a time, the first being `Load`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    Load { preference: Preference, own: Option<OwnBundle> },
    Run(Task, Query),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Task {
    Assess,
    AskBackbone,
    ComparePassages,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outcome {
    Assessed(Box<Assessment>),
    Backbone(String),
    Compared(Vec<PassageAlone>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub rag: Opinion,
    pub param: Opinion,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    /// The worker is listening. A request sent earlier would be lost.
    Started,
    Downloading {
        received: u64,
        total: u64,
    },
    /// `device` says where the model runs, and why if not on WebGPU.
    Loaded {
        device: String,
    },
    /// It comes ahead of an Assessment.
    Evidence(Evidence),
    /// With the size of the worker's memory.
    Done {
        outcome: Outcome,
        memory_bytes: u64,
    },
    /// The request failed, and the worker can take another.
    Refused(String),
    /// The worker cannot go on, and must be replaced.
    Crashed(String),
}
