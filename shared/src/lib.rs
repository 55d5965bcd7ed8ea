//! ERA's maths, in f64 and without I/O, so that the trainer and the page run the same formulas.
//!
//! "Eq." and "Table" cite the paper, "ERA: Evidence-based Reliability Alignment for Honest Retrieval-Augmented
//! Generation". Calibration, distillation, junk and `contradiction` are not in it.

pub mod answers;
mod assessment;
mod auroc;
pub mod bootstrap;
pub mod calibration;
pub mod check;
pub mod conflict;
pub mod cutting;
pub mod decision;
pub mod dempster;
pub mod edl;
mod evidence;
mod head;
mod logistic;
pub mod metrics;
pub mod objective;
mod opinion;
mod quadrant;
mod query;
pub mod ranking;
mod reading;
mod refusals;
pub mod reliability;
pub mod selective;
pub mod sentences;
mod share;
mod so_far;
pub mod verdict;
mod words;

pub use assessment::{Assessment, LeftOut, Memory, PassageAlone, Window, Windows};
pub use auroc::{FEWEST_CASES, auroc};
pub use evidence::Evidence;
pub use opinion::{Opinion, softmax};
pub use quadrant::{PerQuadrant, Quadrant};
pub use query::{Origin, Passage, Query};
pub use reading::{Reading, Said};
pub use so_far::SoFar;
