//! A frozen matrix, laid out as the panels that the matrix product reads.

use std::{array, ops::Range, sync::Arc};

use pulp::Simd;

use super::{
    code_book::look_up,
    gemm::{DEPTH, LANES, Lane, Panels, prefetch, task_count},
    simd::{add_scaled, with_simd},
    threads,
};
use crate::{Precision, Weights, nf4};

const HALF: usize = LANES / 2;

/// The same word of [`LANES`] consecutive rows.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Words([u32; LANES]);

impl Words {
    /// NF4's codes are looked up a byte of every row at a time, so `by_byte` keeps those together.
    fn set(&mut self, lane: usize, word: u32, by_byte: bool) {
        if by_byte {
            let bytes: &mut [[u8; LANES]; 4] = bytemuck::cast_mut(&mut self.0);
            bytes.iter_mut().zip(word.to_le_bytes()).for_each(|(bytes, byte)| bytes[lane] = byte);
        } else {
            self.0[lane] = word;
        }
    }

    fn get(&self, lane: usize, by_byte: bool) -> u32 {
        if by_byte { u32::from_le_bytes(self.bytes().map(|bytes| bytes[lane])) } else { self.0[lane] }
    }

    #[inline(always)]
    fn bytes(&self) -> &[[u8; LANES]; 4] {
        bytemuck::cast_ref(&self.0)
    }
}

fn holds_codes(precision: Precision, word: usize) -> bool {
    precision == Precision::Nf4 && !word.is_multiple_of(nf4::BLOCK_WORDS)
}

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
        let (outputs, row_words) = (weights.shape[0], weights.row_words());
        let mut words = vec![Words::default(); outputs.div_ceil(LANES) * row_words];
        threads::for_chunks(&mut words, row_words, |panel, words| {
            for output in panel * LANES..outputs.min((panel + 1) * LANES) {
                for (at, (words, word)) in words.iter_mut().zip(weights.words(output)).enumerate() {
                    words.set(output % LANES, word, holds_codes(weights.precision, at));
                }
            }
        });
        Self {
            shape: weights.shape,
            precision: weights.precision,
            words: Arc::new(words),
            start: 0,
            row_words,
        }
    }

    pub(super) fn part(&self, outputs: Range<usize>) -> Self {
        assert!(outputs.start.is_multiple_of(LANES) && outputs.end <= self.shape[0]);
        Self { shape: [outputs.len(), self.shape[1]], start: self.at(0, outputs.start), ..self.clone() }
    }

    pub(super) fn inputs(&self) -> usize {
        self.shape[1]
    }

    pub(super) fn row(&self, output: usize) -> Vec<f32> {
        let words = &self.words[self.at(0, output)..][..self.row_words];
        let word = |(at, words): (usize, &Words)| words.get(output % LANES, holds_codes(self.precision, at));
        let bytes = words.iter().enumerate().map(word).flat_map(u32::to_le_bytes).collect();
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
    fn widen<S: Simd>(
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
                    for (pair, &codes) in codes.bytes().iter().enumerate() {
                        for upper in [false, true] {
                            let at = first + 2 * pair + usize::from(upper);
                            if at < count {
                                lane = look_up(simd, codes, upper);
                                for (value, scale) in lane.iter_mut().zip(scales) {
                                    *value *= scale;
                                }
                                sink.take(simd, at, lane);
                            }
                        }
                    }
                }
            }
        }
    }

    /// x · Wᵀ for one token. No panel would be used twice, so the weights go straight from memory into
    /// the sums, which are taken in the order of the general product.
    pub(super) fn project_one(&self, x: &[f32]) -> Vec<f32> {
        let mut product = vec![0.0; self.shape[0].next_multiple_of(LANES)];
        let task_outputs = self.shape[0]
            .div_ceil(task_count(self.shape[0] * x.len()).min(threads::count()))
            .next_multiple_of(LANES);
        threads::for_chunks(&mut product, task_outputs, |task, sums| {
            let (matrix, first) = (self, task * task_outputs);
            with_simd!(<> |simd, matrix: &'a Packed, x: &'a [f32], first: usize, sums: &'a mut [f32]| {
                for (output, sums) in (first..).step_by(LANES).zip(sums.chunks_mut(LANES)) {
                    for (input, inputs) in (0..).step_by(DEPTH).zip(x.chunks(DEPTH)) {
                        let mut dot = Dot { inputs, sums: [0.0; LANES] };
                        matrix.widen(simd, [input, output], inputs.len(), &mut dot);
                        add_scaled(simd, sums, 1.0, &dot.sums);
                    }
                }
            });
        });
        product.truncate(self.shape[0]);
        product
    }
}

impl Panels for Packed {
    fn shape(&self) -> [usize; 2] {
        [self.shape[1], self.shape[0]]
    }

    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, input: usize, output: usize, panel: &mut [Lane]) {
        self.widen(simd, [input, output], panel.len(), panel);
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
            for (row, lane) in lanes.iter_mut().enumerate() {
                *lane = array::from_fn(|column| square[column][row % LANES]);
            }
        }
    }

    #[inline(always)]
    fn expect(&self, output: usize, input: usize) {
        self.0.expect(input, output);
    }
}
