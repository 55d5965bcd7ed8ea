//! Looking up NF4's code book in vector registers.
#![allow(unsafe_code)]

use pulp::Simd;

use super::gemm::{LANES, Lane};
use crate::nf4::CODE_BOOK;

/// The value of the lower four bits of each byte, or of the upper four.
#[inline(always)]
pub fn look_up<S: Simd>(_: S, codes: [u8; LANES], upper: bool) -> Lane {
    #[cfg(target_arch = "x86_64")]
    match S::F32_LANES {
        // SAFETY: `S` has 16 lanes only with AVX-512.
        16 => return unsafe { x86::by_permuting(codes, upper) },
        // SAFETY: `S` has 8 lanes only with AVX2.
        8 => return unsafe { x86::by_shuffling(codes, upper) },
        _ => {}
    }
    codes.map(|code| CODE_BOOK[usize::from(if upper { code >> 4 } else { code & 15 })])
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{CODE_BOOK, LANES, Lane};

    /// Each of the four bytes of the entries, twice over.
    const PLANES: [[u8; 32]; 4] = {
        let (mut planes, mut at) = ([[0; 32]; 4], 0);
        while at < 4 * 32 {
            planes[at / 32][at % 32] = CODE_BOOK[at % 16].to_le_bytes()[at / 32];
            at += 1;
        }
        planes
    };

    #[inline(always)]
    pub unsafe fn by_permuting(codes: [u8; LANES], upper: bool) -> Lane {
        let mut values: [__m512; 2] = cast([0.0f32; LANES]);
        for (values, codes) in values.iter_mut().zip(cast::<_, [__m128i; 2]>(codes)) {
            // SAFETY: the caller has AVX-512.
            *values = unsafe {
                let codes = _mm512_cvtepu8_epi32(codes);
                _mm512_permutexvar_ps(
                    if upper { _mm512_srli_epi32::<4>(codes) } else { codes },
                    cast(CODE_BOOK),
                )
            };
        }
        cast(values)
    }

    /// AVX2 permutes only 8 floats, and slowly, but it shuffles 16 bytes. So each byte is looked up apart.
    #[inline(always)]
    pub unsafe fn by_shuffling(codes: [u8; LANES], upper: bool) -> Lane {
        // SAFETY: the caller has AVX2.
        unsafe {
            // Unpacking stays within each half of a register. This order undoes that.
            let codes = _mm256_permutevar8x32_epi32(cast(codes), cast([0, 2, 4, 6, 1, 3, 5, 7]));
            let codes =
                _mm256_and_si256(if upper { _mm256_srli_epi16::<4>(codes) } else { codes }, cast([15u8; 32]));
            let mut bytes: [__m256i; 4] = cast(PLANES);
            for plane in &mut bytes {
                *plane = _mm256_shuffle_epi8(*plane, codes);
            }
            let first = [_mm256_unpacklo_epi8(bytes[0], bytes[1]), _mm256_unpacklo_epi8(bytes[2], bytes[3])];
            let second = [_mm256_unpackhi_epi8(bytes[0], bytes[1]), _mm256_unpackhi_epi8(bytes[2], bytes[3])];
            cast([
                _mm256_unpacklo_epi16(first[0], first[1]),
                _mm256_unpackhi_epi16(first[0], first[1]),
                _mm256_unpacklo_epi16(second[0], second[1]),
                _mm256_unpackhi_epi16(second[0], second[1]),
            ])
        }
    }
}
