//! The devices that a command runs on.

use engine::{Device, DeviceChoice, Paths};
use model::{Compute, Config, Quantisation};
use support::{Error, Result, refuse};
use sysinfo::{CpuRefreshKind, RefreshKind, System};

use crate::control_group;

pub const GIB: f64 = (1u64 << 30) as f64;

pub fn gib(bytes: u64) -> f64 {
    bytes as f64 / GIB
}

/// What a new process could take now, within its container's or its job's limit.
pub fn free_host_bytes() -> Option<u64> {
    let mut system = System::new();
    system.refresh_memory();
    let in_group = control_group::free_bytes().unwrap_or(u64::MAX);
    Some(system.available_memory().min(in_group)).filter(|&bytes| bytes > 0)
}

#[derive(Clone)]
pub struct Machine {
    /// At least one, and all of one kind.
    pub devices: Vec<Device>,
    /// On each, before any model is loaded. `None` where it cannot be known.
    pub free_bytes: Option<u64>,
}

impl Machine {
    /// With no choice, the best device that there is.
    pub fn find(choices: &[DeviceChoice]) -> Result<Self> {
        let unusable = |cause| Error::Input(format!("cannot use that device: {cause}. Or use --device cpu"));
        let choices = if choices.is_empty() { &[DeviceChoice::Auto] } else { choices };
        let devices = choices
            .iter()
            .map(|&choice| Device::find(choice).map_err(unusable))
            .collect::<Result<Vec<_>>>()?;
        for (at, &device) in devices.iter().enumerate() {
            if !device.is_of_the_kind_of(devices[0]) {
                refuse!("--devices mixes {} and {device}. List devices of one kind", devices[0]);
            }
            if device != Device::CPU && devices[..at].contains(&device) {
                refuse!("--devices names {device} twice. List each card once");
            }
        }
        let free_bytes = if devices[0] == Device::CPU {
            free_host_bytes().map(|bytes| bytes / devices.len() as u64)
        } else {
            devices.iter().map(|device| device.free_bytes()).min().flatten()
        };
        Ok(Self { devices, free_bytes })
    }

    pub fn name(&self) -> String {
        self.devices.iter().map(Device::to_string).collect::<Vec<_>>().join(", ")
    }

    /// The devices, and the processor that drives them.
    pub fn description(&self) -> String {
        let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
        let processor = system.cpus().first().map_or(std::env::consts::ARCH, |cpu| cpu.brand().trim());
        format!("{} ({processor}, {})", self.name(), std::env::consts::OS)
    }

    /// How the model's blocks are multiplied.
    pub fn paths(&self, compute: Compute, quantisation: Quantisation, config: &Config) -> Paths {
        engine::paths(self.devices[0], compute, quantisation.blocks.precision().unwrap_or(config.precision))
    }
}
