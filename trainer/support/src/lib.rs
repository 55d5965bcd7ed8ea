//! What every part of the trainer needs: its error, files that survive a kill, stored results and progress.

mod error;
pub mod files;
mod memo;
mod progress;

pub use error::{Error, Result};
pub use memo::Memo;
pub use progress::Progress;
