//! Choosing a device, and checking that it works before Burn touches it.

use std::{fmt, str::FromStr};

/// What the user asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceChoice {
    Auto,
    Cpu,
    Cuda(usize),
    Wgpu,
}

impl FromStr for DeviceChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            "wgpu" => Ok(Self::Wgpu),
            other => (other.strip_prefix("cuda:").and_then(|index| index.parse().ok()).map(Self::Cuda))
                .ok_or_else(|| "use auto, cpu, cuda, cuda:N or wgpu".to_owned()),
        }
    }
}

/// A device that is known to be there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device(pub(crate) Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Cpu,
    #[cfg(feature = "cuda")]
    Cuda(usize),
    #[cfg(feature = "wgpu")]
    Wgpu,
}

impl Device {
    pub const CPU: Self = Self(Kind::Cpu);

    /// `Auto` takes CUDA, then a discrete GPU through wgpu, then the CPU. `Err` says what is missing.
    pub fn find(choice: DeviceChoice) -> Result<Self, String> {
        match choice {
            DeviceChoice::Auto => Ok(cuda(0).or_else(|_| wgpu(true)).unwrap_or(Self::CPU)),
            DeviceChoice::Cpu => Ok(Self::CPU),
            DeviceChoice::Cuda(index) => cuda(index),
            DeviceChoice::Wgpu => wgpu(false),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Kind::Cpu => write!(formatter, "cpu"),
            #[cfg(feature = "cuda")]
            Kind::Cuda(index) => write!(formatter, "cuda:{index}"),
            #[cfg(feature = "wgpu")]
            Kind::Wgpu => write!(formatter, "wgpu"),
        }
    }
}

#[cfg(feature = "cuda")]
fn cuda(index: usize) -> Result<Device, String> {
    kernels::cuda::probe(index).map(|()| Device(Kind::Cuda(index)))
}

#[cfg(not(feature = "cuda"))]
fn cuda(_: usize) -> Result<Device, String> {
    Err("this build has no CUDA support; build it with the `cuda` feature".into())
}

#[cfg(feature = "wgpu")]
fn wgpu(discrete_only: bool) -> Result<Device, String> {
    use burn_wgpu::graphics::{AutoGraphicsApi, GraphicsApi};

    let backends = AutoGraphicsApi::backend().into();
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let suits = |adapter: &wgpu::Adapter| {
        !discrete_only || adapter.get_info().device_type == wgpu::DeviceType::DiscreteGpu
    };
    match pollster::block_on(instance.enumerate_adapters(backends)).iter().any(suits) {
        true => Ok(Device(Kind::Wgpu)),
        false => Err("no Vulkan or Metal device was found; install your GPU's driver".into()),
    }
}

#[cfg(not(feature = "wgpu"))]
fn wgpu(_: bool) -> Result<Device, String> {
    Err("this build has no wgpu support; build it with the `wgpu` feature".into())
}
