//! `era check`, `bench` and `doctor`, and the kernels of every device.

use engine::Deviation;
use model::Compute;
use serde_json::Value;
use tests::{
    command::{Scratch, stdout},
    devices,
    server::Server,
};

#[test]
fn every_kernel_matches_its_reference_on_every_device() {
    for device in devices() {
        for compute in [Compute::F32, Compute::Auto] {
            let deviations = engine::check_kernels(device, compute, 12);
            assert!(deviations.len() > 15, "{deviations:?}");
            for (kernel, Deviation { error, tolerance, .. }) in deviations {
                assert!(compute == Compute::Auto || tolerance == 2e-5);
                assert!(error < tolerance, "{kernel} is off by {error} on {device}");
            }
        }
    }
}

#[test]
fn check_passes_on_the_cpu_and_then_times_it() {
    let printed = Scratch::default().era("check tiny.toml");
    assert!(["NF4 linear", "the gradient", "pairs/s"].iter().all(|part| printed.contains(part)), "{printed}");
}

#[test]
#[cfg(feature = "wgpu")]
fn check_passes_on_wgpu_and_leaves_the_8b_benchmark_to_cuda() {
    let printed = Scratch::default().era("check --device wgpu");
    assert!(
        ["NF4 linear", "the gradient", "needs CUDA"].iter().all(|part| printed.contains(part)),
        "{printed}"
    );
}

#[test]
fn bench_counts_the_work_that_it_times() {
    let scratch = Scratch::default();
    let bench = |options: &str| -> Value {
        serde_json::from_str(&scratch.era(&format!("bench tiny.toml --json {options}"))).unwrap()
    };
    let (real, random) = (bench("--steps 2 --questions 9"), bench("--random --steps 1 --pair-tokens 50"));
    assert!(real["training"]["pairs"] == 8 && real["labelling"]["questions"] == 9, "{real}");
    // A pair's two stop tokens take no slot, and two random sequences may share their first.
    assert!((4 * 47..=4 * 48).contains(&random["training"]["tokens"].as_u64().unwrap()), "{random}");
    for part in ["prompt", "decoding", "training"] {
        assert!(
            real[part]["tokens_per_second"].as_f64() > Some(0.0) && real[part]["peak_memory_gib"].is_f64(),
            "{real}"
        );
    }
    scratch.assert_refused("bench tiny.toml --steps 11", &["48 questions", "--steps"]);
}

#[test]
fn doctor_says_what_is_there_and_what_fits() {
    let hub = Server::start(|_| tiny_http::Response::empty(503).boxed());
    let output = Scratch::default().command("doctor --json").env("HF_ENDPOINT", &hub.url).output().unwrap();
    let report: Value = serde_json::from_str(&stdout(output)).unwrap();
    let finding =
        |name: &str| report["findings"].as_array().unwrap().iter().find(|one| one["name"] == name).unwrap();
    let verdicts =
        ["memory", "recipe smollm2-135m", "hub", "recipe qwen3-8b"].map(|name| finding(name)["ok"] == true);
    assert_eq!(verdicts, [true, true, false, false], "{report}");
    assert!(finding("recipe qwen3-8b")["detail"].as_str().unwrap().contains("CUDA"));
}
