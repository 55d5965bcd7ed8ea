use pipeline::{evaluation::Evaluation, jobs, options::RunOptions, run_folder::PAGE};
use support::Result;

use crate::terminal;

pub fn execute(options: &RunOptions) -> Result<()> {
    print_evaluation(&jobs::run(options)?)
}

pub fn print_evaluation(Evaluation { summary, report, .. }: &Evaluation) -> Result<()> {
    terminal::print(&format!(
        "{summary}\nThe errors by cause and the training curves are in {}, beside every prediction\n",
        report.with_file_name(PAGE).display()
    ))
}
