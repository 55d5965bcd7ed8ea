//! Keeps compiled and tuned kernels between processes.

use std::{collections::BTreeSet, fs, path::Path, sync::Arc};

use burn_cubecl::cubecl::config::{CubeClRuntimeConfig, RuntimeConfig, cache::CacheConfig};

use super::Version;

/// CubeCL stores a kernel under its name alone, so the folder's name has all else that it depends on.
pub fn turn_on(cache: &Path, nvrtc: Version, capabilities: BTreeSet<Version>) {
    let cards: String = capabilities.iter().map(|(major, minor)| format!("-sm{major}{minor}")).collect();
    let folder =
        cache.join("kernels").join(format!("{}-nvrtc{}.{}{cards}", env!("SOURCE_HASH"), nvrtc.0, nvrtc.1));
    // CubeCL panics at a folder that it cannot write.
    if fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join("writable"), "")).is_err() {
        return;
    }
    let mut config = CubeClRuntimeConfig::default().override_from_env();
    // Cards of two kinds would get each other's code.
    config.compilation.cache = (capabilities.len() == 1).then(|| CacheConfig::File(folder.clone()));
    config.autotune.cache = CacheConfig::File(folder);
    CubeClRuntimeConfig::storage().lock().get_or_insert(Arc::new(config));
}
