use clap::Args;
use pipeline::options::RunOptions;
use study::StudyOptions;
use support::Result;

use crate::{arguments::RunArguments, terminal};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    run: RunArguments,
    /// Only these rows, as in era,dta,backbone
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    rows: Vec<String>,
    /// Repeat training with this many seeds
    #[arg(long, value_name = "N")]
    seeds: Option<u32>,
    /// Train ERA at each value of a recipe key, as in pairs.idk_ratio=0.3,0.5,0.7
    #[arg(long, value_name = "KEY=LIST")]
    sweep: Vec<String>,
    /// Put another system in the tables: a PEFT adapter, a checkpoint, or lines of {"id", "answer"}. Several of one name are its seeds
    #[arg(long, value_name = "NAME=PATH")]
    add: Vec<String>,
    /// Say how long it would take, and stop. It downloads no weights and no questions
    #[arg(long)]
    estimate: bool,
}

pub fn execute(arguments: Arguments, global: RunOptions) -> Result<()> {
    let Arguments { run, rows, seeds, sweep, add, estimate } = arguments;
    let scores = study::run(run.over(global), &StudyOptions { rows, seeds, sweep, add, estimate })?;
    terminal::print(&scores.unwrap_or_default())
}

pub fn prompts(options: RunOptions) -> Result<()> {
    let [pairs, tests] = study::write_prompts(options)?;
    terminal::print(&format!(
        "The pairs are in {}, and the test prompts in {}\n",
        pairs.display(),
        tests.display()
    ))
}
