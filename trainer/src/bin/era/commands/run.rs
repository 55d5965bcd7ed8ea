use pipeline::{evaluation::Evaluation, jobs, options::RunOptions};
use support::Result;

use crate::terminal;

pub fn execute(options: &RunOptions) -> Result<()> {
    print_evaluation(&jobs::run(options)?)
}

pub fn print_evaluation(Evaluation { summary, report, .. }: &Evaluation) -> Result<()> {
    terminal::print(&format!("{summary}\nThe report and every prediction are beside {}\n", report.display()))
}
