use std::{ops::RangeInclusive, path::PathBuf};

/// Each is named after its flag.
pub struct EventsOptions {
    pub years: RangeInclusive<u16>,
    pub per_year: usize,
    /// Without it nothing is fetched.
    pub contact: Option<String>,
    pub saved: Option<PathBuf>,
    pub api: String,
    pub out: PathBuf,
}
