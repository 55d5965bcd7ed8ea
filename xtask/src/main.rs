use std::path::PathBuf;

use clap::Parser;

/// Each command installs the tools that it lacks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Run the formatters, linters and tests, with the release page in Chromium
    Test,
    /// Build the page and serve it
    Demo {
        /// Serve this adapter or run in place of the shipped one
        #[arg(long, value_name = "DIR")]
        adapter: Option<PathBuf>,
        #[arg(long, default_value_t = 8080)]
        port: u16,
    },
    /// Build the page into dist/, for any static host
    Build {
        /// Use this adapter or run in place of the shipped one
        #[arg(long, value_name = "DIR")]
        adapter: Option<PathBuf>,
    },
    /// Run the slow checks: adapters in PEFT, and the page over 200 questions and on WebGPU
    Soak,
    /// Trunk's hook: put the model, its recorded examples and the service worker beside the page
    #[command(hide = true)]
    Stage,
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Test => xtask::test(),
        Command::Demo { adapter, port } => xtask::demo(adapter.as_deref(), port),
        Command::Build { adapter } => xtask::build(adapter.as_deref()),
        Command::Soak => xtask::soak(),
        Command::Stage => xtask::stage(),
    }
}
