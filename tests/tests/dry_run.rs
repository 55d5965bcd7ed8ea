//! The CUDA path with no card: NVIDIA's compiler from its pip wheels, and a driver that runs nothing.
//!
//! `cargo xtask test` puts a Python with those wheels on the PATH, and runs these.
#![cfg(target_os = "linux")]

use std::{env, fs, path::PathBuf, process::Command};

use serde_json::{Value, json};
use tests::command::{Scratch, assert_failure, stdout};

fn on_the_mock(scratch: &Scratch, arguments: &str) -> Command {
    let mock = env::current_exe().unwrap().with_file_name("libmock_cuda.so");
    scratch.write("driver/libcuda.so", fs::read(mock).unwrap());
    scratch.write("calls", "");
    let mut command = scratch.command(&format!("{arguments} --device cuda"));
    command.env("LD_LIBRARY_PATH", scratch.path("driver")).env("MOCK_CUDA_LOG", scratch.path("calls"));
    command.env_remove("CUDA_PATH");
    command
}

/// The driver's log of a command that must succeed.
#[track_caller]
fn calls(scratch: &Scratch, arguments: &str) -> String {
    let (output, log) = (on_the_mock(scratch, arguments).output().unwrap(), scratch.read("calls"));
    assert_eq!(log.lines().find(|line| line.starts_with("refused")), None);
    stdout(output);
    log
}

fn count(log: &str, kind: &str) -> usize {
    log.lines().filter(|line| line.starts_with(kind)).count()
}

#[test]
#[ignore = "needs NVIDIA's wheels"]
fn a_whole_run_compiles_and_launches_and_a_second_compiles_nothing() {
    let scratch = Scratch::default();
    let log = calls(&scratch, "run tiny.toml --set quantisation.blocks=nf4 --out first");
    for kernel in ["dequantise_kernel", "reduce_kernel", "softmax_backward_kernel", "matmul"] {
        assert!(count(&log, &format!("launch {kernel}")) > 0, "{kernel}");
    }
    assert!(scratch.path("first/report.json").exists());

    let kept = scratch.contents("cache/kernels");
    assert!(kept.values().any(|bytes| bytes.len() > 100_000));
    calls(&scratch, "run tiny.toml --set quantisation.blocks=nf4 --out second");
    assert!(scratch.contents("cache/kernels") == kept, "a kernel that is compiled is added to the cache");
}

#[test]
#[ignore = "needs NVIDIA's wheels"]
fn a_layer_of_qwen3_8b_takes_few_calls() {
    let scratch = Scratch::default();
    let [one, two] = [1, 2].map(|layers| {
        let config = json!({
            "model_type": "qwen3", "num_hidden_layers": layers, "hidden_size": 4096, "intermediate_size": 12_288,
            "num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128, "vocab_size": 1024,
            "dtype": "bfloat16", "max_position_embeddings": 8192,
        });
        scratch.write("model/config.json", config.to_string());
        let log = calls(&scratch, "bench qwen3-8b --model model --random --only training --steps 1");
        // The first step only warms up, and each ends on its gradient's norm.
        log.split("launch squares_kernel").nth(1).unwrap().to_owned()
    });
    for (kind, most) in [("launch", 200), ("upload", 12), ("module", 0)] {
        let added = count(&two, kind) - count(&one, kind);
        println!("A layer adds {added} of {kind} to a step");
        assert!(added <= most, "{added} of {kind}");
    }
}

#[test]
#[ignore = "needs NVIDIA's wheels"]
fn cuda_path_names_the_headers_and_nvrtc() {
    let scratch = Scratch::default();
    let finding = |command: &mut Command, name: &str| {
        let report: Value =
            serde_json::from_str(&stdout(command.env("HF_HUB_OFFLINE", "1").output().unwrap())).unwrap();
        let found = report["findings"].as_array().unwrap().iter().find(|one| one["name"] == name).unwrap();
        assert_eq!(found["ok"], true, "{found}");
        found["detail"].as_str().unwrap().to_owned()
    };
    let headers = PathBuf::from(finding(&mut on_the_mock(&scratch, "doctor --json"), "CUDA headers"));
    let mut without_python = on_the_mock(&scratch, "doctor --json");
    without_python.env("PATH", "").env("CUDA_PATH", headers.parent().unwrap());
    assert!(finding(&mut without_python, "NVRTC").starts_with("CUDA 12"));

    let output = on_the_mock(&scratch, "check").env("CUDA_PATH", "nowhere").output().unwrap();
    assert_failure(&output, 2, &["headers were not found in nowhere", "pip install"]);
}
