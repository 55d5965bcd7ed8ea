//! Whether a recipe fits in a machine's memory, and how to train so that it does.

use backbone::{GIB, Machine, gib};
use engine::{MemoryEstimate, MemoryPlan};
use model::{Config, WeightFormat};
use support::{Error, Result};

use crate::recipe::{Recipe, Train};

pub fn estimate<'a>(machine: &Machine, recipe: &Recipe, config: &'a Config) -> MemoryEstimate<'a> {
    let Recipe { quantisation, compute, .. } = *recipe;
    MemoryEstimate { config, quantisation, compute, rank: recipe.lora.rank, device: machine.devices[0] }
}

fn available(machine: &Machine, recipe: &Recipe) -> u64 {
    if recipe.memory_gib > 0.0 {
        (recipe.memory_gib * GIB) as u64
    } else {
        machine.free_bytes.unwrap_or(u64::MAX)
    }
}

/// How to train on pairs of up to `longest` tokens.
pub fn plan(machine: &Machine, recipe: &Recipe, config: &Config, longest: usize) -> Result<MemoryPlan> {
    let Train { micro_batch_tokens, recompute, .. } = recipe.train;
    let wanted = MemoryPlan { micro_batch_tokens, recompute, keep_weights: true };
    (estimate(machine, recipe, config).plan(wanted, longest, available(machine, recipe)))
        .map_err(|needed| too_little(machine, recipe, needed))
}

/// The least memory in which every stage runs, whatever the questions.
pub fn least_bytes(machine: &Machine, recipe: &Recipe, config: &Config) -> u64 {
    let (estimate, longest) =
        (estimate(machine, recipe, config), recipe.prompt.max_tokens.min(config.window));
    estimate
        .training(MemoryPlan { micro_batch_tokens: 0, recompute: true, keep_weights: false }, longest)
        .max(estimate.generation(longest))
}

pub fn require_room(machine: &Machine, recipe: &Recipe, config: &Config) -> Result<()> {
    let needed = least_bytes(machine, recipe, config);
    if needed > available(machine, recipe) { Err(too_little(machine, recipe, needed)) } else { Ok(()) }
}

fn too_little(machine: &Machine, recipe: &Recipe, needed: u64) -> Error {
    let remedy = match (recipe.quantisation.blocks, recipe.quantisation.embedding) {
        (WeightFormat::Nf4, WeightFormat::Nf4) => "Lower prompt.max_tokens or lora.rank",
        (WeightFormat::Nf4, _) => "Use --set quantisation.embedding=nf4, lower prompt.max_tokens",
        _ => "Use --set quantisation.blocks=nf4, lower prompt.max_tokens",
    };
    Error::Input(format!(
        "this recipe needs about {:.2} GiB, and has {:.2} GiB on {}. {remedy}, or choose a smaller model. To try \
             it anyway, set memory_gib higher",
        gib(needed),
        gib(available(machine, recipe)),
        machine.name()
    ))
}
