//! The commands that examine the machine, and the offer of the 8B run where it fits.

pub mod bench;
pub mod check;
pub mod doctor;
pub mod offer;
mod shapes;
mod workload;
