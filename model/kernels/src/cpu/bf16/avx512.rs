//! AVX-512 BF16: each instruction adds 16 dot products of two pairs.

use super::{Block, LANES, Lane, PanelAt, Rounded, SQUARE, Words, add_sums};

const HALF: usize = LANES / 2;
const TILE_ROWS: usize = 8;

trait Instructions {
    /// `sums` plus each of `weights` times `input`, as VDPBF16PS does.
    unsafe fn add_dots(sums: [f32; HALF], weights: [u32; HALF], input: u32) -> [f32; HALF];
}

#[inline(always)]
unsafe fn add_product<I: Instructions>(block: &mut Block<'_>, left: &Rounded, panel_at: PanelAt<'_>) {
    let rows = block.rows();
    let tiled = rows.end - rows.len() % TILE_ROWS;
    for column in block.columns().step_by(LANES) {
        let panel = panel_at(column);
        // SAFETY: the caller has the instructions.
        unsafe {
            for row in (rows.start..tiled).step_by(TILE_ROWS) {
                add_sums(block, [row, column], &tile::<I, TILE_ROWS>(left, row, panel));
            }
            for row in tiled..rows.end {
                add_sums(block, [row, column], &tile::<I, 1>(left, row, panel));
            }
        }
    }
}

#[inline(always)]
unsafe fn tile<I: Instructions, const ROWS: usize>(
    left: &Rounded,
    first: usize,
    panel: &[Words],
) -> [Lane; ROWS] {
    let mut sums = [[0.0; LANES]; ROWS];
    for (square, words) in left.band(first).iter().zip(panel.as_chunks::<SQUARE>().0) {
        let inputs = &square.0[first % SQUARE..][..ROWS];
        for (pair, words) in words.iter().enumerate() {
            let weights: [[u32; HALF]; 2] = bytemuck::cast(words.0);
            for row in 0..ROWS {
                let [early, late]: [[f32; HALF]; 2] = bytemuck::cast(sums[row]);
                let input = inputs[row][pair];
                // SAFETY: the caller has the instructions.
                let halves =
                    unsafe { [I::add_dots(early, weights[0], input), I::add_dots(late, weights[1], input)] };
                sums[row] = bytemuck::cast(halves);
            }
        }
    }
    sums
}

#[cfg(target_arch = "x86_64")]
pub mod native {
    use std::{arch::x86_64::*, mem::transmute};

    use super::{super::Unit, Block, HALF, Instructions, PanelAt, Rounded, add_product};

    pub fn unit() -> Option<Unit> {
        let is_there = is_x86_feature_detected!("avx512bf16") && is_x86_feature_detected!("avx512bw");
        is_there.then_some(Unit { name: "AVX-512 BF16", add_product: with_avx512_bf16 })
    }

    #[target_feature(enable = "avx512f,avx512bw,avx512bf16")]
    unsafe fn with_avx512_bf16(block: &mut Block<'_>, left: &Rounded, panel_at: PanelAt<'_>) {
        // SAFETY: this function has the instructions.
        unsafe { add_product::<Native>(block, left, panel_at) }
    }

    struct Native;

    impl Instructions for Native {
        #[inline(always)]
        unsafe fn add_dots(sums: [f32; HALF], weights: [u32; HALF], input: u32) -> [f32; HALF] {
            // SAFETY: the caller has the instructions, and any 64 bytes are a vector.
            unsafe {
                let weights = transmute::<[u32; HALF], __m512bh>(weights);
                let inputs = transmute::<__m512i, __m512bh>(_mm512_set1_epi32(input as i32));
                bytemuck::cast(_mm512_dpbf16_ps(bytemuck::cast(sums), weights, inputs))
            }
        }
    }
}

#[cfg(test)]
pub mod portable {
    use super::{
        super::{Unit, portable::add_dot},
        HALF, Instructions, add_product,
    };

    pub const UNIT: Unit = Unit { name: "portable AVX-512 BF16", add_product: add_product::<Portable> };

    struct Portable;

    impl Instructions for Portable {
        unsafe fn add_dots(sums: [f32; HALF], weights: [u32; HALF], input: u32) -> [f32; HALF] {
            std::array::from_fn(|lane| add_dot(sums[lane], input, weights[lane]))
        }
    }
}
