//! Modules, and the limits on their launches.

use std::ffi::{CStr, c_char};

use crate::{
    SUCCESS, Status,
    device::{BLOCK, GRID, MOST_SHARED_BYTES, THREADS, USUAL_SHARED_BYTES, has_context},
    give, log, refuse,
};

const DYNAMIC_SHARED_ATTRIBUTE: u32 = 8;

/// CubeCL puts one kernel in each, so it also stands for that function.
pub struct Module {
    ptx: String,
    name: String,
    shared_bytes: u32,
}

unsafe fn text(start: *const c_char) -> String {
    unsafe { CStr::from_ptr(start) }.to_string_lossy().into_owned()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleLoadData(module: *mut *mut Module, ptx: *const c_char) -> Status {
    let loaded = Module { ptx: unsafe { text(ptx) }, name: String::new(), shared_bytes: USUAL_SHARED_BYTES };
    if !loaded.ptx.contains(".target sm_90") {
        return refuse("a module for another card");
    }
    unsafe { give(module, Box::into_raw(Box::new(loaded))) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleGetFunction(
    function: *mut *mut Module,
    module: &mut Module,
    name: *const c_char,
) -> Status {
    module.name = unsafe { text(name) };
    if !module.ptx.contains(&format!(".entry {}(", module.name)) {
        return refuse(&format!("the missing function {}", module.name));
    }
    log(&format!("module {}", module.name));
    unsafe { give(function, module) }
}

#[unsafe(no_mangle)]
pub extern "C" fn cuFuncSetAttribute(function: &mut Module, attribute: u32, value: u32) -> Status {
    if attribute != DYNAMIC_SHARED_ATTRIBUTE || value > MOST_SHARED_BYTES {
        return refuse(&format!("{value} for attribute {attribute} of {}", function.name));
    }
    function.shared_bytes = value;
    SUCCESS
}

#[unsafe(no_mangle)]
pub extern "C" fn cuLaunchKernel(
    function: &Module,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
) -> Status {
    let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    let within = |sides: [u32; 3], limits: [u32; 3]| {
        sides.iter().zip(limits).all(|(side, limit)| (1..=limit).contains(side))
    };
    let fits = within(grid, GRID) && within(block, BLOCK) && block.iter().product::<u32>() <= THREADS;
    if has_context() && fits && shared_bytes <= function.shared_bytes {
        log(&format!("launch {}", function.name))
    } else {
        refuse(&format!(
            "{} on {grid:?} blocks of {block:?}, with {shared_bytes} shared bytes",
            function.name
        ))
    }
}

/// Hopper's products describe their operands to its copy engine.
#[unsafe(no_mangle)]
pub extern "C" fn cuTensorMapEncodeTiled(_map: usize, _element: u32, rank: u32, address: usize) -> Status {
    if (1..=5).contains(&rank) && address.is_multiple_of(16) { SUCCESS } else { refuse("a tensor map") }
}
