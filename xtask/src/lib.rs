//! The project's own commands, and what the browser tests share with them.

mod tasks;
mod tools;

pub use tasks::{demo, soak, stage, test};
pub use tools::is_root;
