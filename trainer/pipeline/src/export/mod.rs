//! An adapter in the forms that other programs load: the page's bundle, one checkpoint for transformers, and GGUF.

pub mod bundle;
mod chat;
pub mod gguf;
pub mod merged;
mod vocabulary;

use std::{
    fs::{self, File},
    path::Path,
};

use backbone::{Base, StoredAdapter};
use model::{AdapterWeights, Precision, Prompter, TensorSpec, WeightFiles, Weights, tensor_specs};
use support::{Result, files, refuse};

/// The base as the adapter was trained on it, with the LoRA added, one tensor at a time.
struct Merger {
    checkpoint: WeightFiles<File>,
    lora: AdapterWeights,
    tensors: Vec<TensorSpec>,
    prompter: Prompter,
}

impl Merger {
    fn new(adapter: &StoredAdapter, base: &Base) -> Result<Self> {
        let card = &adapter.card;
        Ok(Self {
            lora: adapter.files.read(&base.config)?,
            checkpoint: engine::open_weight_files(&base.weight_files_for(card.quantisation))?,
            tensors: tensor_specs(&base.config, card.quantisation),
            prompter: base.prompter(card.template.clone())?,
        })
    }

    fn read(&mut self, wanted: &TensorSpec, precision: Precision) -> Result<Weights> {
        let base = self.checkpoint.read(wanted)?;
        Ok(self.lora.merged(&wanted.name, &base, precision).unwrap_or_else(|| base.converted(precision)))
    }

    /// The token that the adapter ends an answer with.
    fn stop_token(&self) -> Result<u32> {
        Ok(self.prompter.answer("")?[0])
    }
}

/// `fill` writes into a draft, so that `folder` appears whole or not at all.
fn write_new(folder: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<u64> {
    if folder.is_file() || fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        refuse!("{} is there already. Delete it, or give --out a new folder", folder.display());
    }
    let (folder, failed) = (folder.components().as_path(), files::unwritable(folder));
    let draft = files::with_suffix(folder, ".draft");
    fs::create_dir_all(&draft).map_err(&failed)?;
    fill(&draft).and_then(|()| fs::rename(&draft, folder).map_err(&failed)).inspect_err(|_| {
        fs::remove_dir_all(&draft).ok();
    })?;
    let sizes =
        fs::read_dir(folder).map_err(&failed)?.filter_map(|entry| Some(entry.ok()?.metadata().ok()?.len()));
    Ok(sizes.sum())
}
