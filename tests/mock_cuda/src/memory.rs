//! Device memory is only a list of address ranges, which each copy must stay inside.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard},
};

use crate::{SUCCESS, Status, give, log, refuse};

const TOTAL_BYTES: usize = 80 << 30;
const OUT_OF_MEMORY: Status = 2;
const ALIGNMENT: usize = 512;
const ON_DEVICE: u32 = 2;

/// The length of each, by its address.
fn allocations() -> MutexGuard<'static, BTreeMap<usize, usize>> {
    static ALL: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());
    ALL.lock().expect("a panic ends the process")
}

fn free_bytes() -> usize {
    TOTAL_BYTES - allocations().values().sum::<usize>()
}

fn copy(what: &str, address: usize, bytes: usize) -> Status {
    let holder = allocations().range(..=address).next_back().map(|(start, length)| start + length);
    if bytes == 0 || holder.is_some_and(|end| address + bytes <= end) {
        log(what)
    } else {
        refuse(&format!("{what} of {bytes} bytes outside any allocation"))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuDeviceTotalMem_v2(total: *mut usize) -> Status {
    unsafe { give(total, TOTAL_BYTES) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize) -> Status {
    unsafe { give(free, free_bytes()).max(give(total, TOTAL_BYTES)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemAllocAsync(address: *mut usize, bytes: usize) -> Status {
    if bytes > free_bytes() {
        return OUT_OF_MEMORY;
    }
    let mut all = allocations();
    let start = all.last_key_value().map_or(0, |(start, length)| start + length).next_multiple_of(ALIGNMENT)
        + ALIGNMENT;
    all.insert(start, bytes);
    unsafe { give(address, start) }
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemFreeAsync(address: usize) -> Status {
    let freed = allocations().remove(&address);
    freed.map_or_else(|| refuse("freeing what is not allocated"), |_| SUCCESS)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemAllocHost_v2(address: *mut *mut u128, bytes: usize) -> Status {
    unsafe { give(address, vec![0u128; bytes.div_ceil(size_of::<u128>())].leak().as_mut_ptr()) }
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemFreeHost() -> Status {
    SUCCESS
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyHtoDAsync_v2(to: usize, _from: usize, bytes: usize) -> Status {
    copy("upload", to, bytes)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: usize, bytes: usize) -> Status {
    unsafe { to.write_bytes(0, bytes) };
    copy("read", from, bytes)
}

/// Half of `CUDA_MEMCPY2D`.
#[repr(C)]
pub struct Side {
    _offsets: [usize; 2],
    kind: u32,
    host: *mut u8,
    device: usize,
    _array: usize,
    pitch: usize,
}

#[repr(C)]
pub struct Rows {
    from: Side,
    to: Side,
    width: usize,
    height: usize,
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpy2DAsync_v2(Rows { from, to, width, height }: &Rows) -> Status {
    let span = |side: &Side| side.pitch * height.saturating_sub(1) + width;
    if *height > 1 && *width > from.pitch.min(to.pitch) {
        return refuse("rows that are wider than their pitch");
    }
    if to.kind == ON_DEVICE {
        return copy("upload", to.device, span(to));
    }
    unsafe { to.host.write_bytes(0, span(to)) };
    copy("read", from.device, span(from))
}
