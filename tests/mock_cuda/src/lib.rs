//! A stand-in for libcuda on an H100. It refuses what a driver would, runs no kernel, and reads back zeros.
//!
//! Each launch, upload, wait, module and refusal is a line in the file that `MOCK_CUDA_LOG` names.
// These are the driver's C functions, with its names and its rules for pointers.
#![allow(unsafe_code, non_snake_case, clippy::missing_safety_doc)]

mod device;
mod kernels;
mod memory;

use std::{env, fs::File, io::Write, sync::LazyLock};

type Status = i32;
/// A context, a stream or an event.
type Handle = usize;

const SUCCESS: Status = 0;
const INVALID_VALUE: Status = 1;

fn log(line: &str) -> Status {
    static LOG: LazyLock<File> = LazyLock::new(|| {
        let path = env::var_os("MOCK_CUDA_LOG").expect("MOCK_CUDA_LOG names the log");
        File::options().create(true).append(true).open(path).expect("the log can be opened")
    });
    (&*LOG).write_all(format!("{line}\n").as_bytes()).expect("the log can be written");
    SUCCESS
}

fn refuse(what: &str) -> Status {
    log(&format!("refused {what}"));
    INVALID_VALUE
}

unsafe fn give<T>(place: *mut T, value: T) -> Status {
    unsafe { place.write(value) };
    SUCCESS
}
