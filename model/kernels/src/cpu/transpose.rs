//! Transposing a square of 32-bit values in vector registers.
#![allow(unsafe_code)]

use pulp::Simd;

/// Writes the first columns of `square` as `rows`. `N` is a multiple of 8.
#[inline(always)]
pub fn transpose<S: Simd, T: bytemuck::Pod, const N: usize>(_: S, square: &[[T; N]; N], rows: &mut [[T; N]]) {
    #[cfg(target_arch = "x86_64")]
    if S::F32_LANES >= 8 && rows.len() == N {
        for down in (0..N).step_by(8) {
            for across in (0..N).step_by(8) {
                let mut eight = [[0; 8]; 8];
                for (at, row) in eight.iter_mut().enumerate() {
                    *row =
                        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&square[down + at][across..][..8]));
                }
                // SAFETY: `S` has 8 lanes or more only with AVX2.
                for (at, column) in unsafe { eight_by_eight(eight) }.iter().enumerate() {
                    rows[across + at][down..][..8].copy_from_slice(bytemuck::cast_slice(column));
                }
            }
        }
        return;
    }
    for (column, row) in rows.iter_mut().enumerate() {
        for (value, source) in row.iter_mut().zip(square) {
            *value = source[column];
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn eight_by_eight(rows: [[u32; 8]; 8]) -> [[u32; 8]; 8] {
    use std::arch::x86_64::*;

    let rows: [__m256i; 8] = bytemuck::cast(rows);
    let (mut fours, mut columns) = (rows, rows);
    // SAFETY: the caller has AVX2.
    unsafe {
        // Each half of a register becomes a column of four rows.
        for first in [0, 4] {
            let [a, b, c, d] = [rows[first], rows[first + 1], rows[first + 2], rows[first + 3]];
            let early = [_mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d)];
            let late = [_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d)];
            fours[first] = _mm256_unpacklo_epi64(early[0], early[1]);
            fours[first + 1] = _mm256_unpackhi_epi64(early[0], early[1]);
            fours[first + 2] = _mm256_unpacklo_epi64(late[0], late[1]);
            fours[first + 3] = _mm256_unpackhi_epi64(late[0], late[1]);
        }
        for at in 0..4 {
            columns[at] = _mm256_permute2x128_si256::<0x20>(fours[at], fours[at + 4]);
            columns[at + 4] = _mm256_permute2x128_si256::<0x31>(fours[at], fours[at + 4]);
        }
    }
    bytemuck::cast(columns)
}
