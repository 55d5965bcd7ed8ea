//! An allocator for activations. The system's returns each large one to the OS, and then faults it in again.
#![allow(unsafe_code)]

use libmimalloc_sys::{mi_option_set, mi_option_t};
pub use mimalloc::MiMalloc as Allocator;

/// `mi_option_purge_delay`, which the bindings leave out.
const PURGE_DELAY: mi_option_t = 15;

/// By default [`Allocator`] gives pages back after a second, which is less than a training step.
pub fn keep_freed_pages() {
    // SAFETY: it stores one integer, which the allocator may read at any time.
    unsafe { mi_option_set(PURGE_DELAY, -1) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_option_is_the_one_that_defaults_to_a_second() {
        // SAFETY: it reads one integer.
        assert_eq!(unsafe { libmimalloc_sys::mi_option_get(super::PURGE_DELAY) }, 1000);
    }
}
