use clap::Args;
use pipeline::{
    jobs::{self, MixOptions},
    options::RunOptions,
};
use support::Result;

use crate::{
    arguments::{RunArguments, count},
    terminal,
};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    run: RunArguments,
    /// Questions with short passages, which are also edited into near misses and lies
    #[arg(long, value_name = "FILE")]
    short: String,
    /// Questions with long passages, which are taken as they are
    #[arg(long, value_name = "FILE")]
    retrieved: Option<String>,
    /// Facts with agreeing, lying and silent passages, which also get passages in other words
    #[arg(long, value_name = "FILE")]
    conflict: Option<String>,
    /// About how many records to make
    #[arg(long, default_value_t = 8000, value_parser = count())]
    records: usize,
}

pub fn execute(arguments: Arguments, global: RunOptions) -> Result<()> {
    let Arguments { run, short, retrieved, conflict, records } = arguments;
    let lines = jobs::mix_file(&run.over(global), &MixOptions { short, retrieved, conflict, records })?;
    terminal::print(&lines.unwrap_or_default())
}
