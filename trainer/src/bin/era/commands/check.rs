use clap::Args;
use pipeline::options::RunOptions;
use study::benchmark::{Part, check};
use support::{Error, Result};

use super::{bench, tour::FULL_RECIPE};
use crate::terminal;

#[derive(Args)]
pub struct Arguments {
    /// The recipe whose model's shape is timed
    #[arg(default_value = FULL_RECIPE)]
    recipe: String,
    /// Only compare
    #[arg(long)]
    no_benchmark: bool,
}

pub fn execute(arguments: Arguments, global: RunOptions) -> Result<()> {
    let options = RunOptions { recipe: Some(arguments.recipe), ..global };
    let (recipe, machine) = (options.recipe()?, options.machine(false)?);
    let (device, compute, mut failed) = (machine.devices[0], recipe.compute, Vec::new());
    let mut judge = |(what, deviation): (String, engine::Deviation)| {
        let verdict = if deviation.passes() { "ok" } else { "FAILED" };
        let line = format!("  {what:<38}{:>8.1e}{:>9.1e}  {verdict}\n", deviation.error, deviation.tolerance);
        failed.extend((!deviation.passes()).then_some(what));
        terminal::print(&line)
    };
    terminal::print(&format!(
        "Each kernel on {device} against its reference (relative error, and its limit)\n"
    ))?;
    check::kernels(&machine, compute).try_for_each(&mut judge)?;

    let (name, path) = (machine.name(), check::training_path(&machine, compute));
    terminal::print(&format!(
        "A tiny NF4 model's training on {name}, in {path}, against one CPU's in f32\n"
    ))?;
    check::training(&machine, compute)?.into_iter().try_for_each(judge)?;

    if !failed.is_empty() {
        let remedy = "Update its driver, or use --device cpu --compute f32";
        return Err(Error::Failure(format!("{device} failed the check of: {}. {remedy}", failed.join("; "))));
    }
    if arguments.no_benchmark {
        return Ok(());
    }
    if recipe.needs_cuda && device.cuda_index().is_none() {
        return terminal::print(&format!(
            "The benchmark of {} is left out, since it needs CUDA.\n",
            recipe.model
        ));
    }
    terminal::print(&format!("Random weights in the shape of {}\n", recipe.model))?;
    bench::print_each(Part::ALL, bench::RANDOM, &recipe, &machine)
}
