//! `era check`: whether a device computes what the CPU does, and then how fast it is.

use engine::{Device, Plan, Random, Source, Step, TrainingSettings, TrainingState};
use model::{AdapterShape, AdapterWeights, Held, Precision, Quantisation};

use super::{bench, shapes, workload::Workload};
use crate::{
    cli::BenchOptions,
    error::{Error, Result},
    files,
    machine::Machine,
    recipe::Recipe,
};

const RANDOM_SHAPES: u32 = 6;

pub fn run(recipe: &Recipe, machine: &Machine) -> Result<()> {
    let (device, mut failed) = (machine.devices[0], Vec::new());
    let mut judge = |what: &'static str, error: f32| {
        let passed = error <= device.tolerance();
        failed.extend((!passed).then_some(what));
        files::print(&format!("  {what:<30}{error:>8.1e}  {}\n", if passed { "ok" } else { "FAILED" }))
    };
    files::print(&format!(
        "Each kernel on {device} against its reference (relative error, at most {:.0e})\n",
        device.tolerance()
    ))?;
    engine::check_kernels(device, RANDOM_SHAPES)
        .into_iter()
        .try_for_each(|(kernel, error)| judge(kernel, error))?;

    files::print(&format!("A tiny NF4 model's training on {} against one CPU's\n", machine.name()))?;
    let (found, expected) = (train_tiny(&machine.devices, true), train_tiny(&[Device::CPU], false)?);
    if found.is_err() {
        // The CPU managed, so the device is at fault and not the settings.
        judge("training to the end", f32::INFINITY)?;
    }
    for ((what, found), (_, expected)) in found.into_iter().flatten().zip(expected) {
        let largest = |values: &mut dyn Iterator<Item = f32>| values.map(f32::abs).fold(0.0, f32::max);
        judge(
            what,
            largest(&mut found.iter().zip(&expected).map(|(a, b)| a - b))
                / largest(&mut expected.iter().copied()),
        )?;
    }
    if !failed.is_empty() {
        let failed = failed.join("; ");
        return Err(Error::Failure(format!(
            "{device} failed the check of: {failed}. Update its driver, or use --device cpu"
        )));
    }

    if recipe.needs_cuda && device.cuda_index().is_none() {
        return files::print(&format!(
            "The benchmark of {} is left out, since it needs CUDA.\n",
            recipe.model
        ));
    }
    files::print(&format!("Random weights in the shape of {}\n", recipe.model))?;
    bench::run(&BenchOptions::random(), recipe, machine)
}

fn train_tiny(devices: &[Device], recompute: bool) -> Result<[(&'static str, Vec<f32>); 3]> {
    let config = shapes::tiny();
    let engine = engine::load(
        devices,
        &config,
        Quantisation { blocks: Held::Nf4, embedding: Held::Nf4 },
        &Source::Random,
    )?;
    let shape = AdapterShape::new(&config, 8, 16.0);
    // Not zero, as a new adapter's B and heads are, so that every gradient matters.
    let values = Random::new(2).spread([1, shape.parameters()], 0.1, Precision::F32).row(0);
    let weights = AdapterWeights::new(shape, values).expect("there is one value for each parameter");
    let mut settings = TrainingSettings::default();
    settings.plan = Plan { micro_batch_tokens: 128, recompute };
    let mut training = engine.train(&TrainingState::start(weights), settings);

    let pairs = Workload::new(&config).pairs(4, 48);
    let step = Step { pairs: &pairs.iter().collect::<Vec<_>>(), learning_rate: 1e-3, lambda: 0.5 };
    let (terms, gradient) = training.gradient(step)?;
    let falling = (0..3).map(|_| Ok(training.step(step)?.terms.loss as f32)).collect::<Result<_>>()?;
    Ok([
        ("each pair's loss", terms.iter().map(|terms| terms.loss as f32).collect()),
        ("the gradient", gradient.values().to_vec()),
        ("the loss over three steps", falling),
    ])
}
