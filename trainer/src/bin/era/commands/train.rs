use clap::Args;
use pipeline::{jobs, options::RunOptions};
use support::Result;

use crate::arguments::RunArguments;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    run: RunArguments,
    /// Make one pass over exactly these pairs: records plus "quadrant", "chosen" and "rejected"
    #[arg(long, value_name = "FILE", conflicts_with_all = ["train", "test"])]
    pairs: Option<String>,
}

pub fn execute(arguments: Arguments, global: RunOptions) -> Result<()> {
    jobs::train_stage(arguments.run.over(global), arguments.pairs)
}
