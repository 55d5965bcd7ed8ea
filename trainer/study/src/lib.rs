//! The paper's baselines, ablations and analyses on one recipe, its Wiki Event set, and the benchmarks.
//!
//! `plan` → rows (`untrained`, `trained`, `outside`) → `report` → `render`

mod analysis;
pub mod benchmark;
mod estimate;
pub mod events;
mod experiment;
mod measures;
mod options;
mod outside;
mod plan;
mod questions;
mod render;
mod report;
mod row;
mod runner;
mod trained;
mod untrained;

pub use options::StudyOptions;
pub use runner::run;
