//! Gathers an adapter and its base into the folder that the page loads, since the page may only
//! read from its own origin.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const ADAPTER_FILES: [&str; 4] =
    ["era.json", "adapter_config.json", "adapter_model.safetensors", "heads.safetensors"];

fn read_json(path: &Path) -> Result<Value> {
    serde_json::from_slice(&fs::read(path).with_context(|| format!("cannot read {}", path.display()))?)
        .with_context(|| format!("{} is not JSON", path.display()))
}

pub fn stage_model(adapter: &Path, destination: &Path) -> Result<()> {
    let card =
        read_json(&adapter.join("era.json")).context("give --adapter the `adapter` folder of a run")?;
    let name = card["base"]["model"].as_str().context("era.json names no base model")?;
    let repository = card["base"]["revision"]
        .as_str()
        .map(|commit| hub::Repository::open(name, Some(commit)))
        .transpose()?;
    let base_file = |file: &str| -> Result<PathBuf> {
        match &repository {
            Some(repository) => Ok(repository.fetch(file)?),
            None => Some(Path::new(name).join(file))
                .filter(|path| path.is_file())
                .with_context(|| format!("{name} has no {file}")),
        }
    };
    let shards: BTreeSet<String> = match base_file("model.safetensors") {
        Ok(_) => ["model.safetensors".to_owned()].into(),
        Err(error) => {
            let index = read_json(&base_file("model.safetensors.index.json").map_err(|_| error)?)?;
            let files =
                index["weight_map"].as_object().context("the model's index has no weight_map")?.values();
            files.filter_map(|file| Some(file.as_str()?.to_owned())).collect()
        }
    };

    fs::create_dir_all(destination)?;
    let copy = |source: PathBuf| -> Result<Value> {
        let name = source.file_name().context("a file has no name")?.to_string_lossy();
        fs::copy(&source, destination.join(&*name))
            .with_context(|| format!("cannot copy {}", source.display()))?;
        let mut hasher = Sha256::new();
        let bytes = io::copy(&mut File::open(&source)?, &mut hasher)?;
        Ok(json!({"name": name, "bytes": bytes, "sha256": format!("{:x}", hasher.finalize())}))
    };
    let described = ["config.json", "tokenizer.json"]
        .map(base_file)
        .into_iter()
        .chain(ADAPTER_FILES.map(|file| Ok(adapter.join(file))));
    let files = described.map(|source| copy(source?)).collect::<Result<Vec<_>>>()?;
    let shards = shards.iter().map(|shard| copy(base_file(shard)?)).collect::<Result<Vec<_>>>()?;
    Ok(fs::write(
        destination.join("manifest.json"),
        format!("{:#}\n", json!({"files": files, "shards": shards})),
    )?)
}
