//! A frozen matrix, laid out as the panels that the matrix product reads.

use std::{ops::Range, sync::Arc};

use pulp::Simd;

use super::{
    bf16::SQUARE,
    code_book::look_up,
    gemm::{DEPTH, LANES, Lane, Panels, prefetch},
    output::Block,
    simd::{add_scaled, with_simd},
    transpose::transpose,
};
use crate::{Precision, Weights, nf4, threads};

const HALF: usize = LANES / 2;

/// The same word of [`LANES`] consecutive rows.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Words(pub [u32; LANES]);

/// Rows of an `[outputs, inputs]` matrix W. As [`Panels`] it is Wᵀ.
///
/// It is stored as `[outputs / LANES][words of a row][LANES]`, in its own precision. That is all the
/// memory it takes and all that decoding waits for.
#[derive(Clone)]
pub struct Packed {
    shape: [usize; 2],
    precision: Precision,
    words: Arc<Vec<Words>>,
    /// Where this matrix's first row is in `words`.
    start: usize,
    row_words: usize,
}

/// What becomes of one input's weights for [`LANES`] outputs.
trait Sink {
    fn take<S: Simd>(&mut self, simd: S, input: usize, lane: Lane);
}

impl Sink for [Lane] {
    #[inline(always)]
    fn take<S: Simd>(&mut self, _: S, input: usize, lane: Lane) {
        self[input] = lane;
    }
}

struct Dot<'a> {
    inputs: &'a [f32],
    sums: Lane,
}

impl Sink for Dot<'_> {
    #[inline(always)]
    fn take<S: Simd>(&mut self, simd: S, input: usize, lane: Lane) {
        add_scaled(simd, &mut self.sums, self.inputs[input], &lane);
    }
}

impl Packed {
    pub(super) fn new(weights: Weights) -> Self {
        let weights = weights.for_kernels();
        Self::from_panels(weights.shape, weights.precision, |first, words| {
            for output in first..weights.shape[0].min(first + LANES) {
                for (words, word) in words.iter_mut().zip(weights.words(output)) {
                    words.0[output - first] = word;
                }
            }
        })
    }

    /// `write` gets the first of each [`LANES`] outputs, with their words, which start as zeros.
    pub(super) fn from_panels(
        shape: [usize; 2],
        precision: Precision,
        write: impl Fn(usize, &mut [Words]) + Sync,
    ) -> Self {
        // The bf16 product reads whole squares.
        let multiple = if precision == Precision::BF16 { SQUARE } else { 1 };
        let row_words = precision.bytes(shape[1]).div_ceil(4).next_multiple_of(multiple);
        let mut words = vec![Words::default(); shape[0].div_ceil(LANES) * row_words];
        threads::for_chunks(&mut words, row_words, |panel, words| write(panel * LANES, words));
        Self { shape, precision, words: Arc::new(words), start: 0, row_words }
    }

    pub(super) fn precision(&self) -> Precision {
        self.precision
    }

    /// All the words of the [`LANES`] outputs that include `output`.
    #[inline(always)]
    pub(super) fn panel(&self, output: usize) -> &[Words] {
        &self.words[self.at(0, output)..][..self.row_words]
    }

    pub(super) fn part(&self, outputs: Range<usize>) -> Self {
        assert!(outputs.start.is_multiple_of(LANES) && outputs.end <= self.shape[0]);
        Self { shape: [outputs.len(), self.shape[1]], start: self.at(0, outputs.start), ..self.clone() }
    }

    pub(super) fn inputs(&self) -> usize {
        self.shape[1]
    }

    pub(super) fn row(&self, output: usize) -> Vec<f32> {
        let bytes =
            self.panel(output).iter().flat_map(|words| words.0[output % LANES].to_le_bytes()).collect();
        Weights { shape: [1, self.inputs()], precision: self.precision, bytes }.row(0)
    }

    /// The index of the words that hold `input`, or its block.
    #[inline(always)]
    fn at(&self, input: usize, output: usize) -> usize {
        let within = match self.precision {
            Precision::Nf4 => input / nf4::BLOCK * nf4::BLOCK_WORDS,
            Precision::BF16 => input / 2,
            Precision::F16 | Precision::F32 => input,
        };
        self.start + output / LANES * self.row_words + within
    }

    /// Widens `count` inputs from `input`, which is a multiple of [`LANES`]. They count from 0 in `sink`.
    #[inline(always)]
    fn dequantise<S: Simd>(
        &self,
        simd: S,
        [input, output]: [usize; 2],
        count: usize,
        sink: &mut (impl Sink + ?Sized),
    ) {
        let words = &self.words[self.at(input, output)..];
        let mut lane = [0.0; LANES];
        match self.precision {
            Precision::F16 | Precision::F32 => {
                for (at, words) in words[..count].iter().enumerate() {
                    sink.take(simd, at, bytemuck::cast(words.0));
                }
            }
            // A bf16 is the upper half of an f32.
            Precision::BF16 => {
                for (pair, words) in words[..count.div_ceil(2)].iter().enumerate() {
                    for (value, word) in lane.iter_mut().zip(&words.0) {
                        *value = f32::from_bits(word << 16);
                    }
                    sink.take(simd, 2 * pair, lane);
                    if 2 * pair + 1 < count {
                        for (value, word) in lane.iter_mut().zip(&words.0) {
                            *value = f32::from_bits(word & 0xffff_0000);
                        }
                        sink.take(simd, 2 * pair + 1, lane);
                    }
                }
            }
            Precision::Nf4 => {
                for first in (0..count).step_by(nf4::CODES_PER_WORD) {
                    let place = input % nf4::BLOCK + first;
                    let block = place / nf4::BLOCK * nf4::BLOCK_WORDS;
                    let scales: &Lane = bytemuck::cast_ref(&words[block].0);
                    let codes = &words[block + 1 + place % nf4::BLOCK / nf4::CODES_PER_WORD];
                    for (at, mut lane) in (first..count).zip(look_up(simd, codes)) {
                        for (value, scale) in lane.iter_mut().zip(scales) {
                            *value *= scale;
                        }
                        sink.take(simd, at, lane);
                    }
                }
            }
        }
    }

    /// Adds x · Wᵀ to a block of one token. No panel would be used twice, so the weights go straight from
    /// memory into the sums, which are taken in the order of the general product.
    pub(super) fn add_one_product(&self, block: &mut Block<'_>, x: &[f32]) {
        let (matrix, first, sums) = (self, block.columns().start, block.row(block.rows().start));
        with_simd!(<> |simd, matrix: &'a Packed, x: &'a [f32], first: usize, sums: &'a mut [f32]| {
            for (output, sums) in (first..).step_by(LANES).zip(sums.chunks_mut(LANES)) {
                for (input, inputs) in (0..).step_by(DEPTH).zip(x.chunks(DEPTH)) {
                    let mut dot = Dot { inputs, sums: [0.0; LANES] };
                    matrix.dequantise(simd, [input, output], inputs.len(), &mut dot);
                    add_scaled(simd, sums, 1.0, &dot.sums[..sums.len()]);
                }
            }
        });
    }
}

impl Panels for Packed {
    fn shape(&self) -> [usize; 2] {
        [self.shape[1], self.shape[0]]
    }

    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, input: usize, output: usize, panel: &mut [Lane]) {
        self.dequantise(simd, [input, output], panel.len(), panel);
    }

    #[inline(always)]
    fn expect(&self, input: usize, output: usize) {
        for at in self.at(input, output)..self.at(input + LANES, output) {
            let line = self.words.as_ptr().wrapping_add(at).cast::<[u32; HALF]>();
            prefetch(line);
            prefetch(line.wrapping_add(1));
        }
    }
}

/// W itself as [`Panels`], for the backward pass. Transposing as it goes saves a second copy.
pub struct Untransposed<'a>(pub &'a Packed);

impl Panels for Untransposed<'_> {
    fn shape(&self) -> [usize; 2] {
        self.0.shape
    }

    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, output: usize, input: usize, panel: &mut [Lane]) {
        let mut square = [[0.0; LANES]; LANES];
        let inputs = LANES.min(self.0.inputs() - input);
        for (index, lanes) in panel.chunks_mut(LANES).enumerate() {
            self.0.fill(simd, input, output + index * LANES, &mut square[..inputs]);
            transpose(simd, &square, lanes);
        }
    }

    #[inline(always)]
    fn expect(&self, output: usize, input: usize) {
        self.0.expect(input, output);
    }
}
