//! Finds the headers and NVRTC that kernels are compiled with: a CUDA toolkit's, or those in NVIDIA's pip wheels.

use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    io, mem,
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

pub const REMEDY: &str = "set CUDA_PATH to a CUDA toolkit no newer than the driver, or run `pip install \
                          nvidia-cuda-nvrtc-cu12 nvidia-cuda-runtime-cu12 nvidia-cuda-nvcc-cu12 nvidia-cuda-cccl-cu12`";

const INSTALLED: [&str; 3] = ["/usr/local/cuda", "/opt/cuda", "/usr"];
/// CUDA 12 has a folder for each wheel. CUDA 13's wheels share one, which is laid out as a toolkit.
const WHEELS_12: [&str; 4] = ["cuda_nvrtc", "cuda_runtime", "cuda_nvcc", "cuda_cccl"];
const WHEELS_13: &str = "cu13";

/// The toolkit's folder. The first call also makes CubeCL and cudarc use it.
pub fn toolkit(cache: &Path) -> Result<PathBuf, String> {
    static FOUND: OnceLock<Result<PathBuf, String>> = OnceLock::new();
    let adopt = || {
        let folder = find(cache)?;
        if env::var_os("CUDA_PATH").is_none_or(|named| named != folder) {
            // SAFETY: CubeCL can be told in no other way. Rust's own readers take a lock, and this runs once, before any device's thread.
            unsafe { env::set_var("CUDA_PATH", &folder) };
        }
        load_nvrtc(&folder);
        Ok(folder)
    };
    FOUND.get_or_init(adopt).clone()
}

fn find(cache: &Path) -> Result<PathBuf, String> {
    if let Some(named) = env::var_os("CUDA_PATH").filter(|named| !named.is_empty()).map(PathBuf::from) {
        let missing = format!("CUDA's headers were not found in {}; {REMEDY}", named.display());
        return Some(named).filter(|folder| has_headers(folder)).ok_or(missing);
    }
    let in_wheels = || {
        let layouts = |nvidia: PathBuf| [Some(nvidia.join(WHEELS_13)), joined_wheels(&nvidia, cache).ok()];
        wheel_folders().into_iter().flat_map(layouts).flatten().find(|folder| has_headers(folder))
    };
    let installed = INSTALLED.into_iter().map(PathBuf::from).find(|folder| has_headers(folder));
    installed.or_else(in_wheels).ok_or(format!("CUDA's headers were not found; {REMEDY}"))
}

/// One from each wheel that has some. PyTorch installs only the first.
fn has_headers(toolkit: &Path) -> bool {
    let has = |header: &str| toolkit.join("include").join(header).exists();
    has("cuda_runtime.h") && has("crt/mma.h") && (has("nv/target") || has("cccl/nv/target"))
}

/// The `nvidia` packages of the Python on the PATH. `-I` keeps it from running a module of the working folder.
fn wheel_folders() -> Vec<PathBuf> {
    let script = "import importlib.util as u, site, sys; sys.path.append(site.getusersitepackages()); \
                  print(*u.find_spec('nvidia').submodule_search_locations, sep='\\n')";
    let printed = Command::new("python3").args(["-I", "-c", script]).output().map(|output| output.stdout);
    String::from_utf8_lossy(&printed.unwrap_or_default()).lines().map(PathBuf::from).collect()
}

/// A toolkit's layout, made of links into the wheels.
fn joined_wheels(nvidia: &Path, cache: &Path) -> io::Result<PathBuf> {
    let mut name = DefaultHasher::new();
    nvidia.hash(&mut name);
    let toolkit = std::path::absolute(cache.join(format!("toolkits/{:x}", name.finish())))?;
    for part in ["include", "lib"] {
        fs::create_dir_all(toolkit.join(part))?;
        for entry in WHEELS_12.iter().flat_map(|wheel| entries(&nvidia.join(wheel).join(part))) {
            // It may be there from an earlier run, and one that is not is missed later.
            #[cfg(unix)]
            std::os::unix::fs::symlink(entry.path(), toolkit.join(part).join(entry.file_name())).ok();
        }
    }
    Ok(toolkit)
}

fn entries(folder: &Path) -> Vec<fs::DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten().collect()
}

/// cudarc and NVRTC ask for libraries by name, which finds those that are already loaded.
fn load_nvrtc(toolkit: &Path) {
    for entry in ["lib64", "lib"].iter().flat_map(|folder| entries(&toolkit.join(folder))) {
        let name = entry.file_name().to_string_lossy().into_owned();
        if ["libnvrtc.so.", "libnvrtc-builtins.so."].iter().any(|start| name.starts_with(start)) {
            // SAFETY: it is NVIDIA's own library, and is never unloaded.
            mem::forget(unsafe { libloading::Library::new(entry.path()) });
        }
    }
}
