use std::path::{Path, PathBuf};

use backbone::StoredAdapter;
use clap::{Args, ValueEnum};
use pipeline::{
    export::{bundle, gguf, merged},
    options::RUNS,
    run_folder::{ADAPTER, BUNDLE},
};
use support::Result;
use tracing::info;

use crate::{arguments::ModelArguments, terminal};

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For the page
    Bundle,
    /// One checkpoint, for transformers and vLLM
    Merged,
    /// For llama.cpp and Ollama
    Gguf,
}

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    model: ModelArguments,
    #[arg(long, value_enum, ignore_case = true, default_value = "bundle")]
    format: Format,
    /// The folder to write. A run folder gets its own adapter's, in a folder named as the format is [default: runs/FORMAT]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn execute(
    Arguments { model: ModelArguments { mut adapter, model }, format, out }: Arguments,
) -> Result<()> {
    let (name, write): (_, fn(&_, &_, &_) -> _) = match format {
        Format::Bundle => (BUNDLE, bundle::run),
        Format::Merged => ("merged", merged::run),
        Format::Gguf => ("gguf", gguf::run),
    };
    let mut out = out.unwrap_or_else(|| Path::new(RUNS).join(name));
    if out.join(ADAPTER).is_dir() {
        adapter.get_or_insert(out.clone());
        out.push(name);
    }
    let adapter = StoredAdapter::named(adapter.as_deref())?;
    let bytes = write(&adapter, &adapter.base(model.as_deref())?, out.as_path())?;
    if name != BUNDLE {
        info!(
            "The heads stay behind: it says what it finds likeliest, and gives no belief, conflict or confidence. `era serve` has those"
        );
    }
    terminal::print(&format!("Wrote {}, {:.1} MB\n", out.display(), bytes as f64 / 1e6))
}
