//! Choosing a device, and checking that it works before Burn touches it.

use std::{fmt, str::FromStr};

use kernels::{Compute, Path, Precision};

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

    /// The card's number, on CUDA.
    pub fn cuda_index(self) -> Option<usize> {
        #[cfg(feature = "cuda")]
        if let Kind::Cuda(index) = self.0 {
            return Some(index);
        }
        None
    }

    pub fn is_of_the_kind_of(self, other: Self) -> bool {
        std::mem::discriminant(&self.0) == std::mem::discriminant(&other.0)
    }

    /// The free memory of a CUDA card. wgpu does not tell.
    pub fn free_bytes(self) -> Option<u64> {
        #[cfg(feature = "cuda")]
        return kernels::cuda::card(self.cuda_index()?).ok().map(|card| card.free_bytes);
        #[cfg(not(feature = "cuda"))]
        None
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

/// Evaluates `$body` with `$backend` as the backend of `$device`, and `$convert` as the way from a
/// [`Device`] to that backend's own.
macro_rules! on_backend {
    ($device:expr, |$backend:ident, $convert:ident| $body:expr) => {
        match $device.0 {
            crate::device::Kind::Cpu => {
                type $backend = burn_flex::Flex;
                let $convert = |_: &Device| burn_flex::FlexDevice;
                $body
            }
            #[cfg(feature = "cuda")]
            crate::device::Kind::Cuda(_) => {
                type $backend = burn_cuda::Cuda;
                let $convert =
                    |device: &Device| burn_cuda::CudaDevice { index: device.cuda_index().unwrap_or(0) };
                $body
            }
            #[cfg(feature = "wgpu")]
            crate::device::Kind::Wgpu => {
                type $backend = burn_wgpu::Wgpu;
                let $convert = |_: &Device| burn_wgpu::WgpuDevice::default();
                $body
            }
        }
    };
}

pub(crate) use on_backend;

/// How a device multiplies by a frozen matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Paths {
    pub training: Path,
    pub inference: Path,
}

/// For matrices that are held in `precision`.
pub fn paths(device: Device, compute: Compute, precision: Precision) -> Paths {
    on_backend!(device, |B, _convert| {
        let [training, inference] = [compute.for_training(false), compute.for_inference()]
            .map(|allowed| <B as kernels::Kernels>::path(allowed, precision));
        Paths { training, inference }
    })
}

/// A part of the machine, with what it is, or else with what is missing.
pub type Finding = (String, Result<String, String>);

pub fn findings(compute: Compute) -> Vec<Finding> {
    let [nf4, dense] = [Precision::Nf4, Precision::BF16].map(|held| paths(Device::CPU, compute, held));
    let mut findings = vec![
        ("cpu".into(), Ok(format!("{} threads", kernels::cpu_threads()))),
        ("cpu training".into(), Ok(nf4.training.to_string())),
        (
            "cpu inference".into(),
            Ok(format!("{} for NF4 weights, {} for bf16 ones", nf4.inference, dense.inference)),
        ),
    ];
    findings.extend(cuda_findings());
    let describe =
        |(name, discrete)| format!("{name}{}", if discrete { "" } else { " (not a discrete GPU)" });
    findings.push((
        "wgpu".into(),
        wgpu_adapters().map(|all| all.into_iter().map(describe).collect::<Vec<_>>().join(", ")),
    ));
    findings
}

#[cfg(feature = "cuda")]
fn cuda(index: usize) -> Result<Device, String> {
    kernels::cuda::prepare(index, &support::files::cache()).map(|()| Device(Kind::Cuda(index)))
}

#[cfg(feature = "cuda")]
fn cuda_findings() -> Vec<Finding> {
    use kernels::cuda;

    let version = |(major, minor): cuda::Version| format!("CUDA {major}.{minor}");
    let toolkit = cuda::toolkit(&support::files::cache());
    let mut findings = vec![
        ("NVIDIA driver".into(), cuda::card_count().and(cuda::driver()).map(version)),
        ("CUDA headers".into(), toolkit.map(|folder| folder.join("include").display().to_string())),
        ("NVRTC".into(), cuda::nvrtc().map(version)),
    ];
    let describe = |card: cuda::GpuInfo| {
        format!("{}, {} of {} GiB free", card.name, card.free_bytes >> 30, card.total_bytes >> 30)
    };
    findings.extend(
        (0..cuda::card_count().unwrap_or(0))
            .map(|index| (format!("cuda:{index}"), cuda::card(index).map(describe))),
    );
    findings
}

#[cfg(not(feature = "cuda"))]
fn cuda(_: usize) -> Result<Device, String> {
    Err("this build has no CUDA support; build it with the `cuda` feature".into())
}

#[cfg(not(feature = "cuda"))]
fn cuda_findings() -> Vec<Finding> {
    vec![("cuda".into(), cuda(0).map(|device| device.to_string()))]
}

fn wgpu(discrete_only: bool) -> Result<Device, String> {
    let suits = wgpu_adapters()?.into_iter().any(|(_, discrete)| discrete || !discrete_only);
    match suits {
        #[cfg(feature = "wgpu")]
        true => Ok(Device(Kind::Wgpu)),
        _ => Err("there is no discrete GPU".into()),
    }
}

/// Each adapter's name, and whether it is a discrete GPU. There is at least one.
#[cfg(feature = "wgpu")]
fn wgpu_adapters() -> Result<Vec<(String, bool)>, String> {
    use burn_wgpu::graphics::{AutoGraphicsApi, GraphicsApi};

    let backends = AutoGraphicsApi::backend().into();
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let adapters = pollster::block_on(instance.enumerate_adapters(backends));
    if adapters.is_empty() {
        return Err("no Vulkan or Metal device was found; install your GPU's driver".into());
    }
    let infos = adapters.iter().map(wgpu::Adapter::get_info);
    Ok(infos.map(|info| (info.name, info.device_type == wgpu::DeviceType::DiscreteGpu)).collect())
}

#[cfg(not(feature = "wgpu"))]
fn wgpu_adapters() -> Result<Vec<(String, bool)>, String> {
    Err("this build has no wgpu support; build it with the `wgpu` feature".into())
}
