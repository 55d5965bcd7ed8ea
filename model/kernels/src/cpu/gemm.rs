//! Matrix multiplication against weights that are stored packed, and widened to f32 a panel at a time.
//!
//! Each output is summed in the same order whatever the number of rows or threads, so a token's
//! result does not depend on what it is batched with.
#![allow(unsafe_code)]

use std::ops::Range;

use pulp::Simd;

use super::{simd::with_simd, threads};

/// Columns in a panel.
pub const LANES: usize = 32;
/// Rows of a panel, which then fits the first-level cache. A multiple of [`LANES`].
pub const DEPTH: usize = 192;
/// Rows that reuse a panel, which spreads the cost of filling it.
const BLOCK_ROWS: usize = 480;
/// Multiply-adds below which waking a thread costs more than it saves.
const THREADED_WORK: usize = 50_000;

pub type Lane = [f32; LANES];

/// Rows of the output that the inner loop holds in registers. AVX-512 has more, and wasm, without FMA, fewer.
const fn tile_rows<S: Simd>() -> usize {
    match S::F32_LANES {
        16 => 8,
        _ if cfg!(target_arch = "wasm32") => 4,
        _ => 6,
    }
}

pub fn task_count(multiply_adds: usize) -> usize {
    if multiply_adds < THREADED_WORK { 1 } else { 2 * threads::count() }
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

impl Strided<'_> {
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

/// The output, which tasks write in disjoint rectangles.
#[derive(Clone, Copy)]
struct Output {
    start: *mut f32,
    width: usize,
}

// SAFETY: `accumulate` holds the only borrow of the output, and no two tasks touch the same value.
unsafe impl Sync for Output {}

#[repr(align(64))]
struct Panel([Lane; DEPTH]);

/// sum += left · right
pub fn accumulate<P: Panels>(sum: &mut [f32], left: Strided<'_>, right: &P) {
    let ([rows, depth], [right_depth, width]) = (left.shape, right.shape());
    assert!(depth == right_depth && sum.len() == rows * width, "the shapes of a product disagree");
    if sum.is_empty() || depth == 0 {
        return;
    }
    left.assert_in_bounds();

    let wanted = task_count(rows * depth * width);
    let panels = width.div_ceil(LANES);
    let column_tasks = wanted.min(panels);
    let first_column = |task: usize| width.min(task * panels / column_tasks * LANES);
    let row_tasks = rows.div_ceil(BLOCK_ROWS).max(wanted / column_tasks);
    // Whole tiles, of any height.
    let task_rows = rows.div_ceil(row_tasks).next_multiple_of(24);
    let output = &Output { start: sum.as_mut_ptr(), width };

    threads::map(rows.div_ceil(task_rows) * column_tasks, |task| {
        let (row, part) = (task / column_tasks * task_rows, task % column_tasks);
        let (rows, columns) = (row..rows.min(row + task_rows), first_column(part)..first_column(part + 1));
        with_simd!(<P: Panels> |simd, output: &'a Output, left: Strided<'a>, right: &'a P,
            rows: Range<usize>, columns: Range<usize>| {
            block(simd, *output, left, right, rows, columns);
        });
    });
}

#[inline(always)]
fn block<S: Simd>(
    simd: S,
    output: Output,
    left: Strided<'_>,
    right: &impl Panels,
    rows: Range<usize>,
    columns: Range<usize>,
) {
    let mut buffer = Panel([[0.0; LANES]; DEPTH]);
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
                // SAFETY: `accumulate` checked that every row and depth of `left` is in bounds, and
                // these rows and columns of the output belong to this task.
                unsafe {
                    let inputs = left.values.as_ptr().add(row * left.strides[0] + start * left.strides[1]);
                    let corner = Output { start: output.start.add(row * output.width + column), ..output };
                    tile_of(simd, [rows.end - row, lanes], corner, inputs, left.strides, panel);
                }
            }
        }
    }
}

/// On one thread, adds left · panel to the first `columns` of rows that are `width` apart in `sum`.
pub fn add_panel(sum: &mut [f32], width: usize, left: Strided<'_>, panel: &[Lane], columns: usize) {
    let [rows, depth] = left.shape;
    assert!(depth == panel.len() && columns <= LANES && (rows - 1) * width + columns <= sum.len());
    left.assert_in_bounds();
    with_simd!(<> |simd, sum: &'a mut [f32], width: usize, left: Strided<'a>, panel: &'a [Lane], columns: usize| {
        for row in (0..left.shape[0]).step_by(tile_rows::<S>()) {
            // SAFETY: both bounds were checked above.
            unsafe {
                let corner = Output { start: sum.as_mut_ptr().add(row * width), width };
                let inputs = left.values.as_ptr().add(row * left.strides[0]);
                tile_of(simd, [left.shape[0] - row, columns], corner, inputs, left.strides, panel);
            }
        }
    });
}

/// The highest [`tile`] within `rows`, and with its safety conditions.
#[inline(always)]
unsafe fn tile_of<S: Simd>(
    simd: S,
    [rows, lanes]: [usize; 2],
    corner: Output,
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
    corner: Output,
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
