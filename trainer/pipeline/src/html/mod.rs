//! Reports as single HTML files, with no script and nothing to fetch.

mod page;
mod plot;

pub use self::{
    page::render,
    plot::{Plot, Range, axis, rounded},
};
