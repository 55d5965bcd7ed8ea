//! The paper's baselines, ablations and analyses on one recipe, its Wiki Event set, and the benchmarks.
//!
//! `definition` → `plan` → rows (`untrained`, `trained`, `outside`) → `report` → `render`

mod adapted;
mod analysis;
pub mod benchmark;
mod comparison;
mod definition;
pub mod estimate;
pub mod events;
mod experiment;
mod measures;
mod options;
mod outside;
mod plan;
mod predictions;
mod prompts;
mod questions;
mod render;
mod report;
mod row;
mod runner;
mod study;
mod trained;
mod untrained;

pub use options::StudyOptions;
pub use prompts::write_prompts;
pub use runner::{fetch, run};
