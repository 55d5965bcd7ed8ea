//! Checks that CUDA can run before Burn touches it, since Burn panics in a thread when it cannot.
//!
//! Each `Err` names what is missing and how to get it.
#![allow(unsafe_code)]

use std::{
    env,
    path::{Path, PathBuf},
};

use cudarc::{
    driver::{self, CudaContext, DriverError},
    nccl, nvrtc,
};

/// Major and minor.
pub type Version = (i32, i32);

pub struct GpuInfo {
    pub name: String,
    pub free_bytes: u64,
    pub total_bytes: u64,
}

fn unusable(error: DriverError) -> String {
    format!("the NVIDIA driver finds no usable card ({:?}); check `nvidia-smi`", error.0)
}

/// The newest CUDA that the driver supports.
pub fn driver() -> Result<Version, String> {
    // SAFETY: this only tries to load NVIDIA's own library by name.
    if !unsafe { driver::sys::is_culib_present() } {
        return Err(
            "no NVIDIA driver was found (libcuda); install it on a machine with an NVIDIA card".into()
        );
    }
    let mut version = 0;
    // SAFETY: the library is there, and the call writes one integer.
    unsafe { driver::sys::cuDriverGetVersion(&mut version) }.result().map_err(unusable)?;
    Ok((version / 1000, version % 1000 / 10))
}

pub fn nvrtc() -> Result<Version, String> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: as in `driver`.
    if !unsafe {
        nvrtc::sys::is_culib_present() && nvrtc::sys::nvrtcVersion(&mut major, &mut minor).result().is_ok()
    } {
        return Err("NVRTC was not found (libnvrtc); install a CUDA toolkit no newer than the driver".into());
    }
    match driver() {
        Ok(driver) if driver < (major, minor) => Err(format!(
            "NVRTC {major}.{minor} is newer than the driver's CUDA {}.{}; update the driver, or install an older toolkit",
            driver.0, driver.1
        )),
        _ => Ok((major, minor)),
    }
}

/// The `include` folder of the toolkit that CubeCL takes, which is the first that exists.
pub fn headers() -> Result<PathBuf, String> {
    let usual = [["/usr/local/cuda"; 2], ["/opt/cuda"; 2], ["/usr/bin/nvcc", "/usr"]];
    let installed =
        usual.into_iter().find(|[sign, _]| Path::new(sign).exists()).map(|[_, toolkit]| toolkit.into());
    let remedy = "install it, or set CUDA_PATH to its folder";
    let toolkit = env::var("CUDA_PATH")
        .ok()
        .or(installed)
        .ok_or(format!("the CUDA toolkit's headers were not found; {remedy}"))?;
    Some(Path::new(&toolkit).join("include"))
        .filter(|folder| folder.join("cuda_runtime.h").exists())
        .ok_or(format!("the CUDA toolkit's headers were not found in {toolkit}; {remedy}"))
}

/// The compute capabilities that NVRTC compiles for, such as 90. Before 11.2 it cannot tell, and is too old.
fn nvrtc_architectures(version: Version) -> Vec<i32> {
    let mut count = 0;
    // SAFETY: the library is there and has both calls. The second writes as many integers as the first counts.
    unsafe {
        if version < (11, 2) || nvrtc::sys::nvrtcGetNumSupportedArchs(&mut count).result().is_err() {
            return Vec::new();
        }
        let mut all = vec![0; count.max(0) as usize];
        nvrtc::sys::nvrtcGetSupportedArchs(all.as_mut_ptr()).result().map_or(Vec::new(), |()| all)
    }
}

/// Burn moves tensors between cards through it.
pub fn nccl() -> Result<(), String> {
    // SAFETY: as in `driver`.
    unsafe { nccl::sys::is_culib_present() }.then_some(()).ok_or(
        "NCCL, which several cards need, was not found; put its libnccl.so, under that name, on LD_LIBRARY_PATH".into(),
    )
}

pub fn card_count() -> Result<usize, String> {
    driver()?;
    Ok(usize::try_from(CudaContext::device_count().map_err(unusable)?).unwrap_or(0))
}

pub fn card(index: usize) -> Result<GpuInfo, String> {
    let count = card_count()?;
    if index >= count {
        return Err(format!("there is no card {index}: the driver reports {count}, numbered from 0"));
    }
    let context = CudaContext::new(index).map_err(unusable)?;
    let name = context.name().map_err(unusable)?;
    let (major, minor) = context.compute_capability().map_err(unusable)?;
    if major < 8 {
        return Err(format!("{name} has no bf16 arithmetic; use an Ampere or newer card, or --device wgpu"));
    }
    if let Ok(version) = nvrtc()
        && !nvrtc_architectures(version).contains(&(10 * major + minor))
    {
        return Err(format!(
            "NVRTC {}.{} cannot compile for {name}, of compute capability {major}.{minor}; install a newer CUDA toolkit",
            version.0, version.1
        ));
    }
    let (free, total) = context.mem_get_info().map_err(unusable)?;
    Ok(GpuInfo { name, free_bytes: free as u64, total_bytes: total as u64 })
}

pub fn probe(index: usize) -> Result<(), String> {
    card(index).and(nvrtc()).and(headers()).map(drop)
}
