//! Products whose operands are rounded to bf16, and whose sums are f32.
//!
//! AMX and AVX-512 BF16 both multiply pairs along the depth, so they share one layout for each side.
#![allow(unsafe_code)]

#[cfg(any(test, all(target_arch = "x86_64", target_os = "linux")))]
mod amx;
#[cfg(any(test, target_arch = "x86_64"))]
mod avx512;
mod rounding;

use std::sync::OnceLock;

pub use self::rounding::{Rounded, SQUARE, packed};
use super::{
    gemm::{LANES, Lane, Strided},
    output::Block,
    packed::{Packed, Words},
    trial,
};
use crate::{Operands, Precision};

/// The panel of the right side for the [`LANES`] columns from a given one.
type PanelAt<'a> = &'a dyn Fn(usize) -> &'a [Words];

/// An instruction set that this processor has.
#[derive(Clone, Copy)]
pub struct Unit {
    pub name: &'static str,
    add_product: unsafe fn(&mut Block<'_>, &Rounded, PanelAt<'_>),
}

impl Unit {
    /// Adds to `block` its part of x · Wᵀ, for bf16 weights.
    pub fn add_product(self, block: &mut Block<'_>, x: &Rounded, matrix: &Packed) {
        assert!(matrix.precision() == Precision::BF16);
        self.add(block, x, &|column| matrix.panel(column));
    }

    /// Adds left · panel to a block that starts at the first row and column.
    pub fn add_panel(self, block: &mut Block<'_>, left: Strided<'_>, panel: &[Lane]) {
        assert!(block.columns().end <= LANES);
        let panel = rounding::panel(panel);
        self.add(block, &Rounded::on_one_thread(left), &|_| &panel);
    }

    fn add(self, block: &mut Block<'_>, left: &Rounded, panel_at: PanelAt<'_>) {
        assert!(block.rows().start.is_multiple_of(SQUARE) && block.columns().start.is_multiple_of(LANES));
        assert!(panel_at(0).len() == left.depth() * SQUARE, "the shapes of a product disagree");
        // SAFETY: a unit is made only where its instructions are there.
        unsafe { (self.add_product)(block, left, panel_at) }
    }

    pub(super) fn passes_trial(&self) -> bool {
        trial::passes(Precision::BF16, Operands::Bf16, |block, x, matrix| {
            self.add_product(block, &Rounded::new(Strided::row_major(x, matrix.inputs())), matrix);
        })
    }
}

/// Adds each of `sums` to its row of the block, as far as the block has rows and columns.
#[cfg(any(test, target_arch = "x86_64"))]
#[inline(always)]
fn add_sums(block: &mut Block<'_>, [first, column]: [usize; 2], sums: &[Lane]) {
    for (row, sums) in (first..block.rows().end).zip(sums) {
        let values = block.span(row, column, LANES);
        match <&mut Lane>::try_from(&mut *values) {
            Ok(lane) => (0..LANES).for_each(|at| lane[at] += sums[at]),
            Err(_) => values.iter_mut().zip(sums).for_each(|(value, sum)| *value += sum),
        }
    }
}

/// The fastest first.
pub(super) fn available() -> Vec<Unit> {
    let units: [Option<Unit>; _] = [
        #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
        amx::native::unit(),
        #[cfg(target_arch = "x86_64")]
        avx512::native::unit(),
    ];
    units.into_iter().flatten().collect()
}

pub fn unit() -> Option<Unit> {
    static CHOSEN: OnceLock<Option<Unit>> = OnceLock::new();
    #[cfg(test)]
    if let Some(processor) = super::tests::pretended() {
        return processor.bf16;
    }
    trial::first_to_pass(&CHOSEN, available, Unit::passes_trial)
}

#[cfg(test)]
pub(super) mod portable {
    use super::{Unit, amx, avx512};

    pub const UNITS: [Unit; 2] = [amx::portable::UNIT, avx512::portable::UNIT];
    pub const BROKEN: Unit = Unit { name: "broken", add_product: |_, _, _| {} };

    /// `sum` plus the dot product of two pairs of bf16.
    pub(super) fn add_dot(sum: f32, left: u32, right: u32) -> f32 {
        let [left, right] = [left, right].map(|pair| [pair << 16, pair & 0xffff_0000].map(f32::from_bits));
        sum + left[1] * right[1] + left[0] * right[0]
    }
}
