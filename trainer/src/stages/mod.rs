//! questions → labelled.jsonl → pairs.jsonl → adapter/ → predictions.jsonl → report.json

pub mod ask;
pub mod baseline;
pub mod calibrate;
mod checkpoint;
pub mod eval;
pub mod export;
mod head_fit;
pub mod label;
pub mod pairs;
mod refit;
mod report;
pub mod rival;
mod schedule;
pub mod score;
pub mod signals;
pub mod teacher;
pub mod train;
