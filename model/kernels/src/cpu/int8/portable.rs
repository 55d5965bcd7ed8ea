//! The instructions in plain Rust, to test every processor's tiles on any of them.

use std::array::from_fn;

use bytemuck::cast;

use super::{
    PAIRS, TABLE, Unit,
    product::{Instructions, add_product},
};

pub const UNITS: [Unit; 4] = [
    Unit { name: "portable AVX-512 VNNI", add_product: add_product::<Portable<16>, 8, 2> },
    Unit { name: "portable AVX2", add_product: add_product::<Portable<8>, 6, 4> },
    Unit { name: "portable NEON", add_product: add_product::<Portable<4>, 8, 4> },
    Unit { name: "portable simd128", add_product: add_product::<Portable<4>, 4, 2> },
];

/// It adds nothing, as an instruction that a virtual machine gets wrong might.
pub const BROKEN: Unit = Unit { name: "broken", add_product: |_, _, _| {} };

struct Portable<const N: usize>;

impl<const N: usize> Instructions for Portable<N>
where
    [u32; N]: bytemuck::Pod,
{
    type Vector = [u32; N];

    unsafe fn look_up(codes: [u32; N]) -> [[u32; N]; 4] {
        let entry = |word: u32, at: usize| i16::from(TABLE[(word >> (4 * at) & 15) as usize]);
        PAIRS.map(|pair| codes.map(|word| cast(pair.map(|at| entry(word, at)))))
    }

    unsafe fn splat(word: u32) -> [u32; N] {
        [word; N]
    }

    unsafe fn add_dots(sums: [u32; N], weights: [u32; N], inputs: [u32; N]) -> [u32; N] {
        from_fn(|lane| {
            let [weights, inputs] =
                [weights[lane], inputs[lane]].map(|pair| cast::<_, [i16; 2]>(pair).map(i32::from));
            (sums[lane] as i32 + weights[0] * inputs[0] + weights[1] * inputs[1]) as u32
        })
    }

    unsafe fn add_scaled(totals: [u32; N], sums: [u32; N], scales: [u32; N], scale: f32) -> [u32; N] {
        from_fn(|lane| {
            let scale = f32::from_bits(scales[lane]) * scale;
            (sums[lane] as i32 as f32).mul_add(scale, f32::from_bits(totals[lane])).to_bits()
        })
    }
}
