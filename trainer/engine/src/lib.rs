//! Generation and the training step behind a non-generic interface.
//!
//! This is the one native crate that names a backend, so an edit to a command does not compile
//! Burn's kernels again.

mod device;
mod device_failure;
mod error;
mod gradient;
mod inference;
mod interface;
mod load;
mod memory;
mod optimiser;
mod pair;
mod replicas;
mod source;
mod training;

pub use device::{Device, DeviceChoice, Finding, Paths, findings, paths};
pub use device_failure::on_device_failure;
pub use error::Error;
pub use interface::{AdaptedEngine, Engine, Step, StepReport, Training, TrainingSettings, TrainingState};
pub use kernels::{
    Operands, Path,
    allocator::{Allocator, keep_freed_pages},
    check::{Deviation, Random},
};
pub use load::{check_kernels, load};
pub use memory::{MemoryEstimate, MemoryPlan};
pub use optimiser::HostOptimiser;
pub use pair::Pair;
pub use source::{Source, open_weight_files};
