//! NEON, which every 64-bit Arm processor has.

use std::arch::aarch64::*;

use bytemuck::cast;

use super::{
    TABLE, Unit,
    product::{Instructions, add_product},
};

pub const UNIT: Unit = Unit { name: "NEON", add_product: add_product::<Neon, 8, 4> };

struct Neon;

/// Four lanes' first values, and then their second, which is how NEON's widening products read them.
const UNZIP: [u8; 16] = [0, 4, 8, 12, 2, 6, 10, 14, 1, 5, 9, 13, 3, 7, 11, 15];

// SAFETY, throughout: the target has NEON.
impl Instructions for Neon {
    type Vector = int32x4_t;

    #[inline(always)]
    unsafe fn look_up(codes: int32x4_t) -> [int32x4_t; 4] {
        unsafe {
            let codes = vqtbl1q_u8(cast(codes), cast(UNZIP));
            let even = vqtbl1q_s8(cast(TABLE), vandq_u8(codes, vdupq_n_u8(15)));
            let odd = vqtbl1q_s8(cast(TABLE), vshrq_n_u8::<4>(codes));
            cast([
                vmovl_s8(vget_low_s8(even)),
                vmovl_high_s8(even),
                vmovl_s8(vget_low_s8(odd)),
                vmovl_high_s8(odd),
            ])
        }
    }

    #[inline(always)]
    unsafe fn splat(word: u32) -> int32x4_t {
        unsafe { vdupq_n_s32(word as i32) }
    }

    #[inline(always)]
    unsafe fn add_dots(sums: int32x4_t, weights: int32x4_t, inputs: int32x4_t) -> int32x4_t {
        let (weights, inputs): (int16x8_t, int16x8_t) = (cast(weights), cast(inputs));
        unsafe {
            vmlal_high_laneq_s16::<1>(
                vmlal_laneq_s16::<0>(sums, vget_low_s16(weights), inputs),
                weights,
                inputs,
            )
        }
    }

    #[inline(always)]
    unsafe fn add_scaled(totals: int32x4_t, sums: int32x4_t, scales: int32x4_t, scale: f32) -> int32x4_t {
        unsafe { cast(vfmaq_f32(cast(totals), vcvtq_f32_s32(sums), vmulq_n_f32(cast(scales), scale))) }
    }
}
