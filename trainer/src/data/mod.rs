//! Users' question files.

mod lines;
mod record;
mod remote;
mod sources;
mod split;

pub use lines::{BUILT_IN_PREFIX, Line, read_lines, read_text};
pub use record::{Answers, Record, read_records};
pub use remote::is_url;
pub use sources::{Sources, read_sources};
pub use split::Split;
