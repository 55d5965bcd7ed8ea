use std::path::PathBuf;

use clap::Args;
use pipeline::{jobs, options::RunOptions};
use support::Result;

use super::run::print_evaluation;
use crate::arguments::RunArguments;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    run: RunArguments,
    /// A run folder, or the teacher.jsonl that an earlier distillation stored
    #[arg(long, value_name = "RUN")]
    teacher: PathBuf,
    /// A hub id or a folder [default: the recipe's model]
    #[arg(long, value_name = "MODEL", conflicts_with = "model")]
    student: Option<String>,
}

pub fn execute(arguments: Arguments, global: RunOptions) -> Result<()> {
    print_evaluation(&jobs::distill(arguments.run.over(global), &arguments.teacher, arguments.student)?)
}
