//! questions → labelled.jsonl → pairs.jsonl → adapter/ → predictions.jsonl → report.json

pub mod ask;
mod baseline;
mod checkpoint;
mod demonstrations;
pub mod eval;
pub mod label;
pub mod pairs;
mod report;
mod schedule;
pub mod score;
pub mod train;
