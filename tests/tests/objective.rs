//! The training step against the PyTorch oracle, and the adapter's files against PEFT's.

use std::{collections::BTreeMap, fs, process::Command};

use engine::{Device, Pair, Step, TrainingSettings, TrainingState};
use model::{AdapterWeights, peft};
use safetensors::SafeTensors;
use serde_json::Value;
use tests::{
    Loaded, TINY_MODELS, adapter_files, assert_within,
    command::{Scratch, parse_lines, stdout},
    devices, expected, expected_ids, fixture, repository, smollm2,
};

fn pairs() -> Vec<Pair> {
    let pair = |line: Value| {
        let ids = |key: &str| serde_json::from_value(line[key].clone()).unwrap();
        let quadrant = line["quadrant"].as_str().unwrap().parse().unwrap();
        Pair::new(["prompt", "closed_book_prompt"].map(ids), ["chosen", "rejected"].map(ids), quadrant)
    };
    parse_lines(&fs::read_to_string(fixture("pairs.jsonl")).unwrap()).into_iter().map(pair).collect()
}

fn step<'a>(pairs: &'a [&'a Pair]) -> Step<'a> {
    Step { pairs, learning_rate: 1e-2, lambda: 0.4 }
}

fn settings(change: impl FnOnce(&mut TrainingSettings)) -> TrainingSettings {
    let mut settings = TrainingSettings::default();
    settings.dropout = 0.0;
    change(&mut settings);
    settings
}

fn tiny(name: &str, device: Device) -> (Loaded, AdapterWeights) {
    let loaded = Loaded::new(&fixture(name), device);
    let adapter = loaded.adapter(&fixture(&format!("{name}-adapter")));
    (loaded, adapter)
}

/// Each pair's loss, and the gradient of their mean.
fn gradient(loaded: &Loaded, adapter: &AdapterWeights, settings: TrainingSettings) -> (Vec<f32>, Vec<f32>) {
    let pairs = pairs();
    let mut training = loaded.engine.train(&TrainingState::start(adapter.clone()), settings);
    let (terms, gradient) = training.gradient(step(&pairs.iter().collect::<Vec<_>>())).unwrap();
    (terms.iter().map(|terms| terms.loss as f32).collect(), gradient.values().to_vec())
}

#[test]
fn the_loss_and_every_gradient_match_pytorch() {
    for (device, name) in devices().into_iter().flat_map(|device| TINY_MODELS.map(|name| (device, name))) {
        let ((loaded, adapter), file) = (tiny(name, device), format!("{name}-objective"));
        for (key, detach) in [("detached_gradient", true), ("attached_gradient", false)] {
            let (losses, found) =
                gradient(&loaded, &adapter, settings(|it| it.objective.detach_weight = detach));
            assert_within(1e-4, &losses, &expected(&file, "losses"), &format!("{name}'s losses on {device}"));
            assert_within(1e-4, &found, &expected(&file, key), &format!("{name}'s {key} on {device}"));
        }
    }
}

#[test]
fn two_clipped_adamw_steps_match_pytorch() {
    for device in devices() {
        let ((loaded, adapter), pairs) = (tiny("llama", device), pairs());
        let mut training = loaded.engine.train(&TrainingState::start(adapter), settings(|_| {}));
        for _ in 0..2 {
            let report = training.step(step(&pairs.iter().collect::<Vec<_>>())).unwrap();
            assert!(report.gradient_norm > 1.0, "the fixture should need clipping");
        }
        let found = training.state().unwrap().weights;
        assert_within(1e-4, found.values(), &expected("llama-objective", "after_two_steps"), "weights");
    }
}

#[test]
fn accumulation_does_not_change_the_gradient_even_with_dropout() {
    let (loaded, adapter) = tiny("qwen3", Device::CPU);
    let with = |tokens| {
        gradient(&loaded, &adapter, settings(|it| (it.dropout, it.plan.micro_batch_tokens) = (0.2, tokens)))
    };
    let (together, apart) = (with(10_000), with(1));
    assert_within(1e-5, &apart.1, &together.1, "one pair at a time");
    assert_ne!(together.0, gradient(&loaded, &adapter, settings(|_| {})).0, "dropout should change the loss");
}

#[test]
fn recomputing_blocks_changes_nothing_even_with_dropout() {
    let (loaded, adapter) = tiny("qwen3", Device::CPU);
    let with = |recompute| {
        gradient(&loaded, &adapter, settings(|it| (it.dropout, it.plan.recompute) = (0.2, recompute)))
    };
    assert!(with(true) == with(false));
}

#[test]
fn the_gradient_under_dropout_matches_finite_differences() {
    let (loaded, adapter) = tiny("llama", Device::CPU);
    let settings = settings(|it| (it.dropout, it.objective.detach_weight) = (0.3, false));
    let (_, direction) = gradient(&loaded, &adapter, settings);
    let norm = direction.iter().map(|value| value * value).sum::<f32>().sqrt();
    let loss_at = |distance: f32| {
        let moved =
            adapter.values().iter().zip(&direction).map(|(weight, slope)| weight + distance * slope / norm);
        let moved = AdapterWeights::new(adapter.shape().clone(), moved.collect()).unwrap();
        gradient(&loaded, &moved, settings).0.iter().sum::<f32>() / 4.0
    };
    assert_within(2e-3 * norm, &[(loss_at(1e-3) - loss_at(-1e-3)) / 2e-3], &[norm], "slope");
}

#[test]
fn our_files_are_pefts_and_give_its_logits() {
    let tensors = |bytes: &[u8]| -> BTreeMap<_, _> {
        let file = SafeTensors::deserialize(bytes).unwrap();
        file.iter()
            .map(|(name, tensor)| (name.to_owned(), (tensor.shape().to_vec(), tensor.data().to_vec())))
            .collect()
    };
    for name in TINY_MODELS {
        let (loaded, adapter) = tiny(name, Device::CPU);
        let logits = loaded.engine.logits(Some(&adapter), &[pairs().remove(0).prompt]).unwrap();
        assert_within(
            1e-4,
            &logits,
            &expected(&format!("{name}-objective"), "logits"),
            "logits with the adapter",
        );

        let theirs = adapter_files(&fixture(&format!("{name}-adapter")));
        let ours = peft::Files::write(&adapter, name, 0.0, peft::Storage::F32);
        assert!(
            tensors(&ours.lora) == tensors(&theirs.lora) && tensors(&ours.heads) == tensors(&theirs.heads)
        );
        let [ours, theirs] =
            [ours, theirs].map(|files| serde_json::from_slice::<Value>(&files.config).unwrap());
        for key in ["peft_type", "r", "lora_alpha", "bias", "base_model_name_or_path"] {
            assert_eq!(ours[key], theirs[key], "{key}");
        }
    }
}

#[test]
#[ignore = "needs Python with PEFT: `cargo xtask soak` runs it"]
fn soak_peft_loads_trained_adapters_and_gives_our_logits() {
    let scratch = Scratch::default();
    scratch.era("run tiny.toml --out run");
    let cases = [
        ("llama", fixture("llama"), scratch.path("run/adapter")),
        ("smollm2", smollm2(), repository().join("public/adapter")),
    ];
    for (name, base, adapter) in cases {
        let (loaded, tokens) =
            (Loaded::new(&base, Device::CPU), expected_ids(&format!("{name}-expected"), "prompt"));
        let mut python = Command::new(std::env::var("ERA_PYTHON").unwrap_or("python3".into()));
        python
            .arg(repository().join("tests/oracle/peft_logits.py"))
            .arg(&adapter)
            .args(tokens.iter().map(u32::to_string));
        let theirs: Vec<f32> = serde_json::from_str(&stdout(python.output().unwrap())).unwrap();
        let [with, without] = [Some(&loaded.adapter(&adapter)), None]
            .map(|adapter| loaded.engine.logits(adapter, std::slice::from_ref(&tokens)).unwrap());
        assert_within(1e-3, &with, &theirs, &format!("{name}'s logits in PEFT"));
        assert!(without.iter().zip(&theirs).any(|(a, b)| (a - b).abs() > 0.1), "the adapter should matter");
    }
}
