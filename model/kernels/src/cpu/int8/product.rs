//! The integer product, written once for every instruction set.

use bytemuck::{Pod, Zeroable};

use super::{Inputs, PAIRS, Quantised};
use crate::{
    cpu::{
        gemm::{LANES, prefetch},
        output::Block,
        packed::{Packed, Words},
    },
    nf4::BLOCK_WORDS,
};

/// Words of codes in a block.
const CODE_WORDS: usize = BLOCK_WORDS - 1;
/// Vectors of outputs in a tile of several tokens.
const STRIP: usize = 2;
/// Blocks that are looked up ahead of the tokens, and then stay in the first-level cache.
const DEPTH_BLOCKS: usize = 9;
/// How far ahead of one token's product the weights are fetched, in words.
const FETCH_AHEAD: usize = 2 * BLOCK_WORDS;

/// Vectors of 32-bit lanes, one lane for each output. Each function needs the set's instructions.
pub trait Instructions {
    type Vector: Pod;
    const LANES: usize = size_of::<Self::Vector>() / 4;

    /// The table's entries for each lane's codes, as two i16 for each of [`PAIRS`].
    unsafe fn look_up(codes: Self::Vector) -> [Self::Vector; PAIRS.len()];

    unsafe fn splat(word: u32) -> Self::Vector;

    /// In each lane, the i32 `sums` plus the dot product of two pairs of i16.
    unsafe fn add_dots(sums: Self::Vector, weights: Self::Vector, inputs: Self::Vector) -> Self::Vector;

    /// totals + sums · (scales · scale), in f32. `sums` are i32.
    unsafe fn add_scaled(
        totals: Self::Vector,
        sums: Self::Vector,
        scales: Self::Vector,
        scale: f32,
    ) -> Self::Vector;
}

/// One block of `V` vectors of outputs.
trait Weights<I: Instructions, const V: usize> {
    fn scales(&self) -> [I::Vector; V];
    unsafe fn pairs(&self, word: usize, vector: usize) -> [I::Vector; PAIRS.len()];
}

/// As the matrix stores it, from one of its lanes.
struct Codes<'a>(&'a [Words; BLOCK_WORDS], usize);

impl Codes<'_> {
    #[inline(always)]
    fn vectors<I: Instructions, const V: usize>(&self, word: usize) -> [I::Vector; V] {
        let words = &self.0[word].0[self.1..][..V * I::LANES];
        // SAFETY: the slice has that many bytes, and any bytes are a vector.
        unsafe { words.as_ptr().cast::<[I::Vector; V]>().read_unaligned() }
    }
}

impl<I: Instructions, const V: usize> Weights<I, V> for Codes<'_> {
    #[inline(always)]
    fn scales(&self) -> [I::Vector; V] {
        self.vectors::<I, V>(0)
    }

    #[inline(always)]
    unsafe fn pairs(&self, word: usize, vector: usize) -> [I::Vector; PAIRS.len()] {
        if vector == 0 {
            let ahead = self.0.as_ptr().wrapping_add(word + FETCH_AHEAD).cast::<[u32; LANES / 2]>();
            prefetch(ahead);
            prefetch(ahead.wrapping_add(1));
        }
        // SAFETY: the caller has the instructions.
        unsafe { I::look_up(self.vectors::<I, V>(1 + word)[vector]) }
    }
}

struct LookedUp<I: Instructions> {
    scales: [I::Vector; STRIP],
    pairs: [[[I::Vector; PAIRS.len()]; STRIP]; CODE_WORDS],
}

impl<I: Instructions> Weights<I, STRIP> for LookedUp<I> {
    #[inline(always)]
    fn scales(&self) -> [I::Vector; STRIP] {
        self.scales
    }

    #[inline(always)]
    unsafe fn pairs(&self, word: usize, vector: usize) -> [I::Vector; PAIRS.len()] {
        self.pairs[word][vector]
    }
}

/// Adds to `block` its part of x · Wᵀ, in tiles of `ROWS` tokens, or for one token of `WIDE` vectors.
///
/// # Safety
/// The processor must have the instructions.
#[inline(always)]
pub unsafe fn add_product<I: Instructions, const ROWS: usize, const WIDE: usize>(
    block: &mut Block<'_>,
    x: &Quantised,
    matrix: &Packed,
) {
    // SAFETY: the caller's promise.
    unsafe {
        match block.rows().len() {
            1 => for_one_token::<I, WIDE>(block, x, matrix),
            _ => for_many_tokens::<I, ROWS>(block, x, matrix),
        }
    }
}

/// No weight is used twice, so each goes straight from memory into the sums.
#[inline(always)]
unsafe fn for_one_token<I: Instructions, const WIDE: usize>(
    block: &mut Block<'_>,
    x: &Quantised,
    matrix: &Packed,
) {
    let row = block.rows().start;
    for column in block.columns().step_by(WIDE * I::LANES) {
        let mut totals = read::<I, 1, WIDE>(block, row, column);
        for (words, inputs) in matrix.panel(column).as_chunks().0.iter().zip(x.row(row)) {
            // SAFETY: the caller has the instructions.
            unsafe { add_block::<I, 1, WIDE>(&mut totals, [inputs], &Codes(words, column % LANES)) }
        }
        write::<I, 1, WIDE>(block, row, column, &totals);
    }
}

#[inline(always)]
unsafe fn for_many_tokens<I: Instructions, const ROWS: usize>(
    block: &mut Block<'_>,
    x: &Quantised,
    matrix: &Packed,
) {
    let (rows, mut strip) = (block.rows(), Vec::with_capacity(DEPTH_BLOCKS));
    let tiled = rows.end - rows.len() % ROWS;
    let depth = x.row_blocks.div_ceil(x.row_blocks.div_ceil(DEPTH_BLOCKS));
    for first in (0..x.row_blocks).step_by(depth) {
        for column in block.columns().step_by(STRIP * I::LANES) {
            strip.clear();
            // SAFETY: the caller has the instructions.
            unsafe {
                for words in matrix.panel(column).as_chunks().0[first..].iter().take(depth) {
                    let codes = Codes(words, column % LANES);
                    let mut pairs = <[[[I::Vector; PAIRS.len()]; STRIP]; CODE_WORDS]>::zeroed();
                    for (word, vectors) in pairs.iter_mut().enumerate() {
                        for (vector, pairs) in vectors.iter_mut().enumerate() {
                            *pairs = Weights::<I, STRIP>::pairs(&codes, word, vector);
                        }
                    }
                    strip.push(LookedUp::<I> { scales: Weights::<I, STRIP>::scales(&codes), pairs });
                }
                for row in (rows.start..tiled).step_by(ROWS) {
                    add_tile::<I, ROWS>(block, [row, column], x, first, &strip);
                }
                for row in tiled..rows.end {
                    add_tile::<I, 1>(block, [row, column], x, first, &strip);
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn add_tile<I: Instructions, const ROWS: usize>(
    block: &mut Block<'_>,
    [row, column]: [usize; 2],
    x: &Quantised,
    first_block: usize,
    strip: &[LookedUp<I>],
) {
    let mut totals = read::<I, ROWS, STRIP>(block, row, column);
    let blocks = &x.blocks[row * x.row_blocks..][..ROWS * x.row_blocks];
    for (at, weights) in strip.iter().enumerate() {
        let mut inputs = [&blocks[0]; ROWS];
        for (row, inputs) in inputs.iter_mut().enumerate() {
            *inputs = &blocks[row * x.row_blocks + first_block + at];
        }
        // SAFETY: the caller has the instructions.
        unsafe { add_block::<I, ROWS, STRIP>(&mut totals, inputs, weights) }
    }
    write::<I, ROWS, STRIP>(block, row, column, &totals);
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "the indices name registers")]
unsafe fn add_block<I: Instructions, const ROWS: usize, const V: usize>(
    totals: &mut [[I::Vector; V]; ROWS],
    inputs: [&Inputs; ROWS],
    weights: &impl Weights<I, V>,
) {
    let mut sums = [[I::Vector::zeroed(); V]; ROWS];
    // SAFETY: the caller has the instructions.
    unsafe {
        for word in 0..CODE_WORDS {
            let mut pairs = [[I::Vector::zeroed(); PAIRS.len()]; V];
            for vector in 0..V {
                pairs[vector] = weights.pairs(word, vector);
            }
            for pair in 0..PAIRS.len() {
                for row in 0..ROWS {
                    let input = I::splat(inputs[row].pairs[word * PAIRS.len() + pair]);
                    for vector in 0..V {
                        sums[row][vector] = I::add_dots(sums[row][vector], pairs[vector][pair], input);
                    }
                }
            }
        }
        let scales = weights.scales();
        for row in 0..ROWS {
            for vector in 0..V {
                totals[row][vector] =
                    I::add_scaled(totals[row][vector], sums[row][vector], scales[vector], inputs[row].scale);
            }
        }
    }
}

/// A tile of the output, with zeros past the block's edge.
#[inline(always)]
fn read<I: Instructions, const ROWS: usize, const V: usize>(
    block: &mut Block<'_>,
    row: usize,
    column: usize,
) -> [[I::Vector; V]; ROWS] {
    let mut tile = [[I::Vector::zeroed(); V]; ROWS];
    for (offset, vectors) in tile.iter_mut().enumerate() {
        copy(bytemuck::cast_slice_mut(vectors), block.span(row + offset, column, V * I::LANES), V * I::LANES);
    }
    tile
}

#[inline(always)]
fn write<I: Instructions, const ROWS: usize, const V: usize>(
    block: &mut Block<'_>,
    row: usize,
    column: usize,
    tile: &[[I::Vector; V]; ROWS],
) {
    for (offset, vectors) in tile.iter().enumerate() {
        copy(block.span(row + offset, column, V * I::LANES), bytemuck::cast_slice(vectors), V * I::LANES);
    }
}

/// As many values as both have. The `usual` number is a constant, and needs no call.
#[inline(always)]
fn copy(to: &mut [f32], from: &[f32], usual: usize) {
    if to.len() == usual && from.len() == usual {
        to[..usual].copy_from_slice(&from[..usual]);
    } else {
        to.iter_mut().zip(from).for_each(|(to, from)| *to = *from);
    }
}
