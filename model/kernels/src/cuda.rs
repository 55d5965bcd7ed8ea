//! Checks that CUDA can run before Burn touches it, since Burn panics in a thread when it cannot.
#![allow(unsafe_code)]

use std::{env, path::PathBuf};

/// `Err` names what is missing and how to get it.
pub fn probe(index: usize) -> Result<(), String> {
    // SAFETY: this only tries to load NVIDIA's own library by name.
    if !unsafe { cudarc::driver::sys::is_culib_present() } {
        return Err(
            "no NVIDIA driver was found (libcuda); install it on a machine with an NVIDIA card".into()
        );
    }
    let cards = cudarc::driver::CudaContext::device_count().map_err(|error| {
        format!("the NVIDIA driver finds no usable card ({:?}); check `nvidia-smi`", error.0)
    })?;
    if index >= usize::try_from(cards).unwrap_or(0) {
        return Err(format!("there is no card {index}: the driver reports {cards}, numbered from 0"));
    }
    // SAFETY: as above.
    if !unsafe { cudarc::nvrtc::sys::is_culib_present() } {
        return Err("NVRTC was not found (libnvrtc); install a CUDA toolkit no newer than the driver".into());
    }
    let toolkits = match env::var_os("CUDA_PATH") {
        Some(path) => vec![PathBuf::from(path)],
        None => ["/usr/local/cuda", "/opt/cuda", "/usr"].map(PathBuf::from).to_vec(),
    };
    if !toolkits.iter().any(|toolkit| toolkit.join("include/cuda_runtime.h").exists()) {
        return Err(
            "the CUDA toolkit's headers were not found; install it, or set CUDA_PATH to its folder".into()
        );
    }
    Ok(())
}
