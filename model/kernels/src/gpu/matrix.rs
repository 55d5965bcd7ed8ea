//! A frozen matrix on a GPU. It stays in its own precision, and is dequantised for one product at a time.

use std::ops::Range;

use burn::tensor::DType;
use burn_cubecl::{
    CubeRuntime,
    cubecl::{self, prelude::*},
    tensor::CubeTensor,
};

use super::{
    Gpu,
    launch::{QUAD, Quad, UNITS, array, cube, cubes, empty, units, upload},
    pointwise::copy,
    rowwise::across_cube,
};
use crate::{
    Precision, Weights,
    nf4::{BLOCK, BLOCK_WORDS, CODE_BOOK, CODES_PER_WORD},
};

/// Up to this many tokens, reading the weights once for each costs less than dequantising them.
pub const FEW_TOKENS: usize = 4;

/// CubeCL copies an upload twice on the host, so a matrix goes in parts.
const UPLOAD_WORDS: usize = 2 << 20;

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

/// The weights from the input `first`, a multiple of four, in the row that begins at the word `row`. Past the last input
/// they are finite.
#[cube]
fn weights(
    words: &Array<u32>,
    row: usize,
    first: usize,
    inputs: usize,
    #[comptime] precision: Precision,
) -> Quad<f32> {
    let mut values = Quad::<f32>::zeroed();
    if comptime![precision == Precision::Nf4] {
        let block = row + first / BLOCK * BLOCK_WORDS;
        let codes = words[block + 1 + first % BLOCK / CODES_PER_WORD] >> (first % CODES_PER_WORD * 4) as u32;
        let scale = f32::reinterpret(words[block]);
        #[unroll]
        for lane in 0..QUAD {
            let code = (codes >> (4 * lane) as u32) & 15;
            values[lane] = f32::reinterpret(words[code as usize]) * scale;
        }
    } else {
        #[unroll]
        for lane in 0..QUAD {
            let input = first + lane;
            if input < inputs {
                values[lane] = if comptime![precision == Precision::BF16] {
                    f32::reinterpret((words[row + input / 2] >> (input % 2 * 16) as u32) << 16)
                } else {
                    f32::reinterpret(words[row + input])
                };
            }
        }
    }
    values
}

/// One cube for each row, padding included.
#[cube(launch)]
fn dequantise_kernel<E: Float>(
    words: &Array<u32>,
    out: &mut Array<Quad<E>>,
    start: usize,
    row_words: usize,
    outputs: usize,
    inputs: usize,
    row_quads: usize,
    #[comptime] precision: Precision,
    #[define(E)] _element: StorageType,
) {
    let row = CUBE_POS;
    if row * row_quads < out.len() {
        for at in range_stepped(UNIT_POS as usize, row_quads, UNITS) {
            let mut values = Quad::<f32>::zeroed();
            if row < outputs && at * QUAD < inputs {
                values = weights(words, start + row * row_words, at * QUAD, inputs, precision);
            }
            out[row * row_quads + at] = Vector::cast_from(values);
        }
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
        let input = at % inputs;
        let values = weights(words, starts[at / inputs] as usize, input - input % QUAD, inputs, precision);
        #[unroll]
        for lane in 0..QUAD {
            if lane == input % QUAD {
                out[at] = values[lane];
            }
        }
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
    for first in range_stepped(UNIT_POS as usize * QUAD, inputs, UNITS * QUAD) {
        let values = weights(words, start + at % outputs * row_words, first, inputs, precision);
        #[unroll]
        for lane in 0..QUAD {
            if first + lane < inputs {
                sum += x[at / outputs * inputs + first + lane] * values[lane];
            }
        }
    }
    let total = across_cube(sum, false);
    if UNIT_POS == 0 {
        out[at] = total;
    }
}

impl<R: Gpu> Matrix<R> {
    pub fn upload(weights: Weights, device: &R::Device) -> Self {
        let weights = weights.for_kernels();
        let (shape, precision, row_words) = (weights.shape, weights.precision, weights.row_words());
        let (book, start) = (upload::<R>(&CODE_BOOK.map(f32::to_bits), device), CODE_BOOK.len());
        let allocate = |book| empty(&book, [start + shape[0] * row_words], DType::U32);
        // The general pools would reserve pages far larger than the matrix.
        let words =
            book.client.memory_persistent_allocation(book.clone(), allocate).expect("it has no way to fail");
        copy(&book, 0..start, &words, 0);
        let rows_at_once = UPLOAD_WORDS.div_ceil(row_words);
        for first in (0..shape[0]).step_by(rows_at_once) {
            let rows = first..shape[0].min(first + rows_at_once);
            let part: Vec<u32> = rows.flat_map(|row| weights.words(row)).collect();
            copy(&upload(&part, device), 0..part.len(), &words, start + first * row_words);
            // CubeCL keeps the host's copy until then. A failure shows again at the first read.
            words.client.flush().ok();
        }
        Self { words, start, row_words, shape, precision }
    }

    pub fn part(&self, outputs: Range<usize>) -> Self {
        Self { start: self.row_start(outputs.start), shape: [outputs.len(), self.shape[1]], ..self.clone() }
    }

    fn row_start(&self, row: usize) -> usize {
        self.start + row * self.row_words
    }

    /// `[outputs, inputs]`
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// As a product's operand.
    pub fn dequantised(&self) -> CubeTensor<R> {
        let Self { words, start, row_words, shape, precision } = self;
        let [rows, width] = shape.map(R::aligned);
        let out = empty(words, [rows, width], R::OPERAND);
        dequantise_kernel::launch(
            &words.client,
            cubes(&out, rows),
            cube(),
            array(words),
            array(&out),
            *start,
            *row_words,
            shape[0],
            shape[1],
            width / QUAD,
            *precision,
            R::OPERAND.into(),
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
