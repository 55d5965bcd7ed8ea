//! The `era` command: questions in, an adapter with evidential heads and a report out.

#[macro_use]
mod progress;

mod adapter_folder;
mod backbone;
mod base;
mod cli;
mod commands;
mod corpus;
mod data;
mod device_failure;
mod diagnostics;
mod endpoint;
mod error;
mod events;
mod files;
mod histogram;
mod llm;
mod machine;
mod matching;
mod memo;
mod mix;
mod options;
mod recipe;
mod run_folder;
mod setup;
mod shard;
mod stages;
mod study;
#[cfg(test)]
mod testing;

use std::process::ExitCode;

use clap::Parser;

use crate::error::Error;

/// Runs `era` on the process's arguments. The status is 0, 2 for bad usage or input, and 1 otherwise.
pub fn main() -> ExitCode {
    device_failure::end_on_any();
    let (status, message) = match commands::execute(cli::Cli::parse()) {
        Ok(()) | Err(Error::OutputClosed) => return ExitCode::SUCCESS,
        Err(Error::Input(message)) => (2, message),
        Err(Error::Failure(message)) => (1, message),
    };
    note!("error: {message}{}", if message.ends_with('?') { "" } else { "." });
    ExitCode::from(status)
}
