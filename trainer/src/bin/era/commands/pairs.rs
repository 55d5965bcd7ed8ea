use clap::Args;
use pipeline::{jobs, options::RunOptions};
use support::Result;

use crate::{arguments::RunArguments, terminal};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    run: RunArguments,
    /// Read this labelled file, and write the pairs to the file --out or to standard output
    #[arg(long, value_name = "FILE", conflicts_with_all = ["train", "test"])]
    data: Option<String>,
}

pub fn execute(arguments: Arguments, global: RunOptions) -> Result<()> {
    let options = arguments.run.over(global);
    match arguments.data {
        None => jobs::pairs_stage(&options),
        Some(data) => terminal::print(&jobs::pairs_file(&options, &data)?.unwrap_or_default()),
    }
}
