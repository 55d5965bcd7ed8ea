//! From a recipe and questions to a trained, calibrated and evaluated adapter.
//!
//! questions → [`label`] → [`pairs`] → [`training`] → `calibrate` → [`evaluation`] → [`export`]
//!
//! Training may begin with `reading`, or at an earlier adapter (`start`).
//! [`jobs`] puts the stages in order, and each keeps its output in a [`run_folder`].

mod assessing;
pub mod audit;
mod authoring;
mod calibrate;
pub mod evaluation;
pub mod export;
mod facts;
pub mod history;
pub mod html;
mod invention;
pub mod jobs;
pub mod label;
pub mod labelled;
pub mod llm;
pub mod matcher;
pub mod memory;
mod mix;
pub mod options;
pub mod outside;
pub mod pairs;
pub mod preference;
mod reading;
pub mod recipe;
pub mod retriever;
pub mod run_folder;
pub mod setup;
pub mod shard;
pub mod split;
pub mod spreadsheet;
mod start;
mod teacher;
pub mod training;
