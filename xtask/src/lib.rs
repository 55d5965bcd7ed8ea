//! The project's own commands, and what the browser tests share with them.

mod stage;
mod tasks;
mod tools;

pub use stage::stage;
pub use tasks::{build, demo, soak, test};
pub use tools::is_root;
