//! Rounding a product's operands to pairs of bf16, padded with zeros to whole squares.

use pulp::Simd;

use crate::{
    Precision,
    cpu::{
        gemm::{DEPTH, LANES, Lane, Panels, Strided},
        packed::{Packed, Words},
        simd::with_simd,
        transpose::transpose,
    },
    threads,
};

/// The side of an AMX tile, in rows and in pairs.
pub const SQUARE: usize = 16;

/// Pairs along the depth, for [`SQUARE`] rows.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Square(pub [[u32; SQUARE]; SQUARE]);

/// The left side of a product, as `[rows / SQUARE][depth]` squares.
pub struct Rounded {
    squares: Vec<Square>,
    depth: usize,
}

/// To the nearest bf16, and a tie to the even one. It is in the upper half.
#[inline(always)]
fn round(value: f32) -> u32 {
    let bits = value.to_bits();
    bits.wrapping_add(0x7fff + (bits >> 16 & 1))
}

#[inline(always)]
fn pair(first: f32, second: f32) -> u32 {
    round(first) >> 16 | round(second) & 0xffff_0000
}

impl Rounded {
    pub fn new(left: Strided<'_>) -> Self {
        let mut rounded = Self::zeros(left);
        threads::for_chunks(&mut rounded.squares, rounded.depth, |band, squares| {
            round_band(left, band, squares)
        });
        rounded
    }

    pub(super) fn on_one_thread(left: Strided<'_>) -> Self {
        let mut rounded = Self::zeros(left);
        for (band, squares) in rounded.squares.chunks_mut(rounded.depth).enumerate() {
            round_band(left, band, squares);
        }
        rounded
    }

    fn zeros(left: Strided<'_>) -> Self {
        let depth = left.shape[1].div_ceil(2 * SQUARE);
        Self { squares: vec![Square::default(); left.shape[0].div_ceil(SQUARE) * depth], depth }
    }

    /// In squares.
    pub(super) fn depth(&self) -> usize {
        self.depth
    }

    /// The squares that hold `row`.
    #[cfg(any(test, target_arch = "x86_64"))]
    #[inline(always)]
    pub(super) fn band(&self, row: usize) -> &[Square] {
        &self.squares[row / SQUARE * self.depth..][..self.depth]
    }
}

/// The values of `left` must be contiguous along one of its axes.
fn round_band(left: Strided<'_>, band: usize, squares: &mut [Square]) {
    let first = band * SQUARE;
    with_simd!(<> |simd, left: Strided<'a>, first: usize, squares: &'a mut [Square]| {
        match left.strides {
            [_, 1] => round_rows(simd, left, first, squares),
            [1, _] => round_columns(simd, left, first, squares),
            _ => unreachable!("no view skips values along both axes"),
        }
    });
}

/// The first `N` of `values`, with zeros past `count`.
#[inline(always)]
fn padded<const N: usize>(values: &[f32], count: usize) -> [f32; N] {
    let mut padded = [0.0; N];
    if count >= N {
        padded.copy_from_slice(&values[..N]);
    } else {
        padded[..count].copy_from_slice(&values[..count]);
    }
    padded
}

#[inline(always)]
fn neighbours_paired<S: Simd>(_: S, values: &[f32; 2 * SQUARE]) -> [u32; SQUARE] {
    // Left to itself, the compiler gathers these one by one.
    #[cfg(target_arch = "x86_64")]
    if S::F32_LANES == 16 {
        let mut rounded = [0; 2 * SQUARE];
        for at in 0..2 * SQUARE {
            rounded[at] = round(values[at]);
        }
        let [early, late] = bytemuck::cast(rounded);
        let upper_halves = bytemuck::cast(std::array::from_fn::<u16, 32, _>(|at| 2 * at as u16 + 1));
        // SAFETY: `S` has 16 lanes only with AVX-512.
        return bytemuck::cast(unsafe {
            std::arch::x86_64::_mm512_permutex2var_epi16(early, upper_halves, late)
        });
    }
    std::array::from_fn(|at| pair(values[2 * at], values[2 * at + 1]))
}

#[inline(always)]
fn round_rows<S: Simd>(simd: S, left: Strided<'_>, first: usize, squares: &mut [Square]) {
    for row in first..left.shape[0].min(first + SQUARE) {
        let (whole, rest) = left.values[row * left.strides[0]..][..left.shape[1]].as_chunks();
        for (values, square) in whole.iter().zip(&mut *squares) {
            square.0[row % SQUARE] = neighbours_paired(simd, values);
        }
        if let Some(last) = squares.get_mut(whole.len()) {
            last.0[row % SQUARE] = neighbours_paired(simd, &padded(rest, rest.len()));
        }
    }
}

#[inline(always)]
fn round_columns<S: Simd>(simd: S, left: Strided<'_>, first: usize, squares: &mut [Square]) {
    let ([rows, depth], stride) = (left.shape, left.strides[1]);
    for (start, square) in (0..).step_by(2 * SQUARE).zip(squares) {
        let mut by_depth = Square::default();
        for (at, words) in (start..depth).step_by(2).zip(&mut by_depth.0) {
            let early: [f32; SQUARE] = padded(&left.values[at * stride + first..], rows - first);
            let late: [f32; SQUARE] = match at + 1 < depth {
                true => padded(&left.values[(at + 1) * stride + first..], rows - first),
                false => [0.0; SQUARE],
            };
            for row in 0..SQUARE {
                words[row] = pair(early[row], late[row]);
            }
        }
        transpose(simd, &by_depth.0, &mut square.0);
    }
}

#[inline(always)]
fn pair_lanes(lanes: &[Lane], words: &mut [Words]) {
    for (lanes, words) in lanes.chunks(2).zip(words) {
        let (early, late) = (&lanes[0], lanes.get(1).unwrap_or(&[0.0; LANES]));
        for lane in 0..LANES {
            words.0[lane] = pair(early[lane], late[lane]);
        }
    }
}

pub(super) fn panel(lanes: &[Lane]) -> Vec<Words> {
    let mut panel = vec![Words::default(); lanes.len().div_ceil(2).next_multiple_of(SQUARE)];
    let words = &mut panel[..];
    with_simd!(<> |_simd, lanes: &'a [Lane], words: &'a mut [Words]| { pair_lanes(lanes, words) });
    panel
}

/// The right side of a product, as the matrix whose transpose it is.
pub fn packed<P: Panels>(right: &P) -> Packed {
    let [depth, columns] = right.shape();
    Packed::from_panels([columns, depth], Precision::BF16, |column, words| {
        with_simd!(<P: Panels> |simd, right: &'a P, column: usize, depth: usize, words: &'a mut [Words]| {
            let mut buffer = [[0.0; LANES]; DEPTH];
            for start in (0..depth).step_by(DEPTH) {
                let lanes = &mut buffer[..DEPTH.min(depth - start)];
                right.fill(simd, start, column, lanes);
                pair_lanes(lanes, &mut words[start / 2..]);
            }
        });
    })
}

#[cfg(test)]
mod tests {
    use half::bf16;

    #[test]
    fn rounding_is_to_the_nearest_and_ties_go_to_even() {
        let ties = [0x3f80_8000, 0x3f81_8000, 0xbf80_8001, 0x7f7f_ffff, 0x7fc0_0000];
        for value in
            ties.into_iter().chain((0..10_000).map(|at| crate::mix(1, at) & !(1 << 23))).map(f32::from_bits)
        {
            assert_eq!(super::round(value) >> 16, u32::from(bf16::from_f32(value).to_bits()), "{value}");
        }
    }
}
