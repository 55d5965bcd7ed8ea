//! Users' question files.

mod lines;
mod record;
mod split;

pub use lines::{BUILT_IN_PREFIX, Line, read_lines, read_text};
pub use record::{Answers, Record, read_records};
pub use split::Split;
