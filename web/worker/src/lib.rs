//! The messages between the page and its worker, as JSON text.

use serde::{Deserialize, Serialize};
use shared::{Assessment, Query};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Preference {
    /// WebGPU, unless its adapter is software, which is slower than the CPU path.
    Auto,
    WebGpu,
    Cpu,
}

/// The page sends one at a time. The first loads the model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub preference: Preference,
    pub query: Query,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    /// The worker is listening. A request sent earlier would be lost.
    Started,
    Downloading {
        received: u64,
        total: u64,
    },
    /// The model is loaded and is working on the request. `device` says where, and why if not on WebGPU.
    Answering {
        device: String,
    },
    Assessed(Box<Assessment>),
    /// The request failed, and the worker can take another.
    Refused(String),
    /// The worker cannot go on, and must be replaced.
    Crashed(String),
}
