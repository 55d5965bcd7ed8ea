use clap::Args;
use pipeline::{evaluation::score, matcher::Matcher, options::RunOptions};
use records::matching::AnswerMatcher;
use support::{Result, files};

use crate::{arguments::matcher, terminal};

#[derive(Args)]
pub struct Arguments {
    /// Lines of {"quadrant", "answers", "answer"}, where a null answer is an abstention
    predictions: String,
    /// When an answer is right [default: as `era eval` marked it, or else mixed]
    #[arg(long, ignore_case = true, value_parser = matcher())]
    matcher: Option<AnswerMatcher>,
    /// Change a setting of the matcher, as in --set judge.model=NAME
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn execute(arguments: Arguments, global: RunOptions) -> Result<()> {
    let Arguments { predictions, matcher, set, json } = arguments;
    let options = RunOptions { matcher, set, ..global };
    let recipe = options.recipe()?;
    let machine = (!recipe.judge.model.is_empty()).then(|| options.machine(false)).transpose()?;
    let metrics = score::read(&predictions, &Matcher::new(&recipe, machine.as_ref())?, matcher.is_none())?;
    terminal::print(&if json { files::json_line(&metrics) } else { score::table(&[("", metrics)]) })
}
