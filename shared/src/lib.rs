//! ERA's maths, in f64 and without I/O, so that the trainer and the page run the same formulas.

pub mod answers;
mod assessment;
pub mod bootstrap;
pub mod dempster;
pub mod edl;
pub mod metrics;
pub mod objective;
mod opinion;
mod quadrant;
pub mod selective;

pub use assessment::{Assessment, Passage, Query};
pub use opinion::Opinion;
pub use quadrant::{PerQuadrant, Quadrant};
