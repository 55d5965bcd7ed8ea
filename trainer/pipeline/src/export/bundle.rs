//! The bundle that the page loads: the base as the adapter was trained on it, the adapter, and their hashes.

use std::{fs, path::Path};

use backbone::{Base, StoredAdapter};
use model::{
    Precision, TensorSpec,
    bundle::{CONFIG_FILE, Entry, Manifest, TOKENIZER_FILE},
    tensor_specs,
};
use support::{Error, Progress, Result, files, refuse};
use tracing::info;

/// A shard's tensors stay below this unless one alone is larger, since static hosts limit a file's size.
const SHARD_BYTES: usize = 19_900_000;

/// Exports again, if `folder` has the bundle of an earlier adapter.
pub fn refresh(adapter: &StoredAdapter, base: &Base, folder: &Path) -> Result<()> {
    let manifest = fs::read(folder.join(Manifest::FILE)).ok().and_then(|json| Manifest::parse(&json).ok());
    let lists = |manifest: &Manifest, (name, contents): &(&str, Vec<u8>)| {
        manifest.entries().any(|entry| *entry == Entry::of(name, contents))
    };
    match manifest {
        Some(it) if !adapter.without_folders().named_files().iter().all(|file| lists(&it, file)) => {
            run(adapter, base, folder).map(|_| info!("Wrote {}", folder.display()))
        }
        _ => Ok(()),
    }
}

/// Returns the bundle's size in bytes.
pub fn run(adapter: &StoredAdapter, base: &Base, folder: &Path) -> Result<u64> {
    adapter.files.read(&base.config)?;
    let earlier = claim(folder)?;
    let write = |name: &str, contents: &[u8]| {
        files::write(&folder.join(name), contents).map(|()| Entry::of(name, contents))
    };
    let mut small = Vec::new();
    for name in [CONFIG_FILE, TOKENIZER_FILE] {
        small.push(write(name, &base.file(name)?)?);
    }
    for (name, contents) in adapter.without_folders().named_files() {
        small.push(write(name, &contents)?);
    }

    let mut checkpoint = engine::open_weight_files(&base.weight_files_for(adapter.card.quantisation))?;
    let wanted = tensor_specs(&base.config, adapter.card.quantisation);
    let held = wanted.iter().map(|one| Ok((one, one.precision.unwrap_or(checkpoint.precision(one)?))));
    let groups = in_shards(held.collect::<Result<_>>()?);
    let (mut shards, mut progress) = (Vec::new(), Progress::new("Exporting", "shards", 0, groups.len()));
    for (number, tensors) in (1..).zip(&groups) {
        let mut contents = Vec::new();
        model::write_header(tensors, &mut contents).expect("writing to memory cannot fail");
        for (wanted, _) in tensors {
            contents.extend(checkpoint.read(wanted)?.bytes);
        }
        shards.push(write(&format!("base-{number}.safetensors"), &contents)?);
        progress.advance(1, "");
    }

    let manifest = Manifest::new(small, shards);
    files::write_json(&folder.join(Manifest::FILE), &manifest)?;
    for number in groups.len() + 1..=earlier.shards.len() {
        fs::remove_file(folder.join(format!("base-{number}.safetensors"))).ok();
    }
    Ok(manifest.bytes())
}

/// The folder's manifest. A new folder gets an empty one, so that a killed export can be run again.
fn claim(folder: &Path) -> Result<Manifest> {
    let path = folder.join(Manifest::FILE);
    match fs::read(&path).map(|json| Manifest::parse(&json)) {
        Ok(Ok(earlier)) => return Ok(earlier),
        Ok(Err(newer @ model::Error::NewerFormat { .. })) => {
            return Err(Error::from(newer).at(folder.display()));
        }
        _ => {}
    }
    if folder.is_file() || fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        refuse!("{} is there already, and is not a bundle. Give --out a new folder", folder.display());
    }
    let empty = Manifest::new(Vec::new(), Vec::new());
    files::write_json(&path, &empty).map(|()| empty)
}

fn in_shards(tensors: Vec<(&TensorSpec, Precision)>) -> Vec<Vec<(&TensorSpec, Precision)>> {
    let (mut shards, mut filled) = (Vec::<Vec<_>>::new(), 0);
    for (wanted, precision) in tensors {
        filled += wanted.bytes(precision);
        match shards.last_mut() {
            Some(shard) if filled <= SHARD_BYTES => shard.push((wanted, precision)),
            _ => {
                shards.push(vec![(wanted, precision)]);
                filled = wanted.bytes(precision);
            }
        }
    }
    shards
}
