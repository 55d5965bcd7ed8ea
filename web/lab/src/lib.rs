//! What the page decides without a browser.

mod case;
mod examples;
mod false_answer;
pub mod link;
mod marks;
pub mod methods;
pub mod report;
mod undo;
pub mod verdict;
mod what_if;

pub use case::{Case, MAX_PASSAGES, Slot};
pub use examples::Example;
pub use marks::{Belief, Mark, Marked};
pub use undo::Undo;
pub use what_if::WhatIf;
