//! The project's own commands, and what the browser tests share with them.

mod stage;
mod tasks;
mod tools;

pub use stage::stage_model;
pub use tasks::{demo, soak, test};
pub use tools::is_root;
