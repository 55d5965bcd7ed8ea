//! The card, its context, its streams and their events.

use std::{cell::Cell, ffi::c_char};

use crate::{Handle, SUCCESS, Status, give, log, refuse};

pub const THREADS: u32 = 1024;
pub const BLOCK: [u32; 3] = [1024, 1024, 64];
pub const GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
pub const USUAL_SHARED_BYTES: u32 = 48 << 10;
pub const MOST_SHARED_BYTES: u32 = 227 << 10;

thread_local!(static CONTEXT: Cell<Handle> = const { Cell::new(0) });

pub fn has_context() -> bool {
    CONTEXT.get() != 0
}

/// Calls that only have to succeed, with the handle that they give, if any.
macro_rules! succeed {
    ($($name:ident($($made:ident)?)),*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($made: *mut Handle)?) -> Status {
            $(unsafe { $made.write(1) };)?
            SUCCESS
        }
    )*};
}

succeed! {
    cuInit(), cuDevicePrimaryCtxRetain(context), cuDevicePrimaryCtxRelease_v2(), cuStreamCreate(stream),
    cuStreamWaitEvent(), cuEventCreate(event), cuEventRecord(), cuEventDestroy_v2()
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventSynchronize() -> Status {
    log("wait")
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSetCurrent(context: Handle) -> Status {
    CONTEXT.set(context);
    SUCCESS
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuCtxGetCurrent(context: *mut Handle) -> Status {
    unsafe { give(context, CONTEXT.get()) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuDriverGetVersion(version: *mut i32) -> Status {
    unsafe { give(version, 12_080) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuGetErrorString(_: Status, text: *mut *const c_char) -> Status {
    unsafe { give(text, c"refused by the mock driver".as_ptr()) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuDeviceGetCount(count: *mut i32) -> Status {
    unsafe { give(count, 1) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuDeviceGet(device: *mut i32, index: i32) -> Status {
    if index == 0 { unsafe { give(device, 0) } } else { refuse("a second card") }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuDeviceGetName(name: *mut [u8; 10]) -> Status {
    unsafe { give(name, *b"Mock H100\0") }
}

/// The numbers are those of `CUdevice_attribute`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuDeviceGetAttribute(value: *mut u32, attribute: u32) -> Status {
    let found = match attribute {
        1 => THREADS,
        axis @ 2..=4 => BLOCK[axis as usize - 2],
        axis @ 5..=7 => GRID[axis as usize - 5],
        8 => USUAL_SHARED_BYTES,
        97 => MOST_SHARED_BYTES,
        // The warp, the multiprocessors, the compute capability's two parts, and memory pools.
        10 => 32,
        16 => 132,
        75 => 9,
        76 => 0,
        115 => 1,
        other => return refuse(&format!("attribute {other}")),
    };
    unsafe { give(value, found) }
}
