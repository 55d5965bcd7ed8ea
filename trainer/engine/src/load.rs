//! From a device to its backend's code.

use std::collections::BTreeMap;

use kernels::check::Deviation;
use model::{Compute, Config, Quantisation};

use crate::{Device, Engine, Error, Source, device::on_backend, device_failure, replicas::Replicas};

/// There must be at least one device, and all of one kind.
pub fn load(
    devices: &[Device],
    config: &Config,
    quantisation: Quantisation,
    compute: Compute,
    source: &Source,
) -> Result<Box<dyn Engine>, Error> {
    if devices[0] != Device::CPU {
        device_failure::watch();
    }
    on_backend!(devices[0], |B, convert| {
        let load = |device| source.load::<B>(config, quantisation, compute, &convert(device));
        Ok(Box::new(Replicas::new(devices.iter().map(load).collect::<Result<_, _>>()?)))
    })
}

/// Each operation's worst deviation from its reference, over `cases` random shapes.
pub fn check_kernels(device: Device, compute: Compute, cases: u32) -> BTreeMap<String, Deviation> {
    device_failure::watch();
    on_backend!(device, |B, convert| {
        <B as kernels::Kernels>::run(|| {
            kernels::check::against_reference::<B>(
                &convert(&device),
                compute,
                cases,
                device.cuda_index().is_some(),
            )
        })
    })
}
