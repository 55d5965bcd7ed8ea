//! `era` with no command: the built-in sample, or the paper's run where it fits and is wanted.

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use backbone::Machine;
use indicatif::{DecimalBytes, HumanDuration};
use model::Quantisation;
use pipeline::{
    memory,
    options::RunOptions,
    recipe::{RecipeDraft, TOUR},
};
use study::{
    benchmark::shapes,
    estimate::{ASSUMED_TOKENS_PER_SECOND, QUESTION_TOKENS},
};
use support::Result;
use tracing::info;

use super::run;
use crate::terminal;

pub const FULL_RECIPE: &str = "qwen3-8b";

const ASSUMED_MEGABITS_PER_SECOND: u64 = 100;

pub fn execute(global: RunOptions) -> Result<()> {
    if accepted(&global.machine(false)?)? {
        return run::execute(&RunOptions { recipe: Some(FULL_RECIPE.into()), ..global });
    }
    run::execute(&RunOptions { recipe: Some(TOUR.into()), out: Some(global.folder()), ..global })?;
    terminal::print(&next_steps())
}

fn next_steps() -> String {
    // Cargo sets this for the programs that it runs.
    let era = if std::env::var_os("CARGO").is_some() { "cargo run -p trainer --" } else { "era" };
    format!(
        "\nAsk it something:\n  {era} ask --adapter runs/smollm2-135m \"...\" --context \"...\"\n\
         Run the paper's 8B recipe, on a CUDA card:\n  {era} run qwen3-8b\n"
    )
}

/// Whether the user, at a terminal and with a card that fits the full run, wants it.
fn accepted(machine: &Machine) -> Result<bool> {
    let can_ask =
        io::stdin().is_terminal() && io::stderr().is_terminal() && machine.devices[0].cuda_index().is_some();
    let Some(offer) = can_ask.then(|| offer(machine)).transpose()?.flatten() else { return Ok(false) };
    info!("{offer}");
    let reply = io::stdin().lines().next().and_then(|line| line.ok()).unwrap_or_default();
    Ok(["y", "yes"].contains(&reply.trim().to_lowercase().as_str()))
}

/// `None` if the run does not fit.
fn offer(machine: &Machine) -> Result<Option<String>> {
    let mut recipe = RecipeDraft::load(FULL_RECIPE)?.finish()?;
    let config = shapes::of(&recipe.model)?;
    if memory::require_room(machine, &recipe, &config).is_err() {
        return Ok(None);
    }
    recipe.quantisation = Quantisation::default();
    let download = memory::estimate(machine, &recipe, &config).weights();
    // The backbone and ERA both answer the test questions.
    let passes = recipe.data.train_questions + recipe.pairs.count + 2 * recipe.data.test_questions;
    Ok(Some(format!(
        "{} can hold the paper's run of {}. It downloads {} of weights and streams the questions.\n\
         That takes {} at {ASSUMED_MEGABITS_PER_SECOND} Mbit/s. The run takes {} if the card does \
         {ASSUMED_TOKENS_PER_SECOND} tokens/s, which `era check` measures.\nRun it in place of the built-in sample? [y/N]",
        machine.name(),
        recipe.model,
        DecimalBytes(download),
        HumanDuration(Duration::from_secs(8 * download / (ASSUMED_MEGABITS_PER_SECOND * 1_000_000))),
        HumanDuration(Duration::from_secs((passes * QUESTION_TOKENS / ASSUMED_TOKENS_PER_SECOND) as u64)),
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_run_is_offered_where_it_fits() {
        let with = |gib: u64| {
            offer(&Machine { devices: vec![engine::Device::CPU], free_bytes: Some(gib << 30) }).unwrap()
        };
        assert_eq!(with(6), None);
        let offer = with(16).unwrap();
        assert!(["16.38 GB", "22 minutes", "67 minutes"].iter().all(|part| offer.contains(part)), "{offer}");
    }
}
