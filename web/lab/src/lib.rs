//! What the page decides without a browser.

mod case;
mod examples;
pub mod link;
pub mod report;
pub mod verdict;
mod what_if;

pub use case::{Case, MAX_PASSAGES, Slot};
pub use examples::Example;
pub use what_if::WhatIf;
