//! The project's own commands, and what the browser tests share with them.

mod card_kit;
mod dist;
mod imports;
mod stage;
mod tasks;
mod tools;

pub use card_kit::card_kit;
pub use dist::dist;
pub use stage::stage;
pub use tasks::{Features, build, check_imports, demo, soak, test};
pub use tools::is_root;
