//! Looking up NF4's code book as f32, in vector registers.
#![allow(unsafe_code)]

use pulp::Simd;

use super::{
    gemm::{LANES, Lane},
    packed::Words,
};
use crate::nf4::{CODE_BOOK, CODES_PER_WORD};

type Values = [Lane; CODES_PER_WORD];

/// The value of each word's first code, of its second, and so on.
#[inline(always)]
pub fn look_up<S: Simd>(_: S, codes: &Words) -> Values {
    #[cfg(target_arch = "x86_64")]
    match S::F32_LANES {
        // SAFETY: `S` has 16 lanes only with AVX-512.
        16 => return unsafe { x86::by_permuting(codes) },
        // SAFETY: `S` has 8 lanes only with AVX2.
        8 => return unsafe { x86::by_shuffling(codes) },
        _ => {}
    }
    let mut values = [[0.0; LANES]; CODES_PER_WORD];
    for (at, lane) in values.iter_mut().enumerate() {
        for (value, word) in lane.iter_mut().zip(&codes.0) {
            *value = CODE_BOOK[(word >> (4 * at) & 15) as usize];
        }
    }
    values
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::{Zeroable, cast};

    use super::{CODE_BOOK, CODES_PER_WORD, Values, Words};

    /// Each of the four bytes of the entries, repeated to fill a register.
    const PLANES: [[u8; 32]; 4] = {
        let (mut planes, mut at) = ([[0; 32]; 4], 0);
        while at < 4 * 32 {
            planes[at / 32][at % 32] = CODE_BOOK[at % 16].to_le_bytes()[at / 32];
            at += 1;
        }
        planes
    };

    /// Gathers the first bytes of four words, then their second, and so on.
    const BY_BYTE: [u8; 16] = [0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15];

    #[inline(always)]
    pub unsafe fn by_permuting(codes: &Words) -> Values {
        let mut values = <[[__m512; 2]; CODES_PER_WORD]>::zeroed();
        for (half, mut codes) in cast::<_, [__m512i; 2]>(codes.0).into_iter().enumerate() {
            for lane in &mut values {
                // SAFETY: the caller has AVX-512.
                unsafe {
                    lane[half] = _mm512_permutexvar_ps(codes, cast(CODE_BOOK));
                    codes = _mm512_srli_epi32::<4>(codes);
                }
            }
        }
        cast(values)
    }

    /// AVX2 permutes only 8 floats, and slowly, but it shuffles 16 bytes. So each byte is looked up apart.
    #[inline(always)]
    pub unsafe fn by_shuffling(codes: &Words) -> Values {
        let mut values = <[[__m256i; 4]; CODES_PER_WORD]>::zeroed();
        for (quarter, codes) in cast::<_, [__m256i; 4]>(codes.0).into_iter().enumerate() {
            // SAFETY: the caller has AVX2.
            unsafe {
                let codes = _mm256_shuffle_epi8(codes, cast([BY_BYTE; 2]));
                for (upper, codes) in [codes, _mm256_srli_epi16::<4>(codes)].into_iter().enumerate() {
                    let (codes, mut bytes): (_, [__m256i; 4]) =
                        (_mm256_and_si256(codes, cast([15u8; 32])), cast(PLANES));
                    for plane in &mut bytes {
                        *plane = _mm256_shuffle_epi8(*plane, codes);
                    }
                    let [a, b, c, d] = bytes;
                    let early = [_mm256_unpacklo_epi8(a, b), _mm256_unpacklo_epi8(c, d)];
                    let late = [_mm256_unpackhi_epi8(a, b), _mm256_unpackhi_epi8(c, d)];
                    values[upper][quarter] = _mm256_unpacklo_epi16(early[0], early[1]);
                    values[upper + 2][quarter] = _mm256_unpackhi_epi16(early[0], early[1]);
                    values[upper + 4][quarter] = _mm256_unpacklo_epi16(late[0], late[1]);
                    values[upper + 6][quarter] = _mm256_unpackhi_epi16(late[0], late[1]);
                }
            }
        }
        cast(values)
    }
}
