//! The `era` command: its arguments, and all that it prints.

mod arguments;
mod commands;
mod progress_bar;
mod reply;
mod server;
mod terminal;

use std::process::{self, ExitCode};

use clap::Parser;
use support::Error;

#[global_allocator]
static ALLOCATOR: engine::Allocator = engine::Allocator;

/// The status is 0, 2 for bad usage or input, and 1 otherwise.
fn main() -> ExitCode {
    engine::keep_freed_pages();
    terminal::show_events();
    engine::on_device_failure(|message| {
        tracing::error!("{message}.");
        process::exit(1);
    });
    let error = match commands::execute(commands::Cli::parse()) {
        Ok(()) | Err(Error::Stopped) => return ExitCode::SUCCESS,
        Err(error) => error,
    };
    let message = error.to_string();
    tracing::error!("{message}{}", if message.ends_with('?') { "" } else { "." });
    ExitCode::from(if matches!(error, Error::Input(_)) { 2 } else { 1 })
}
