//! The devices that a command runs on, and whether a recipe fits in their memory.

use engine::{Device, DeviceChoice, Needs, Paths, Plan};
use model::{Compute, Config, Held, Quantisation};
use sysinfo::System;

use crate::{
    cli::DeviceOptions,
    error::{Error, Result, refuse},
    recipe::{self, Recipe, Train},
};

const GIB: f64 = (1u64 << 30) as f64;

pub fn gib(bytes: u64) -> f64 {
    bytes as f64 / GIB
}

/// What a new process could take now, within its container's limit.
pub fn free_host_bytes() -> Option<u64> {
    let mut system = System::new();
    system.refresh_memory();
    // A group's `free_memory` counts cached files as taken.
    let in_group =
        system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    Some(system.available_memory().min(in_group)).filter(|&bytes| bytes > 0)
}

#[derive(Clone)]
pub struct Machine {
    /// At least one, and all of one kind.
    pub devices: Vec<Device>,
    /// On each, before any model is loaded. `None` where it cannot be known.
    pub free_bytes: Option<u64>,
}

impl Machine {
    pub fn find(options: &DeviceOptions, needs_cuda: bool) -> Result<Self> {
        let unusable = |cause| Error::Input(format!("cannot use that device: {cause}. Or use --device cpu"));
        let find = |choice| match choice {
            DeviceChoice::Auto if needs_cuda => Device::find(DeviceChoice::Cuda(0)).map_err(|cause| {
                let remedy = format!("Or use the recipe {}, which runs on a CPU", recipe::DEFAULT);
                Error::Input(format!("this recipe needs CUDA, but {cause}. {remedy}"))
            }),
            _ => Device::find(choice).map_err(unusable),
        };
        let devices = options.choices()?.into_iter().map(find).collect::<Result<Vec<_>>>()?;
        for (at, &device) in devices.iter().enumerate() {
            if !device.is_of_the_kind_of(devices[0]) {
                refuse!("--devices mixes {} and {device}. List devices of one kind", devices[0]);
            }
            if device != Device::CPU && devices[..at].contains(&device) {
                refuse!("--devices names {device} twice. List each card once");
            }
        }
        if devices.len() > 1 {
            devices[0].require_links().map_err(|cause| Error::Input(format!("{cause}. Or use one card")))?;
        }
        let free_bytes = if devices[0] == Device::CPU {
            free_host_bytes().map(|bytes| bytes / devices.len() as u64)
        } else {
            devices.iter().map(|device| device.free_bytes()).min().flatten()
        };
        Ok(Self { devices, free_bytes })
    }

    pub fn name(&self) -> String {
        self.devices.iter().map(Device::to_string).collect::<Vec<_>>().join(", ")
    }

    /// How the model's blocks are multiplied.
    pub fn paths(&self, compute: Compute, quantisation: Quantisation, config: &Config) -> Paths {
        engine::paths(self.devices[0], compute, quantisation.blocks.precision().unwrap_or(config.precision))
    }

    pub fn needs<'a>(&self, recipe: &Recipe, config: &'a Config) -> Needs<'a> {
        let Recipe { quantisation, compute, .. } = *recipe;
        Needs { config, quantisation, compute, rank: recipe.lora.rank, device: self.devices[0] }
    }

    fn available(&self, recipe: &Recipe) -> u64 {
        if recipe.memory_gib > 0.0 {
            (recipe.memory_gib * GIB) as u64
        } else {
            self.free_bytes.unwrap_or(u64::MAX)
        }
    }

    /// How to train on pairs of up to `longest` tokens.
    pub fn plan(&self, recipe: &Recipe, config: &Config, longest: usize) -> Result<Plan> {
        let Train { micro_batch_tokens, recompute, .. } = recipe.train;
        let wanted = Plan { micro_batch_tokens, recompute, keep_weights: true };
        (self.needs(recipe, config).plan(wanted, longest, self.available(recipe)))
            .map_err(|needed| self.too_little(recipe, needed))
    }

    /// The least memory in which every stage runs, whatever the questions.
    pub fn least_bytes(&self, recipe: &Recipe, config: &Config) -> u64 {
        let (needs, longest) = (self.needs(recipe, config), recipe.prompt.max_tokens.min(config.window));
        needs
            .training(Plan { micro_batch_tokens: 0, recompute: true, keep_weights: false }, longest)
            .max(needs.generation(longest))
    }

    pub fn require_room(&self, recipe: &Recipe, config: &Config) -> Result<()> {
        let needed = self.least_bytes(recipe, config);
        if needed > self.available(recipe) { Err(self.too_little(recipe, needed)) } else { Ok(()) }
    }

    fn too_little(&self, recipe: &Recipe, needed: u64) -> Error {
        let remedy = match (recipe.quantisation.blocks, recipe.quantisation.embedding) {
            (Held::Nf4, Held::Nf4) => "Lower prompt.max_tokens or lora.rank",
            (Held::Nf4, _) => "Use --set quantisation.embedding=nf4, lower prompt.max_tokens",
            _ => "Use --set quantisation.blocks=nf4, lower prompt.max_tokens",
        };
        Error::Input(format!(
            "this recipe needs about {:.2} GiB, and has {:.2} GiB on {}. {remedy}, or choose a smaller model. To try \
             it anyway, set memory_gib higher",
            gib(needed),
            gib(self.available(recipe)),
            self.name()
        ))
    }
}
