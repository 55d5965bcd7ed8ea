use std::path::PathBuf;

use clap::Parser;
use xtask::Features;

/// Each command installs the tools that it lacks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Run the formatters, linters and tests, with the release page in Chromium
    Test,
    /// Check that imports run one way among each crate's top-level modules
    Imports,
    /// Build the page and serve it
    Demo {
        /// Serve this adapter or run in place of the shipped one
        #[arg(long, value_name = "DIR")]
        adapter: Option<PathBuf>,
        #[arg(long, default_value_t = 8080)]
        port: u16,
        #[command(flatten)]
        features: Features,
    },
    /// Build the page into dist/, for any static host
    Build {
        /// Use this adapter or run in place of the shipped one
        #[arg(long, value_name = "DIR")]
        adapter: Option<PathBuf>,
        #[command(flatten)]
        features: Features,
    },
    /// Pack `era` for this platform into an archive in target/dist/
    Dist {
        /// Cargo's profile
        #[arg(long, default_value = "release")]
        profile: String,
        #[command(flatten)]
        features: Features,
    },
    /// Pack `era` and a script that checks and times it, for a Linux machine with a card and no network
    CardKit {
        /// Cargo's profile
        #[arg(long, default_value = "release")]
        profile: String,
    },
    /// Run the slow checks: 20 kills, a file of 1 GB, adapters in PEFT, and the page at length and on WebGPU
    Soak(Features),
    /// Trunk's hook: put the model, its recorded examples and the service worker beside the page
    #[command(hide = true)]
    Stage,
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Test => xtask::test(),
        Command::Imports => xtask::check_imports(),
        Command::Demo { adapter, port, features } => xtask::demo(adapter.as_deref(), port, features),
        Command::Build { adapter, features } => xtask::build(adapter.as_deref(), features),
        Command::Dist { profile, features } => xtask::dist(&profile, features),
        Command::CardKit { profile } => xtask::card_kit(&profile),
        Command::Soak(features) => xtask::soak(features),
        Command::Stage => xtask::stage(),
    }
}
