//! Matrix multiplication against weights that are stored packed, and dequantised to f32 a panel at a time.
//!
//! Each output is summed in the same order whatever the number of rows or threads, so a token's
//! result does not depend on what it is batched with.
#![allow(unsafe_code)]

use std::cell::RefCell;

use pulp::Simd;

use super::{
    output::{Block, Corner},
    simd::with_simd,
};

/// Columns in a panel.
pub const LANES: usize = 32;
/// Rows of a panel, which then fits the first-level cache. A multiple of [`LANES`].
pub const DEPTH: usize = 192;

/// Rows that reuse a panel of weights, which spreads the cost of filling it.
pub const BLOCK_ROWS: usize = 576;

pub type Lane = [f32; LANES];

/// Rows of the output that the inner loop holds in registers. AVX-512 has more, and wasm, without FMA, fewer.
const fn tile_rows<S: Simd>() -> usize {
    match S::F32_LANES {
        16 => 8,
        _ if cfg!(target_arch = "wasm32") => 4,
        _ => 6,
    }
}

/// The right side of a product.
pub trait Panels: Sync {
    fn shape(&self) -> [usize; 2];

    /// Writes `panel.len()` rows from `row`, of the [`LANES`] columns from `column`. Both starts are
    /// multiples of [`LANES`]. Lanes past the last column may be left as they are.
    fn fill<S: Simd>(&self, simd: S, row: usize, column: usize, panel: &mut [Lane]);

    /// A hint that the square of [`LANES`] from `row` and `column` will be filled soon.
    fn expect(&self, _row: usize, _column: usize) {}
}

#[derive(Clone, Copy)]
pub struct Strided<'a> {
    pub values: &'a [f32],
    pub shape: [usize; 2],
    pub strides: [usize; 2],
}

impl<'a> Strided<'a> {
    pub fn row_major(values: &'a [f32], width: usize) -> Self {
        Self { values, shape: [values.len() / width, width], strides: [width, 1] }
    }

    pub fn transposed(self) -> Self {
        let Self { values, shape: [rows, columns], strides: [down, across] } = self;
        Self { values, shape: [columns, rows], strides: [across, down] }
    }

    fn assert_in_bounds(&self) {
        let last =
            |axis: usize| self.shape[axis].checked_sub(1).expect("it is not empty") * self.strides[axis];
        assert!(last(0) + last(1) < self.values.len());
    }
}

impl Panels for Strided<'_> {
    fn shape(&self) -> [usize; 2] {
        self.shape
    }

    #[inline(always)]
    fn fill<S: Simd>(&self, _: S, row: usize, column: usize, panel: &mut [Lane]) {
        let columns = LANES.min(self.shape[1] - column);
        for (offset, lane) in panel.iter_mut().enumerate() {
            let source = &self.values[(row + offset) * self.strides[0] + column * self.strides[1]..];
            if self.strides[1] == 1 && columns == LANES {
                lane.copy_from_slice(&source[..LANES]);
            } else {
                for (index, value) in lane[..columns].iter_mut().enumerate() {
                    *value = source[index * self.strides[1]];
                }
            }
        }
    }
}

#[repr(align(64))]
struct Panel([Lane; DEPTH]);

thread_local! {
    /// Clearing a new one would take longer than a small product.
    static PANEL: RefCell<Box<Panel>> = RefCell::new(Box::new(Panel([[0.0; LANES]; DEPTH])));
}

/// Adds to `block` its part of left · right.
pub fn add_product<P: Panels>(block: &mut Block<'_>, left: Strided<'_>, right: &P) {
    let [depth, width] = right.shape();
    assert!(left.shape[1] == depth && block.columns().end <= width, "the shapes of a product disagree");
    assert!(block.rows().end <= left.shape[0]);
    left.assert_in_bounds();
    PANEL.with_borrow_mut(|buffer| {
        let (block, buffer) = (block.reborrow(), &mut **buffer);
        with_simd!(<P: Panels> |simd, block: Block<'a>, left: Strided<'a>, right: &'a P, buffer: &'a mut Panel| {
            by_panels(simd, block, left, right, buffer);
        });
    });
}

#[inline(always)]
fn by_panels<S: Simd>(
    simd: S,
    mut block: Block<'_>,
    left: Strided<'_>,
    right: &impl Panels,
    buffer: &mut Panel,
) {
    let (rows, columns) = (block.rows(), block.columns());
    for start in (0..left.shape[1]).step_by(DEPTH) {
        let panel = &mut buffer.0[..DEPTH.min(left.shape[1] - start)];
        for column in columns.clone().step_by(LANES) {
            right.fill(simd, start, column, panel);
            let lanes = LANES.min(columns.end - column);
            let mut next_panel = (start..start + panel.len()).step_by(LANES);
            for row in rows.clone().step_by(tile_rows::<S>()) {
                // The next panel comes from main memory, a little during each tile.
                if let Some(square) = next_panel.next() {
                    right.expect(square, column + LANES);
                }
                // SAFETY: `add_product` checked that these rows of `left` are in bounds, and the tile is
                // within the block.
                unsafe {
                    let inputs = left.values.as_ptr().add(row * left.strides[0] + start * left.strides[1]);
                    tile_of(
                        simd,
                        [rows.end - row, lanes],
                        block.corner(row, column),
                        inputs,
                        left.strides,
                        panel,
                    );
                }
            }
        }
    }
}

/// Adds left · panel to a block that starts at the first row and column.
pub fn add_panel(block: &mut Block<'_>, left: Strided<'_>, panel: &[Lane]) {
    assert!(left.shape == [block.rows().len(), panel.len()] && block.columns().len() <= LANES);
    left.assert_in_bounds();
    let block = block.reborrow();
    with_simd!(<> |simd, block: Block<'a>, left: Strided<'a>, panel: &'a [Lane]| {
        let (mut block, rows) = (block, left.shape[0]);
        for row in (0..rows).step_by(tile_rows::<S>()) {
            let (shape, corner) = ([rows - row, block.columns().len()], block.corner(row, 0));
            // SAFETY: both shapes were checked above.
            unsafe { tile_of(simd, shape, corner, left.values.as_ptr().add(row * left.strides[0]), left.strides, panel) }
        }
    });
}

/// The highest [`tile`] within `rows`, and with its safety conditions.
#[inline(always)]
unsafe fn tile_of<S: Simd>(
    simd: S,
    [rows, lanes]: [usize; 2],
    corner: Corner,
    inputs: *const f32,
    strides: [usize; 2],
    panel: &[Lane],
) {
    macro_rules! by_height {
        ($($rows:literal)*) => {
            match (tile_rows::<S>().min(rows), lanes <= S::F32_LANES) {
                $(($rows, true) => tile::<S, $rows, 1>(simd, corner, lanes, inputs, strides, panel),
                ($rows, false) => tile::<S, $rows, 2>(simd, corner, lanes, inputs, strides, panel),)*
                _ => unreachable!("no tile is higher"),
            }
        };
    }
    // SAFETY: the caller's promise.
    unsafe { by_height!(1 2 3 4 5 6 7 8) }
}

/// Starts loading the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 CPU has the instruction.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T1);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Adds `ROWS` rows of inputs times the panel to the output, `VECTORS` vectors of columns at a time.
///
/// # Safety
/// `inputs` must hold `ROWS` × `panel.len()` values at `strides`, and the caller must own `ROWS` ×
/// `lanes` values from `corner`.
#[inline(always)]
unsafe fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    corner: Corner,
    lanes: usize,
    inputs: *const f32,
    strides: [usize; 2],
    panel: &[Lane],
) {
    let span = VECTORS * S::F32_LANES;
    for row in 0..ROWS {
        prefetch(corner.start.wrapping_add(row * corner.width));
        prefetch(corner.start.wrapping_add(row * corner.width + LANES - 1));
    }
    for first in (0..lanes).step_by(span) {
        assert!(first + span <= LANES, "a panel is a whole number of spans");
        let mut sums = [[simd.splat_f32s(0.0); VECTORS]; ROWS];
        for (depth, lane) in panel.iter().enumerate() {
            let weights = S::as_simd_f32s(&lane[first..][..span]).0;
            for (row, sum) in sums.iter_mut().enumerate() {
                // SAFETY: the caller's promise about `inputs`.
                let input = simd.splat_f32s(unsafe { *inputs.add(row * strides[0] + depth * strides[1]) });
                for (sum, &weight) in sum.iter_mut().zip(weights) {
                    *sum = simd.mul_add_e_f32s(input, weight, *sum);
                }
            }
        }
        for (row, sum) in sums.into_iter().enumerate() {
            // SAFETY: the caller's promise about `corner`.
            unsafe {
                let target = corner.start.add(row * corner.width + first);
                if first + span <= lanes {
                    for (vector, sum) in sum.into_iter().enumerate() {
                        let target = target.cast::<S::f32s>().add(vector);
                        target.write_unaligned(simd.add_f32s(target.read_unaligned(), sum));
                    }
                } else {
                    let values: &[f32] = bytemuck::cast_slice(&sum);
                    (0..lanes - first).for_each(|lane| *target.add(lane) += values[lane]);
                }
            }
        }
    }
}
