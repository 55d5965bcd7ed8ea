//! Checks that CUDA can run before Burn touches it, since Burn panics in a thread when it cannot.
//!
//! Each `Err` names what is missing and how to get it.
#![allow(unsafe_code)]

mod kernel_cache;
mod toolkit;

use std::path::Path;

use cudarc::{
    driver::{self, CudaContext, DriverError},
    nvrtc,
};

pub use self::toolkit::toolkit;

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

/// After [`toolkit`], which loads it.
pub fn nvrtc() -> Result<Version, String> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: as in `driver`.
    if !unsafe {
        nvrtc::sys::is_culib_present() && nvrtc::sys::nvrtcVersion(&mut major, &mut minor).result().is_ok()
    } {
        return Err(format!("NVRTC was not found (libnvrtc); {}", toolkit::REMEDY));
    }
    match driver() {
        Ok(driver) if driver < (major, minor) => Err(format!(
            "NVRTC {major}.{minor} is newer than the driver's CUDA {}.{}; update the driver, or install an older toolkit",
            driver.0, driver.1
        )),
        _ => Ok((major, minor)),
    }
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

/// Makes the card ready for Burn. `cache` is where ERA keeps what it can make again.
pub fn prepare(index: usize, cache: &Path) -> Result<(), String> {
    // A machine with no card is not searched for a toolkit.
    let count = card_count()?;
    let toolkit = toolkit(cache);
    card(index)?;
    let nvrtc = toolkit.and(nvrtc())?;
    let capability = |index| CudaContext::new(index).and_then(|card| card.compute_capability()).ok();
    kernel_cache::turn_on(cache, nvrtc, (0..count).filter_map(capability).collect());
    Ok(())
}
