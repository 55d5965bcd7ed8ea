//! One checkpoint, which transformers and vLLM load with no adapter.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
};

use backbone::{Base, StoredAdapter};
use model::{
    Precision,
    bundle::{CONFIG_FILE, TOKENIZER_FILE},
};
use serde_json::{Value, json};
use support::{Progress, Result, files};

use super::{Merger, chat, write_new};

/// Returns its size in bytes.
pub fn run(adapter: &StoredAdapter, base: &Base, folder: &Path) -> Result<u64> {
    let mut merger = Merger::new(adapter, base)?;
    write_new(folder, |draft| {
        write_settings(&merger, base, draft)?;
        let (path, tensors) = (draft.join("model.safetensors"), std::mem::take(&mut merger.tensors));
        let (failed, precision) = (files::unwritable(&path), base.config.precision);
        let mut out = BufWriter::new(File::create(&path).map_err(&failed)?);
        model::write_header(&tensors.iter().map(|one| (one, precision)).collect::<Vec<_>>(), &mut out)
            .map_err(&failed)?;
        let mut progress = Progress::new("Merging", "tensors", 0, tensors.len());
        for wanted in &tensors {
            out.write_all(&merger.read(wanted, precision)?.bytes).map_err(&failed)?;
            progress.advance(1, "");
        }
        out.flush().map_err(&failed)
    })
}

fn write_settings(merger: &Merger, base: &Base, folder: &Path) -> Result<()> {
    let mut config: Value =
        serde_json::from_slice(&base.file(CONFIG_FILE)?).expect("it was read when the base was found");
    config["tie_word_embeddings"] = base.config.tied_embedding.into();
    let dtype = if base.config.precision == Precision::BF16 { "bfloat16" } else { "float32" };
    (config["dtype"], config["torch_dtype"]) = (dtype.into(), dtype.into());
    files::write_json(&folder.join(CONFIG_FILE), &config)?;

    let mut settings = base.tokenizer_settings()?.as_object().cloned().unwrap_or_default();
    settings.remove("chat_template");
    files::write_json(&folder.join("tokenizer_config.json"), &settings)?;
    files::write(&folder.join(TOKENIZER_FILE), &base.file(TOKENIZER_FILE)?)?;
    files::write(&folder.join("chat_template.jinja"), chat::jinja(&merger.prompter).as_bytes())?;

    let ends = [&[merger.stop_token()?][..], &base.config.end_tokens].concat();
    let most = merger.prompter.template().limits().max_answer_tokens;
    let generation = json!({"do_sample": false, "eos_token_id": ends, "pad_token_id": ends.last(), "max_new_tokens": most});
    files::write_json(&folder.join("generation_config.json"), &generation)
}
