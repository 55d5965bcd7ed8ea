use std::path::PathBuf;

use backbone::StoredAdapter;
use clap::Args;
use pipeline::{
    export,
    run_folder::{ADAPTER, BUNDLE},
};
use support::Result;

use crate::terminal;

#[derive(Args)]
pub struct Arguments {
    /// An adapter's folder or a run folder [default: the shipped adapter]
    #[arg(long, value_name = "DIR")]
    adapter: Option<PathBuf>,
    /// Where the adapter's base model is, if it has moved
    #[arg(long)]
    model: Option<String>,
    /// The bundle's folder. A run folder gets its own adapter's bundle, in `bundle`
    #[arg(long, value_name = "DIR", default_value = "runs/bundle")]
    out: PathBuf,
}

pub fn execute(Arguments { mut adapter, model, mut out }: Arguments) -> Result<()> {
    if out.join(ADAPTER).is_dir() {
        adapter.get_or_insert(out.clone());
        out.push(BUNDLE);
    }
    let adapter = StoredAdapter::named(adapter.as_deref())?;
    let bytes = export::run(&adapter, &adapter.base(model.as_deref())?, &out)?;
    terminal::print(&format!("Wrote {}, {:.1} MB\n", out.display(), bytes as f64 / 1e6))
}
