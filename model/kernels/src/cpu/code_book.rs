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
    #[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
    if S::F32_LANES == 4 {
        return wasm::by_swizzling(codes, upper);
    }
    codes.map(|code| CODE_BOOK[usize::from(if upper { code >> 4 } else { code & 15 })])
}

/// Each of the four bytes of the entries, repeated to fill a register.
#[cfg(any(target_arch = "x86_64", all(target_arch = "wasm32", target_feature = "simd128")))]
const fn planes<const BYTES: usize>() -> [[u8; BYTES]; 4] {
    let (mut planes, mut at) = ([[0; BYTES]; 4], 0);
    while at < 4 * BYTES {
        planes[at / BYTES][at % BYTES] = CODE_BOOK[at % 16].to_le_bytes()[at / BYTES];
        at += 1;
    }
    planes
}

#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
mod wasm {
    use std::arch::wasm32::*;

    use bytemuck::cast;

    use super::{LANES, Lane, planes};

    /// It has no loop: the page is optimised for size, which would keep one, and the values in memory with it.
    #[inline(always)]
    pub fn by_swizzling(codes: [u8; LANES], upper: bool) -> Lane {
        let [first, second]: [v128; 2] = cast(codes);
        cast([sixteen(first, upper), sixteen(second, upper)])
    }

    /// Wasm can only look up bytes, so each byte of an entry is looked up apart.
    #[inline(always)]
    fn sixteen(codes: v128, upper: bool) -> [v128; 4] {
        let codes = v128_and(if upper { u16x8_shr(codes, 4) } else { codes }, u8x16_splat(15));
        let [a, b, c, d]: [v128; 4] = cast(const { planes::<16>() });
        let [a, b, c, d] = [
            u8x16_swizzle(a, codes),
            u8x16_swizzle(b, codes),
            u8x16_swizzle(c, codes),
            u8x16_swizzle(d, codes),
        ];
        let early = u8x16_shuffle::<0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23>;
        let late = u8x16_shuffle::<8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31>;
        let (first, second) =
            (u16x8_shuffle::<0, 8, 1, 9, 2, 10, 3, 11>, u16x8_shuffle::<4, 12, 5, 13, 6, 14, 7, 15>);
        let [low, high, late_low, late_high] = [early(a, b), early(c, d), late(a, b), late(c, d)];
        [first(low, high), second(low, high), first(late_low, late_high), second(late_low, late_high)]
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{CODE_BOOK, LANES, Lane, planes};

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
            let mut bytes: [__m256i; 4] = cast(const { planes::<32>() });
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
