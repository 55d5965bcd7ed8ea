//! Each command's work, as a sequence of stages. All input is checked before a run folder is touched.

mod eval;
mod fetch;
mod questions;
mod training;

pub use eval::{EvalOptions, evaluate};
pub use fetch::{fetch, has_url};
pub use questions::{
    MixOptions, label_file, label_stage, like_shipped, mix_file, pairs_file, pairs_stage, questions_file,
};
pub use training::{distill, read_stage, run, train_stage};
