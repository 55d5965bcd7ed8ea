//! WebAssembly's simd128.

use std::arch::wasm32::*;

use super::{
    TABLE, Unit,
    product::{Instructions, add_product},
};

pub const UNIT: Unit = Unit { name: "simd128", add_product: add_product::<Simd128, 4, 2> };

struct Simd128;

impl Instructions for Simd128 {
    type Vector = v128;

    #[inline(always)]
    unsafe fn look_up(codes: v128) -> [v128; 4] {
        let (table, low) = (bytemuck::cast(TABLE), u8x16_splat(15));
        let even = i8x16_swizzle(table, v128_and(codes, low));
        let odd = i8x16_swizzle(table, v128_and(u16x8_shr(codes, 4), low));
        [
            i16x8_shr(i16x8_shl(even, 8), 8),
            i16x8_shr(even, 8),
            i16x8_shr(i16x8_shl(odd, 8), 8),
            i16x8_shr(odd, 8),
        ]
    }

    #[inline(always)]
    unsafe fn splat(word: u32) -> v128 {
        u32x4_splat(word)
    }

    #[inline(always)]
    unsafe fn add_dots(sums: v128, weights: v128, inputs: v128) -> v128 {
        i32x4_add(sums, i32x4_dot_i16x8(weights, inputs))
    }

    #[inline(always)]
    unsafe fn add_scaled(totals: v128, sums: v128, scales: v128, scale: f32) -> v128 {
        f32x4_add(totals, f32x4_mul(f32x4_convert_i32x4(sums), f32x4_mul(scales, f32x4_splat(scale))))
    }
}
