//! What made a folder: a line of `history.jsonl` for each command that worked in it.

use backbone::Machine;
use serde::Serialize;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Program {
    /// Unknown for a build outside a Git checkout. It ends in `-dirty` if the sources had been changed.
    pub commit: Option<&'static str>,
    /// Empty where ERA is a library, since another program's arguments may be secret.
    pub command: Vec<String>,
}

#[derive(Serialize)]
pub struct Entry {
    pub version: &'static str,
    #[serde(flatten)]
    pub program: Program,
    pub device: Option<String>,
}

impl Entry {
    pub fn new(program: &Program, machine: Option<&Machine>) -> Self {
        Self {
            version: env!("CARGO_PKG_VERSION"),
            program: program.clone(),
            device: machine.map(Machine::description),
        }
    }
}
