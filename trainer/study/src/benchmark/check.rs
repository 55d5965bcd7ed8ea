//! Whether a device computes what the CPU does.

use backbone::Machine;
use engine::{
    Deviation, Device, MemoryPlan, Operands, Random, Source, Step, TrainingSettings, TrainingState,
};
use model::{AdapterShape, AdapterWeights, Compute, Precision, Quantisation, WeightFormat};
use support::Result;

use super::{shapes, workload::Workload};

const RANDOM_SHAPES: u32 = 6;

const F32_TOLERANCE: f32 = 1e-4;
/// For each result of [`train_tiny`].
const BF16_TOLERANCES: [f32; 3] = [5e-3, 3e-2, 5e-3];

/// Each operation against its reference.
pub fn kernels(machine: &Machine, compute: Compute) -> impl Iterator<Item = (String, Deviation)> {
    engine::check_kernels(machine.devices[0], compute, RANDOM_SHAPES).into_iter()
}

/// The arithmetic in which [`training`] runs.
pub fn training_path(machine: &Machine, compute: Compute) -> engine::Path {
    engine::paths(machine.devices[0], compute, Precision::Nf4).training
}

/// A tiny NF4 model's training against one CPU's in f32.
pub fn training(machine: &Machine, compute: Compute) -> Result<Vec<(String, Deviation)>> {
    let expected = train_tiny(&[Device::CPU], Compute::F32, false)?;
    let Ok(found) = train_tiny(&machine.devices, compute, true) else {
        // The CPU managed, so the device is at fault and not the settings.
        return Ok(vec![("training to the end".into(), Deviation { error: f32::INFINITY, tolerance: 0.0 })]);
    };
    let is_f32 = training_path(machine, compute).operands == Operands::F32;
    let tolerances = if is_f32 { [F32_TOLERANCE; 3] } else { BF16_TOLERANCES };
    let compared = found.into_iter().zip(expected).zip(tolerances);
    Ok(compared
        .map(|(((what, found), (_, expected)), limit)| {
            (what.into(), Deviation::between(&found, &expected, 0.0, limit))
        })
        .collect())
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
        Quantisation { blocks: WeightFormat::Nf4, embedding: WeightFormat::Nf4 },
        compute,
        &Source::Random,
    )?;
    let shape = AdapterShape::new(&config, 8, 16.0);
    // Not zero, as a new adapter's B and heads are, so that every gradient matters.
    let values = Random::new(2).spread([1, shape.parameters()], 0.1, Precision::F32).row(0);
    let weights = AdapterWeights::new(shape, values).expect("there is one value for each parameter");
    let mut settings = TrainingSettings::default();
    settings.plan = MemoryPlan { micro_batch_tokens: 128, recompute, keep_weights: true };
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
