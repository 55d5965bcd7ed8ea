//! The cache of NF4 matrices, so that a model is quantised once.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

use model::{Precision, Quantisation, TensorSpec, tensor_specs};
use support::{Progress, Result, files};
use tracing::warn;

use super::Base;

/// A shard with the matrices that `quantisation` makes NF4, if there are any. Without it they are
/// quantised as they load, so a cache that cannot be written costs only time.
pub fn shard(base: &Base, quantisation: Quantisation) -> Option<PathBuf> {
    let mut matrices = tensor_specs(&base.config, quantisation);
    matrices.retain(|wanted| wanted.precision == Some(Precision::Nf4));
    if matrices.is_empty() {
        return None;
    }
    let names: Vec<&String> = matrices.iter().map(|wanted| &wanted.name).collect();
    let name = files::fingerprint(&(&base.identity.fingerprint, names));
    let path = files::cache().join(format!("quantised/{name}.safetensors"));
    match write(base, &matrices, &path) {
        Ok(()) => Some(path),
        Err(_) => {
            warn!("cannot keep the quantised model in {}. Free some space, or set ERA_CACHE", path.display());
            None
        }
    }
}

fn is_whole(path: &Path, matrices: &[TensorSpec]) -> bool {
    engine::open_weight_files(&[path.to_owned()])
        .is_ok_and(|cached| matrices.iter().all(|wanted| cached.precision(wanted).is_ok()))
}

fn write(base: &Base, matrices: &[TensorSpec], path: &Path) -> Result<()> {
    if is_whole(path, matrices) {
        return Ok(());
    }
    // The jobs of an array all start at once. One writes, and the rest find it done.
    let _lock = files::wait_for_lock(&files::with_suffix(path, ".lock"))?;
    if is_whole(path, matrices) {
        return Ok(());
    }
    let (draft, failed) = (files::with_suffix(path, ".draft"), files::unwritable(path));
    let fill = || {
        let (mut shards, mut out) = (
            engine::open_weight_files(&base.shards)?,
            BufWriter::new(File::create(&draft).map_err(&failed)?),
        );
        let tensors: Vec<_> = matrices.iter().map(|wanted| (wanted, Precision::Nf4)).collect();
        model::write_header(&tensors, &mut out).map_err(&failed)?;
        let mut progress = Progress::new("Quantising", "matrices", 0, matrices.len());
        for wanted in matrices {
            out.write_all(&shards.read(wanted)?.bytes).map_err(&failed)?;
            progress.advance(1, "");
        }
        out.flush()
            .and_then(|()| out.get_ref().sync_all())
            .and_then(|()| fs::rename(&draft, path))
            .map_err(&failed)
    };
    fill().inspect_err(|_| {
        fs::remove_file(&draft).ok();
    })
}
