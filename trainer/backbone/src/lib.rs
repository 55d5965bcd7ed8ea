//! A model that is ready to run: a base's files and an adapter's, found, checked and loaded on a machine's devices.

mod adapter_folder;
mod backbone;
mod base;
mod control_group;
mod error_limit;
mod machine;
mod trained_passages;

pub use adapter_folder::{StoredAdapter, public_name};
pub use backbone::{Backbone, SampleMemo, chance_of_chosen};
pub use base::{Base, special_token};
pub use error_limit::{announce, threshold_for};
pub use machine::{GIB, Machine, free_host_bytes, gib};
pub use trained_passages::{PassageSet, TrainedPassages};
