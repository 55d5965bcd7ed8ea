use backbone::Machine;
use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use pipeline::{options::RunOptions, recipe::Recipe};
use serde_json::{Value, json};
use study::benchmark::{Benchmark, Part, Settings};
use support::{Result, files};

use crate::{
    arguments::{RunArguments, count},
    terminal,
};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    run: RunArguments,
    /// Use random weights in the model's shape, and random tokens
    #[arg(long)]
    random: bool,
    /// Measure only these
    #[arg(long, value_name = "PARTS", value_delimiter = ',', value_parser = part())]
    only: Vec<Part>,
    /// Optimiser steps to time
    #[arg(long, default_value_t = RANDOM.steps, value_parser = count())]
    steps: usize,
    /// Questions to label
    #[arg(long, default_value_t = RANDOM.questions, value_parser = count())]
    questions: usize,
    /// The length of a random pair
    #[arg(long, default_value_t = RANDOM.pair_tokens, value_parser = count(), requires = "random")]
    pair_tokens: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub const RANDOM: Settings = Settings { random: true, steps: 4, questions: 64, pair_tokens: 512 };

fn part() -> impl TypedValueParser<Value = Part> {
    let named = |name: String| Part::ALL.into_iter().find(|part| part.name() == name).ok_or("it is no part");
    PossibleValuesParser::new(Part::ALL.map(Part::name)).try_map(named)
}

pub fn execute(arguments: Arguments, global: RunOptions) -> Result<()> {
    let Arguments { run, random, only, steps, questions, pair_tokens, json } = arguments;
    let options = run.over(global);
    let recipe = options.recipe()?;
    let (machine, settings) =
        (options.machine(recipe.needs_cuda)?, Settings { random, steps, questions, pair_tokens });
    let parts = Part::ALL.into_iter().filter(|part| only.is_empty() || only.contains(part));
    if !json {
        return print_each(parts, settings, &recipe, &machine);
    }
    let mut report = json!({
        "model": recipe.model,
        "random_weights": random,
        "quantisation": recipe.quantisation,
        "device": machine.name(),
        "compute": recipe.compute,
    });
    let benchmark = Benchmark::new(settings, &recipe, &machine)?;
    for part in parts {
        report[part.name()] = benchmark.measure(part)?;
    }
    terminal::print(&files::json_line(&report))
}

pub fn print_each(
    parts: impl IntoIterator<Item = Part>,
    settings: Settings,
    recipe: &Recipe,
    machine: &Machine,
) -> Result<()> {
    let benchmark = Benchmark::new(settings, recipe, machine)?;
    parts.into_iter().try_for_each(|part| terminal::print(&describe(part.name(), &benchmark.measure(part)?)))
}

fn describe(part: &str, figures: &Value) -> String {
    let units = [
        ("tokens_per_second", "tokens/s"),
        ("pairs_per_second", "pairs/s"),
        ("questions_per_second", "questions/s"),
        ("peak_memory_gib", "GiB at the peak"),
        ("loss", "loss"),
    ];
    let known = units.iter().filter_map(|(key, unit)| Some(format!("{:.2} {unit}", figures[key].as_f64()?)));
    format!(
        "{part:<10} {}, in {}\n",
        known.collect::<Vec<_>>().join(", "),
        figures["path"].as_str().unwrap_or_default()
    )
}
