//! A user's documents, cut into passages and searched.

mod files;
mod index;
mod shape;

pub use self::{files::Corpus, index::Index, shape::is_corpus};
