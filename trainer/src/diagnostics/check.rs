//! `era check`: whether a device computes what the CPU does, and then how fast it is.

use engine::{Deviation, Device, Operands, Plan, Random, Source, Step, TrainingSettings, TrainingState};
use model::{AdapterShape, AdapterWeights, Compute, Held, Precision, Quantisation};

use super::{bench, shapes, workload::Workload};
use crate::{
    cli::BenchOptions,
    error::{Error, Result},
    files,
    machine::Machine,
    recipe::Recipe,
};

const RANDOM_SHAPES: u32 = 6;

const F32_TOLERANCE: f32 = 1e-4;
/// For each result of [`train_tiny`].
const BF16_TOLERANCES: [f32; 3] = [5e-3, 3e-2, 5e-3];

pub fn run(recipe: &Recipe, machine: &Machine) -> Result<()> {
    let (device, mut failed) = (machine.devices[0], Vec::new());
    let mut judge = |what: &str, deviation: Deviation| {
        let Deviation { error, tolerance } = deviation;
        failed.extend((!deviation.passes()).then(|| what.to_owned()));
        let verdict = if deviation.passes() { "ok" } else { "FAILED" };
        files::print(&format!("  {what:<38}{error:>8.1e}{tolerance:>9.1e}  {verdict}\n"))
    };
    files::print(&format!(
        "Each kernel on {device} against its reference (relative error, and its limit)\n"
    ))?;
    engine::check_kernels(device, recipe.compute, RANDOM_SHAPES)
        .into_iter()
        .try_for_each(|(kernel, deviation)| judge(&kernel, deviation))?;

    let path = engine::paths(device, recipe.compute, Precision::Nf4).training;
    files::print(&format!(
        "A tiny NF4 model's training on {}, in {path}, against one CPU's in f32\n",
        machine.name()
    ))?;
    let found = train_tiny(&machine.devices, recipe.compute, true);
    let expected = train_tiny(&[Device::CPU], Compute::F32, false)?;
    if found.is_err() {
        // The CPU managed, so the device is at fault and not the settings.
        judge("training to the end", Deviation { error: f32::INFINITY, tolerance: 0.0 })?;
    }
    let tolerances = if path.operands == Operands::F32 { [F32_TOLERANCE; 3] } else { BF16_TOLERANCES };
    for (((what, found), (_, expected)), tolerance) in
        found.into_iter().flatten().zip(expected).zip(tolerances)
    {
        judge(what, Deviation::between(&found, &expected, 0.0, tolerance))?;
    }
    if !failed.is_empty() {
        let failed = failed.join("; ");
        return Err(Error::Failure(format!(
            "{device} failed the check of: {failed}. Update its driver, or use --device cpu --compute f32"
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

fn train_tiny(
    devices: &[Device],
    compute: Compute,
    recompute: bool,
) -> Result<[(&'static str, Vec<f32>); 3]> {
    let config = shapes::tiny();
    let engine = engine::load(
        devices,
        &config,
        Quantisation { blocks: Held::Nf4, embedding: Held::Nf4 },
        compute,
        &Source::Random,
    )?;
    let shape = AdapterShape::new(&config, 8, 16.0);
    // Not zero, as a new adapter's B and heads are, so that every gradient matters.
    let values = Random::new(2).spread([1, shape.parameters()], 0.1, Precision::F32).row(0);
    let weights = AdapterWeights::new(shape, values).expect("there is one value for each parameter");
    let mut settings = TrainingSettings::default();
    settings.plan = Plan { micro_batch_tokens: 128, recompute, keep_weights: true };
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
