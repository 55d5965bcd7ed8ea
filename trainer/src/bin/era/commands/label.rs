use clap::Args;
use pipeline::{jobs, options::RunOptions, shard::Shard};
use support::Result;

use crate::{arguments::RunArguments, terminal};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    run: RunArguments,
    /// Label every record of this file, and write them to the file --out or to standard output
    #[arg(long, value_name = "FILE", conflicts_with_all = ["train", "test"])]
    data: Option<String>,
    /// Probe the shipped adapter's base, quantised as it is shipped
    #[arg(long, conflicts_with = "model")]
    like_shipped: bool,
    /// Do only part I of N. `era pairs` merges a run folder's parts
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

pub fn execute(arguments: Arguments, global: RunOptions) -> Result<()> {
    let Arguments { run, data, like_shipped, shard } = arguments;
    let mut options = run.over(global);
    if like_shipped {
        jobs::like_shipped(&mut options)?;
    }
    match data {
        None => jobs::label_stage(&options, shard),
        Some(data) => terminal::print(&jobs::label_file(&options, &data, shard)?.unwrap_or_default()),
    }
}
