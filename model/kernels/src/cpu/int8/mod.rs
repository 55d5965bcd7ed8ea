//! Products of NF4 weights as integers: the code book is an int8 table, and activations are quantised by block.
//!
//! Activations take 16 bits. AVX2 and wasm multiply those as fast as 8-bit ones, whose sums would saturate.
//! A block's sum is exact, and blocks are added in order, so a token's result does not depend on its batch.
#![allow(unsafe_code)]

#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(test)]
pub(super) mod portable;
mod product;
#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
mod wasm;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::OnceLock;

use super::{output::Block, packed::Packed, simd::with_simd, trial};
use crate::{
    Operands, Precision,
    nf4::{BLOCK, CODE_BOOK, CODES_PER_WORD},
    threads,
};

/// What the code book's 1 becomes. Its entries round a fifth closer at this than at 127.
const TABLE_SCALE: f32 = 124.0;

const TABLE: [i8; 16] = {
    let (mut table, mut at) = ([0; 16], 0);
    while at < 16 {
        table[at] = (CODE_BOOK[at] * TABLE_SCALE).round() as i8;
        at += 1;
    }
    table
};

/// A word's codes, paired as masks and shifts take them out of it.
const PAIRS: [[usize; 2]; CODES_PER_WORD / 2] = [[0, 4], [2, 6], [1, 5], [3, 7]];

/// Rows that are stored together. A multiple of every tile's height.
const BAND: usize = 24;

/// [`BLOCK`] activations.
#[derive(Clone, Copy)]
struct Inputs {
    /// Two i16 each, in the order of [`PAIRS`].
    pairs: [u32; BLOCK / 2],
    /// It includes the table's.
    scale: f32,
}

/// `[bands of rows][blocks of a row][rows of a band]`, so that a tile reads its rows from one place.
pub struct Quantised {
    blocks: Vec<Inputs>,
    row_blocks: usize,
    band_rows: usize,
}

impl Quantised {
    pub fn new(values: &[f32], width: usize) -> Self {
        let (rows, row_blocks) = (values.len() / width, width.div_ceil(BLOCK));
        let band_rows = rows.min(BAND);
        let mut blocks =
            vec![Inputs { pairs: [0; BLOCK / 2], scale: 0.0 }; rows.next_multiple_of(band_rows) * row_blocks];
        threads::for_chunks(&mut blocks, band_rows * row_blocks, |band, blocks| {
            let values = &values[band * band_rows * width..];
            with_simd!(<> |_simd, values: &'a [f32], blocks: &'a mut [Inputs], width: usize, band_rows: usize| {
                for (row, values) in values.chunks(width).take(band_rows).enumerate() {
                    let (whole, rest) = values.as_chunks();
                    for (at, values) in whole.iter().enumerate() {
                        quantise(values, &mut blocks[at * band_rows + row]);
                    }
                    if !rest.is_empty() {
                        let mut padded = [0.0; BLOCK];
                        padded[..rest.len()].copy_from_slice(rest);
                        quantise(&padded, &mut blocks[whole.len() * band_rows + row]);
                    }
                }
            });
        });
        Self { blocks, row_blocks, band_rows }
    }

    /// The same block of `ROWS` rows, which are in one band.
    #[inline(always)]
    fn block_of_rows<const ROWS: usize>(&self, block: usize, first: usize) -> &[Inputs; ROWS] {
        self.blocks[self.start(block, first)..].first_chunk().expect("the rows are there")
    }

    #[inline(always)]
    fn start(&self, block: usize, row: usize) -> usize {
        (row / BAND * self.row_blocks + block) * self.band_rows + row % BAND
    }
}

#[inline(always)]
fn quantise(values: &[f32; BLOCK], block: &mut Inputs) {
    // Magnitudes order as their bits do, and a NaN wins, so it is not hidden.
    let mut magnitude = 0;
    for value in values {
        magnitude = value.abs().to_bits().max(magnitude);
    }
    let step = f32::from_bits(magnitude) / f32::from(i16::MAX);
    let (inverse, mut rounded) = (step.max(f32::MIN_POSITIVE).recip(), [0; BLOCK]);
    for (bits, value) in rounded.iter_mut().zip(values) {
        *bits = (value * inverse + super::simd::ROUNDER).to_bits();
    }
    for (pairs, bits) in
        block.pairs.as_chunks_mut::<4>().0.iter_mut().zip(rounded.as_chunks::<CODES_PER_WORD>().0)
    {
        for (pair, [first, second]) in pairs.iter_mut().zip(PAIRS) {
            *pair = bits[first] & 0xffff | bits[second] << 16;
        }
    }
    block.scale = step / TABLE_SCALE;
}

/// An instruction set that this processor has.
#[derive(Clone, Copy)]
pub struct Unit {
    pub name: &'static str,
    add_product: unsafe fn(&mut Block<'_>, &Quantised, &Packed),
}

impl Unit {
    /// Adds to `block` its part of x · Wᵀ, for NF4 weights.
    pub fn add_product(self, block: &mut Block<'_>, x: &Quantised, matrix: &Packed) {
        assert!(matrix.precision() == Precision::Nf4 && matrix.inputs().div_ceil(BLOCK) == x.row_blocks);
        // SAFETY: a unit is made only where its instructions are there.
        unsafe { (self.add_product)(block, x, matrix) }
    }

    pub(super) fn passes_trial(&self) -> bool {
        trial::passes(Precision::Nf4, Operands::Int8, |block, x, matrix| {
            self.add_product(block, &Quantised::new(x, matrix.inputs()), matrix);
        })
    }
}

/// The fastest first.
pub(super) fn available() -> Vec<Unit> {
    #[cfg(target_arch = "x86_64")]
    return x86::units();
    #[cfg(target_arch = "aarch64")]
    return vec![neon::UNIT];
    #[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
    return vec![wasm::UNIT];
    #[allow(unreachable_code, reason = "other processors reach it")]
    Vec::new()
}

pub fn unit() -> Option<Unit> {
    static CHOSEN: OnceLock<Option<Unit>> = OnceLock::new();
    #[cfg(test)]
    if let Some(processor) = super::tests::pretended() {
        return processor.int8;
    }
    trial::first_to_pass(&CHOSEN, available, Unit::passes_trial)
}
