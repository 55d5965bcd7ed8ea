//! Short facts with their passages, for the mix and for the reading stage.

mod example;
mod written;

pub use self::{
    example::Example,
    written::{Fact, Written},
};
