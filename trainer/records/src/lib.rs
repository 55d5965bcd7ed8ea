//! Users' question files and documents. Nothing here runs a model.
//!
//! bytes → rows (`formats`) → the fields of each role (`names`) → a [`Record`] (`reader`)

mod answers;
mod cell;
pub mod corpus;
mod formats;
pub mod groups;
mod histogram;
mod line;
pub mod matching;
mod names;
mod nesting;
mod numbers;
mod passages;
mod placeholders;
mod reader;
mod record;
mod remote;
pub mod sentences;
mod sources;
pub mod survey;
#[cfg(test)]
mod testing;

pub use answers::Answers;
pub use formats::{BUILT_IN_PREFIX, STANDARD_INPUT, is_url, keep_standard_input, read_text};
pub use histogram::Histogram;
pub use line::{Fields, Line};
pub use names::FieldMap;
pub use passages::whole_text;
pub use reader::{Reader, read_lines, read_records};
pub use record::Record;
pub use sources::{Sources, read_sources};
