//! AVX2, and VNNI at both of its widths.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{
    Block, Packed, Quantised, TABLE, Unit,
    product::{Instructions, add_product},
};

pub fn units() -> Vec<Unit> {
    let avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    let avx512 = avx2 && is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vnni");
    let units = [
        (avx512, Unit { name: "AVX-512 VNNI", add_product: with_avx512_vnni }),
        (avx2 && is_x86_feature_detected!("avxvnni"), Unit { name: "AVX-VNNI", add_product: with_avx_vnni }),
        (avx2, Unit { name: "AVX2", add_product: with_avx2 }),
    ];
    units.into_iter().filter_map(|(is_there, unit)| is_there.then_some(unit)).collect()
}

#[target_feature(enable = "avx512f,avx512bw,avx512vnni")]
unsafe fn with_avx512_vnni(block: &mut Block<'_>, x: &Quantised, matrix: &Packed) {
    // SAFETY: this function has the instructions.
    unsafe { add_product::<Avx512, 8, 2>(block, x, matrix) }
}

#[target_feature(enable = "avx2,fma,avxvnni")]
unsafe fn with_avx_vnni(block: &mut Block<'_>, x: &Quantised, matrix: &Packed) {
    // SAFETY: as above.
    unsafe { add_product::<Avx2<true>, 6, 4>(block, x, matrix) }
}

#[target_feature(enable = "avx2,fma")]
unsafe fn with_avx2(block: &mut Block<'_>, x: &Quantised, matrix: &Packed) {
    // SAFETY: as above.
    unsafe { add_product::<Avx2<false>, 6, 4>(block, x, matrix) }
}

struct Avx2<const VNNI: bool>;

// SAFETY, throughout: each function's caller has the instructions.
impl<const VNNI: bool> Instructions for Avx2<VNNI> {
    type Vector = __m256i;

    #[inline(always)]
    unsafe fn look_up(codes: __m256i) -> [__m256i; 4] {
        let (table, low) = (cast([TABLE; 2]), cast([15u8; 32]));
        unsafe {
            let even = _mm256_shuffle_epi8(table, _mm256_and_si256(codes, low));
            let odd = _mm256_shuffle_epi8(table, _mm256_and_si256(_mm256_srli_epi16::<4>(codes), low));
            [
                _mm256_srai_epi16::<8>(_mm256_slli_epi16::<8>(even)),
                _mm256_srai_epi16::<8>(even),
                _mm256_srai_epi16::<8>(_mm256_slli_epi16::<8>(odd)),
                _mm256_srai_epi16::<8>(odd),
            ]
        }
    }

    #[inline(always)]
    unsafe fn splat(word: u32) -> __m256i {
        unsafe { _mm256_set1_epi32(word as i32) }
    }

    #[inline(always)]
    unsafe fn add_dots(sums: __m256i, weights: __m256i, inputs: __m256i) -> __m256i {
        unsafe {
            match VNNI {
                true => _mm256_dpwssd_avx_epi32(sums, weights, inputs),
                false => _mm256_add_epi32(sums, _mm256_madd_epi16(weights, inputs)),
            }
        }
    }

    #[inline(always)]
    unsafe fn add_scaled(totals: __m256i, sums: __m256i, scales: __m256i, scale: f32) -> __m256i {
        unsafe {
            let scales = _mm256_mul_ps(cast(scales), _mm256_set1_ps(scale));
            cast(_mm256_fmadd_ps(_mm256_cvtepi32_ps(sums), scales, cast(totals)))
        }
    }
}

struct Avx512;

// SAFETY, throughout: each function's caller has the instructions.
impl Instructions for Avx512 {
    type Vector = __m512i;

    /// It permutes 32 values of 16 bits by five bits of each index, so a table that repeats needs no mask.
    #[inline(always)]
    unsafe fn look_up(codes: __m512i) -> [__m512i; 4] {
        const WIDE: [i16; 32] = {
            let (mut wide, mut at) = ([0; 32], 0);
            while at < 32 {
                wide[at] = TABLE[at % 16] as i16;
                at += 1;
            }
            wide
        };
        unsafe {
            [
                _mm512_permutexvar_epi16(codes, cast(WIDE)),
                _mm512_permutexvar_epi16(_mm512_srli_epi16::<8>(codes), cast(WIDE)),
                _mm512_permutexvar_epi16(_mm512_srli_epi16::<4>(codes), cast(WIDE)),
                _mm512_permutexvar_epi16(_mm512_srli_epi16::<12>(codes), cast(WIDE)),
            ]
        }
    }

    #[inline(always)]
    unsafe fn splat(word: u32) -> __m512i {
        unsafe { _mm512_set1_epi32(word as i32) }
    }

    #[inline(always)]
    unsafe fn add_dots(sums: __m512i, weights: __m512i, inputs: __m512i) -> __m512i {
        unsafe { _mm512_dpwssd_epi32(sums, weights, inputs) }
    }

    #[inline(always)]
    unsafe fn add_scaled(totals: __m512i, sums: __m512i, scales: __m512i, scale: f32) -> __m512i {
        unsafe {
            let scales = _mm512_mul_ps(cast(scales), _mm512_set1_ps(scale));
            cast(_mm512_fmadd_ps(_mm512_cvtepi32_ps(sums), scales, cast(totals)))
        }
    }
}
