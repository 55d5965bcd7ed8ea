//! Each command as a sequence of stages. All input is checked before a run folder is touched.

mod adapter;
mod eval;
mod inspect;
mod questions;
mod research;
mod training;

use clap::CommandFactory;

use self::training::run;
use crate::{
    cli::{Cli, Command, RunOptions},
    diagnostics::{bench, check, doctor, offer},
    error::{Result, refuse},
    files,
    machine::Machine,
    matching::Matcher,
    stages::score,
};

fn next_steps() -> String {
    // Cargo sets this for the programs that it runs.
    let era = if std::env::var_os("CARGO").is_some() { "cargo run -p trainer --" } else { "era" };
    format!(
        "\nAsk it something:\n  {era} ask --adapter runs/smollm2-135m \"...\" --context \"...\"\n\
         Run the paper's 8B recipe, on a CUDA card:\n  {era} run qwen3-8b\n"
    )
}

pub fn execute(Cli { command, devices }: Cli) -> Result<()> {
    let devices = &devices;
    let named = |recipe: &str| RunOptions { recipe: Some(recipe.into()), ..devices.run_options() };
    match command {
        None if offer::accepted(&Machine::find(devices, false)?)? => run(&named(offer::FULL_RECIPE), devices),
        None => run(&devices.run_options(), devices).and_then(|()| files::print(&next_steps())),
        Some(Command::Run(options)) => run(&options, devices),
        Some(Command::Inspect(options)) => inspect::run(options),
        Some(Command::Mix { options, mix }) => questions::mix_file(&options, &mix, devices),
        Some(Command::Label { mut options, data, like_shipped, shard }) => {
            if like_shipped {
                questions::like_shipped(&mut options)?;
            }
            match data {
                None => questions::label_stage(&options, shard, devices),
                Some(data) => questions::label_file(&options, &data, shard, devices),
            }
        }
        Some(Command::Pairs { options, data: None }) => questions::pairs_stage(&options),
        Some(Command::Pairs { options, data: Some(data) }) => questions::pairs_file(&options, &data),
        Some(Command::Train { options, pairs }) => training::train_stage(options, pairs, devices),
        Some(Command::Distill { options, teacher, student }) => {
            training::distill(options, &teacher, student, devices)
        }
        Some(Command::Eval { options, eval }) => eval::run(options, eval, devices),
        Some(Command::Study { options, study }) => research::study_command(options, &study, devices),
        Some(Command::Events(options)) => research::events_command(&options, devices),
        Some(Command::Export(options)) => adapter::export_command(options),
        Some(Command::Score { predictions, matcher, set, json }) => {
            let recipe = RunOptions { matcher, set, ..devices.run_options() }.recipe()?;
            let machine =
                (!recipe.judge.model.is_empty()).then(|| Machine::find(devices, false)).transpose()?;
            let metrics =
                score::read(&predictions, &Matcher::new(&recipe, machine.as_ref())?, matcher.is_none())?;
            files::print(&if json { files::json_line(&metrics) } else { score::table(&[("", metrics)]) })
        }
        Some(Command::Ask(options)) => adapter::ask_command(options, devices),
        Some(Command::Doctor { json }) => {
            doctor::run(&Machine::find(devices, false)?, devices.compute.unwrap_or_default(), json)
        }
        Some(Command::Check { recipe }) => {
            check::run(&named(&recipe).recipe()?, &Machine::find(devices, false)?)
        }
        Some(Command::Bench { options, bench }) => {
            let recipe = options.recipe()?;
            bench::run(&bench, &recipe, &Machine::find(devices, recipe.needs_cuda)?)
        }
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "era", &mut script);
            files::print(&String::from_utf8_lossy(&script))
        }
    }
}

/// The file `name` of the run folder, which `command` makes.
fn earlier_output(options: &RunOptions, name: &str, command: &str) -> Result<String> {
    let (folder, path) = (options.folder(), options.folder().join(name));
    if !path.is_file() {
        refuse!("there is no {}. Run `era {command} --out {}` first", path.display(), folder.display());
    }
    Ok(path.display().to_string())
}
