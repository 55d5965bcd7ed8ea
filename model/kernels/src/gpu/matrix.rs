//! A frozen matrix on a GPU. It stays in its own precision, and is dequantised for one product at a time.

use std::ops::Range;

use burn::tensor::DType;
use burn_cubecl::{
    CubeRuntime,
    cubecl::{self, prelude::*},
    tensor::CubeTensor,
};

use super::{
    launch::{UNITS, array, cube, cubes, empty, units, upload},
    rowwise::across_cube,
};
use crate::{
    Precision, Weights,
    nf4::{BLOCK, BLOCK_WORDS, CODE_BOOK, CODES_PER_WORD},
};

/// Up to this many tokens, reading the weights once for each costs less than dequantising them.
pub const FEW_TOKENS: usize = 4;

#[derive(Clone)]
pub struct Matrix<R: CubeRuntime> {
    /// NF4's code book, and then each row.
    words: CubeTensor<R>,
    /// Where this matrix's first row is in `words`.
    start: usize,
    row_words: usize,
    shape: [usize; 2],
    precision: Precision,
}

/// The weight for `input` in the row that begins at the word `row`.
#[cube]
fn weight(words: &Array<u32>, row: usize, input: usize, #[comptime] precision: Precision) -> f32 {
    if comptime![precision == Precision::Nf4] {
        let block = row + input / BLOCK * BLOCK_WORDS;
        let shift = (input % CODES_PER_WORD * 4) as u32;
        let code = (words[block + 1 + input % BLOCK / CODES_PER_WORD] >> shift) & 15;
        f32::reinterpret(words[code as usize]) * f32::reinterpret(words[block])
    } else if comptime![precision == Precision::BF16] {
        f32::reinterpret((words[row + input / 2] >> (input % 2 * 16) as u32) << 16)
    } else {
        f32::reinterpret(words[row + input])
    }
}

#[cube(launch)]
fn dequantise_kernel<E: Float>(
    words: &Array<u32>,
    out: &mut Array<E>,
    start: usize,
    row_words: usize,
    inputs: usize,
    #[comptime] precision: Precision,
    #[define(E)] _element: StorageType,
) {
    let at = ABSOLUTE_POS;
    if at < out.len() {
        out[at] = E::cast_from(weight(words, start + at / inputs * row_words, at % inputs, precision));
    }
}

#[cube(launch)]
fn rows_kernel(
    words: &Array<u32>,
    starts: &Array<u32>,
    out: &mut Array<f32>,
    inputs: usize,
    #[comptime] precision: Precision,
) {
    let at = ABSOLUTE_POS;
    if at < out.len() {
        out[at] = weight(words, starts[at / inputs] as usize, at % inputs, precision);
    }
}

/// One cube for each value of the product.
#[cube(launch)]
fn project_kernel(
    words: &Array<u32>,
    x: &Array<f32>,
    out: &mut Array<f32>,
    start: usize,
    row_words: usize,
    tokens: usize,
    #[comptime] precision: Precision,
) {
    let at = usize::min(CUBE_POS, out.len() - 1);
    let (inputs, outputs) = (x.len() / tokens, out.len() / tokens);
    let mut sum = 0.0f32;
    for input in range_stepped(UNIT_POS as usize, inputs, UNITS) {
        sum += x[at / outputs * inputs + input]
            * weight(words, start + at % outputs * row_words, input, precision);
    }
    let total = across_cube(sum, false);
    if UNIT_POS == 0 {
        out[at] = total;
    }
}

impl<R: CubeRuntime> Matrix<R> {
    pub fn upload(weights: Weights, device: &R::Device) -> Self {
        let weights = weights.for_kernels();
        let (shape, precision, row_words) = (weights.shape, weights.precision, weights.row_words());
        let mut words = CODE_BOOK.map(f32::to_bits).to_vec();
        words.reserve_exact(shape[0] * row_words);
        (0..shape[0]).for_each(|row| words.extend(weights.words(row)));
        drop(weights);
        // The general pools would reserve pages far larger than the matrix.
        let words = R::client(device).memory_persistent_allocation(words, |words| upload(&words, device));
        Self {
            words: words.expect("it has no way to fail"),
            start: CODE_BOOK.len(),
            row_words,
            shape,
            precision,
        }
    }

    pub fn part(&self, outputs: Range<usize>) -> Self {
        Self { start: self.row_start(outputs.start), shape: [outputs.len(), self.shape[1]], ..self.clone() }
    }

    fn row_start(&self, row: usize) -> usize {
        self.start + row * self.row_words
    }

    /// `[outputs, inputs]`
    pub fn dequantised(&self, dtype: DType) -> CubeTensor<R> {
        let Self { words, start, row_words, shape, precision } = self;
        let out = empty(words, *shape, dtype);
        dequantise_kernel::launch(
            &words.client,
            units(&out),
            cube(),
            array(words),
            array(&out),
            *start,
            *row_words,
            shape[1],
            *precision,
            dtype.into(),
        );
        out
    }

    pub fn rows(&self, ids: &[u32]) -> CubeTensor<R> {
        let (words, inputs) = (&self.words, self.shape[1]);
        let starts: Vec<u32> = ids.iter().map(|&id| self.row_start(id as usize) as u32).collect();
        let (starts, out) =
            (upload::<R>(&starts, &words.device), empty(words, [ids.len(), inputs], DType::F32));
        rows_kernel::launch(
            &words.client,
            units(&out),
            cube(),
            array(words),
            array(&starts),
            array(&out),
            inputs,
            self.precision,
        );
        out
    }

    /// x · Wᵀ, straight from the stored weights.
    pub fn project_few(&self, x: CubeTensor<R>) -> CubeTensor<R> {
        let Self { words, start, row_words, shape, precision } = self;
        let tokens = x.meta.shape()[0];
        let (out, count) = (empty(words, [tokens, shape[0]], DType::F32), cubes(words, tokens * shape[0]));
        project_kernel::launch(
            &words.client,
            count,
            cube(),
            array(words),
            array(&x),
            array(&out),
            *start,
            *row_words,
            tokens,
            *precision,
        );
        out
    }
}
