//! What the end-to-end tests share. The Python in `oracle/` writes their fixtures.

pub mod browser;
pub mod command;
pub mod server;
pub mod serving;

use std::{
    fs,
    path::{Path, PathBuf},
};

use engine::{Device, Engine, Source};
use model::{
    AdapterWeights, Compute, Config, PromptLimits, PromptText, Prompter, Quantisation, Template, peft,
};
use safetensors::SafeTensors;

pub const SMOLLM2: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
pub const TINY_MODELS: [&str; 7] = ["llama", "qwen3", "qwen2", "mistral", "phi3", "gemma3_text", "smollm3"];
pub const LIMITS: PromptLimits = PromptLimits { max_tokens: 256, max_answer_tokens: 12 };

pub const PASSAGE: &str = "The Velmont Bridge opened in 1931, and cost $46 a metre.";
pub const QUESTION: &str = "When did the Velmont Bridge open?";

/// The question whose prompts and logits the fixtures hold.
pub fn oracle_question() -> PromptText {
    PromptText::new(QUESTION, &[PASSAGE])
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().to_owned()
}

pub fn fixture(name: &str) -> PathBuf {
    repository().join("tests/fixtures").join(name)
}

/// The real model's folder in the hub's cache, downloaded if need be.
pub fn smollm2() -> PathBuf {
    let repository = hub::Repository::open(SMOLLM2, None).unwrap();
    for name in ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"] {
        repository.fetch(name).unwrap();
    }
    repository.folder().to_owned()
}

/// One f32 tensor of the fixture `<file>.safetensors`.
pub fn expected(file: &str, tensor: &str) -> Vec<f32> {
    let bytes = fs::read(fixture(&format!("{file}.safetensors"))).unwrap();
    bytemuck::pod_collect_to_vec(SafeTensors::deserialize(&bytes).unwrap().tensor(tensor).unwrap().data())
}

pub fn expected_ids(file: &str, tensor: &str) -> Vec<u32> {
    expected(file, tensor).into_iter().map(|id| id as u32).collect()
}

#[track_caller]
pub fn assert_within(tolerance: f32, found: &[f32], expected: &[f32], what: &str) {
    assert!(
        found.len() == expected.len() && !found.is_empty(),
        "{what}: {} values for {}",
        found.len(),
        expected.len()
    );
    let gaps = found.iter().zip(expected).map(|(found, expected)| (found - expected).abs());
    let worst = gaps.max_by(f32::total_cmp).unwrap();
    println!("{what}: largest difference {worst:.1e}");
    assert!(worst <= tolerance, "{what}: a difference of {worst} is above {tolerance}");
}

/// The CPU, and wgpu where it is compiled in. `cargo xtask test` installs a software device for it.
pub fn devices() -> Vec<Device> {
    let wgpu = cfg!(feature = "wgpu").then(|| Device::find(engine::DeviceChoice::Wgpu).unwrap());
    [Device::CPU].into_iter().chain(wgpu).collect()
}

pub struct Loaded {
    pub config: Config,
    pub engine: Box<dyn Engine>,
    folder: PathBuf,
}

impl Loaded {
    pub fn new(folder: &Path, device: Device) -> Self {
        Self::quantised(folder, &[device], Quantisation::default())
    }

    pub fn quantised(folder: &Path, devices: &[Device], quantisation: Quantisation) -> Self {
        Self::computing(folder, devices, quantisation, Compute::F32)
    }

    pub fn computing(
        folder: &Path,
        devices: &[Device],
        quantisation: Quantisation,
        compute: Compute,
    ) -> Self {
        let config = Config::parse(&fs::read(folder.join("config.json")).unwrap()).unwrap();
        let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let shards: Vec<PathBuf> =
            files.filter(|path| path.extension().is_some_and(|end| end == "safetensors")).collect();
        let engine =
            engine::load(devices, &config, quantisation, compute, &Source::WeightFiles(shards)).unwrap();
        Self { engine, config, folder: folder.to_owned() }
    }

    pub fn prompter(&self, template: Template) -> Prompter {
        Prompter::new(&fs::read(self.folder.join("tokenizer.json")).unwrap(), &self.config, template).unwrap()
    }

    pub fn adapter(&self, folder: &Path) -> AdapterWeights {
        adapter_files(folder).read(&self.config).unwrap()
    }
}

pub fn adapter_files(folder: &Path) -> peft::Files {
    let [config, lora, heads] = [peft::CONFIG_FILE, peft::LORA_FILE, peft::HEADS_FILE]
        .map(|name| fs::read(folder.join(name)).unwrap());
    peft::Files { config, lora, heads }
}
