//! Users' question files: bytes → rows (`formats`) → records (`names`, `record`) → a recipe's split.

mod cell;
pub mod formats;
mod line;
mod names;
mod nesting;
mod passages;
mod reader;
mod record;
mod remote;
mod sources;
mod split;

pub use formats::{BUILT_IN_PREFIX, STANDARD_INPUT, read_text};
pub use line::Line;
pub use names::{Map, Role};
pub use passages::{names_passage_part, passages_of};
pub use reader::{Reader, Skipped, Summary, read_lines, read_records};
pub use record::{Answers, Record, whole_text};
pub use remote::is_url;
pub use sources::{Sources, read_sources};
pub use split::{Split, question_hash};
