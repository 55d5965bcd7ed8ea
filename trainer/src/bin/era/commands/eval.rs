use std::path::PathBuf;

use clap::Args;
use pipeline::{
    jobs::{self, EvalOptions},
    options::RunOptions,
    shard::Shard,
};
use support::Result;

use super::run::print_evaluation;
use crate::arguments::{RunArguments, share};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    run: RunArguments,
    /// A run folder, an adapter (ERA's or plain PEFT) or a checkpoint, to report on in --out or else in runs/eval [default: the
    /// adapter in --out, or the shipped one where no run has been made]
    #[arg(long, value_name = "DIR")]
    adapter: Option<PathBuf>,
    /// The same as --test
    #[arg(long, value_name = "FILE", conflicts_with = "test")]
    data: Option<String>,
    /// Abstain where needed for at most this share of the answers to be wrong, as in 0.2
    #[arg(long, value_name = "SHARE", value_parser = share)]
    max_error: Option<f64>,
    /// Give paired differences from the adapter that was evaluated in this folder, on the same questions
    #[arg(long, value_name = "DIR")]
    against: Option<PathBuf>,
    /// Do only part I of N. The same command without --shard merges the parts
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

pub fn execute(arguments: Arguments, global: RunOptions) -> Result<()> {
    let Arguments { run, adapter, data, max_error, against, shard } = arguments;
    let mut options = run.over(global);
    options.test = options.test.or(data);
    jobs::evaluate(options, EvalOptions { adapter, max_error, against, shard })?
        .iter()
        .try_for_each(print_evaluation)
}
