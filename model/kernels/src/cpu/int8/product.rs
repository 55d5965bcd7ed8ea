//! The integer product, written once for every instruction set.

use bytemuck::{Pod, Zeroable};

use super::{BAND, Inputs, PAIRS, Quantised};
use crate::{
    cpu::{
        gemm::{LANES, prefetch},
        output::Block,
        packed::{Packed, Words},
    },
    nf4::{BLOCK, BLOCK_WORDS},
};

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

/// `V` vectors of a stored word, from one of its lanes.
#[inline(always)]
fn vectors<I: Instructions, const V: usize>(words: &Words, lane: usize) -> [I::Vector; V] {
    let words = &words.0[lane..][..V * I::LANES];
    // SAFETY: the slice has that many bytes, and any bytes are a vector.
    unsafe { words.as_ptr().cast::<[I::Vector; V]>().read_unaligned() }
}

/// Starts loading the words that come [`FETCH_AHEAD`] after these.
#[inline(always)]
fn fetch_ahead(words: &Words) {
    let ahead = std::ptr::from_ref(words).wrapping_add(FETCH_AHEAD).cast::<[u32; LANES / 2]>();
    prefetch(ahead);
    prefetch(ahead.wrapping_add(1));
}

/// One block of a strip's weights, looked up.
struct Weights<I: Instructions> {
    scales: [I::Vector; STRIP],
    pairs: [[I::Vector; STRIP]; BLOCK / 2],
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
        let lane = column % LANES;
        for (at, [scales, codes @ ..]) in matrix.panel(column).as_chunks::<BLOCK_WORDS>().0.iter().enumerate()
        {
            let [inputs] = x.block_of_rows(at, row);
            let mut sums = [I::Vector::zeroed(); WIDE];
            // SAFETY: the caller has the instructions.
            unsafe {
                for (codes, pairs) in codes.iter().zip(inputs.pairs.as_chunks::<{ PAIRS.len() }>().0) {
                    fetch_ahead(codes);
                    for (sum, codes) in sums.iter_mut().zip(vectors::<I, WIDE>(codes, lane)) {
                        for (weights, &pair) in I::look_up(codes).into_iter().zip(pairs) {
                            *sum = I::add_dots(*sum, weights, I::splat(pair));
                        }
                    }
                }
                add_block::<I, WIDE>(&mut totals[0], sums, vectors::<I, WIDE>(scales, lane), inputs);
            }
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
    let rows = block.rows();
    const { assert!(BAND.is_multiple_of(ROWS)) };
    let tiled = rows.end - rows.len() % ROWS;
    let depth = x.row_blocks.div_ceil(x.row_blocks.div_ceil(DEPTH_BLOCKS));
    let blank = |_| Weights::<I> { scales: Zeroable::zeroed(), pairs: Zeroable::zeroed() };
    let mut buffer: Vec<_> = (0..depth).map(blank).collect();
    for first in (0..x.row_blocks).step_by(depth) {
        let strip = &mut buffer[..depth.min(x.row_blocks - first)];
        for column in block.columns().step_by(STRIP * I::LANES) {
            // SAFETY: the caller has the instructions.
            unsafe {
                for (weights, words) in strip.iter_mut().zip(&matrix.panel(column).as_chunks().0[first..]) {
                    look_up_block(words, column % LANES, weights);
                }
                for row in (rows.start..tiled).step_by(ROWS) {
                    add_tile::<I, ROWS>(block, [row, column], x, first, strip);
                }
                for row in tiled..rows.end {
                    add_tile::<I, 1>(block, [row, column], x, first, strip);
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn look_up_block<I: Instructions>(
    [scales, codes @ ..]: &[Words; BLOCK_WORDS],
    lane: usize,
    weights: &mut Weights<I>,
) {
    weights.scales = vectors::<I, STRIP>(scales, lane);
    for (codes, pairs) in codes.iter().zip(weights.pairs.as_chunks_mut::<{ PAIRS.len() }>().0) {
        fetch_ahead(codes);
        for (vector, codes) in vectors::<I, STRIP>(codes, lane).into_iter().enumerate() {
            // SAFETY: the caller has the instructions.
            for (pair, entries) in pairs.iter_mut().zip(unsafe { I::look_up(codes) }) {
                pair[vector] = entries;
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
    strip: &[Weights<I>],
) {
    let (mut totals, corner) = (read::<I, ROWS, STRIP>(block, row, column), block.corner(row, column));
    (ROWS..2 * ROWS).for_each(|below| prefetch(corner.start.wrapping_add(below * corner.width)));
    for (at, weights) in (first_block..).zip(strip) {
        let inputs: &[Inputs; ROWS] = x.block_of_rows(at, row);
        let next = match at + 1 < first_block + strip.len() {
            true => x.start(at + 1, row),
            false => x.start(first_block, row + ROWS),
        };
        for line in (0..size_of_val(inputs)).step_by(64) {
            prefetch(x.blocks.as_ptr().wrapping_add(next).wrapping_byte_add(line));
        }
        let mut sums = [[I::Vector::zeroed(); STRIP]; ROWS];
        // SAFETY: the caller has the instructions.
        unsafe {
            for (pair, weights) in weights.pairs.iter().enumerate() {
                for (sums, inputs) in sums.iter_mut().zip(inputs) {
                    let input = I::splat(inputs.pairs[pair]);
                    for (sum, &weights) in sums.iter_mut().zip(weights) {
                        *sum = I::add_dots(*sum, weights, input);
                    }
                }
            }
            for ((totals, sums), inputs) in totals.iter_mut().zip(sums).zip(inputs) {
                add_block::<I, STRIP>(totals, sums, weights.scales, inputs);
            }
        }
    }
    write::<I, ROWS, STRIP>(block, row, column, &totals);
}

#[inline(always)]
unsafe fn add_block<I: Instructions, const V: usize>(
    totals: &mut [I::Vector; V],
    sums: [I::Vector; V],
    scales: [I::Vector; V],
    inputs: &Inputs,
) {
    for ((total, sum), scales) in totals.iter_mut().zip(sums).zip(scales) {
        // SAFETY: the caller has the instructions.
        *total = unsafe { I::add_scaled(*total, sum, scales, inputs.scale) };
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
