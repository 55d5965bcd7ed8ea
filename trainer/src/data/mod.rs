//! Users' question files: bytes → rows (`formats`) → records (`names`, `record`) → a recipe's split.

mod answers;
mod cell;
pub mod formats;
mod groups;
mod line;
mod names;
mod nesting;
mod numbers;
mod passages;
mod reader;
mod record;
mod remote;
mod sources;
mod split;

pub use answers::Answers;
pub use formats::{BUILT_IN_PREFIX, STANDARD_INPUT, read_text};
pub use groups::{identity, question_hash};
pub use line::Line;
pub use names::{Map, Role};
pub use passages::{names_passage_part, passages_of};
pub use reader::{Reader, Skipped, Summary, read_lines, read_records};
pub use record::{Record, whole_text};
pub use remote::is_url;
pub use sources::{Sources, read_sources};
pub use split::{LeftOut, Split, SplitBy};
