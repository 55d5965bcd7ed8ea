//! A frozen matrix, laid out as the panels that the matrix product reads.

use super::{
    gemm::{LANES, Lane, Panels, prefetch},
    threads,
};
use crate::{Precision, Weights};

/// An `[outputs, inputs]` matrix W, stored as `[outputs / LANES][inputs][LANES]`. As [`Panels`] it is Wᵀ.
pub struct Packed {
    shape: [usize; 2],
    lanes: Lanes,
}

enum Lanes {
    F32(Vec<Lane>),
    /// The upper halves of the f32s. It halves the memory that decoding waits for, and loses nothing.
    BF16(Vec<[u16; LANES]>),
}

fn pack<T: Copy + Default + Send>(weights: Weights<'_>, narrow: impl Fn(f32) -> T + Sync) -> Vec<[T; LANES]> {
    let [outputs, inputs] = weights.shape;
    let mut lanes = vec![[T::default(); LANES]; outputs.div_ceil(LANES) * inputs];
    threads::for_chunks(&mut lanes, inputs, |panel, lanes| {
        for output in panel * LANES..outputs.min((panel + 1) * LANES) {
            for (lane, value) in lanes.iter_mut().zip(weights.row(output)) {
                lane[output % LANES] = narrow(value);
            }
        }
    });
    lanes
}

impl Packed {
    pub(super) fn new(weights: Weights<'_>) -> Self {
        let lanes = match weights.precision {
            Precision::BF16 => Lanes::BF16(pack(weights, |value| (value.to_bits() >> 16) as u16)),
            Precision::F16 | Precision::F32 => Lanes::F32(pack(weights, |value| value)),
        };
        Self { shape: weights.shape, lanes }
    }

    pub(super) fn inputs(&self) -> usize {
        self.shape[1]
    }

    pub(super) fn row(&self, output: usize) -> Vec<f32> {
        let mut panel = vec![[0.0; LANES]; self.inputs()];
        self.fill(0, output - output % LANES, &mut panel);
        panel.iter().map(|lane| lane[output % LANES]).collect()
    }
}

impl Panels for Packed {
    fn shape(&self) -> [usize; 2] {
        [self.shape[1], self.shape[0]]
    }

    #[inline(always)]
    fn fill(&self, input: usize, output: usize, panel: &mut [Lane]) {
        let start = output / LANES * self.inputs() + input;
        let range = start..start + panel.len();
        match &self.lanes {
            Lanes::F32(lanes) => panel.copy_from_slice(&lanes[range]),
            Lanes::BF16(lanes) => {
                for (wide, &narrow) in panel.as_flattened_mut().iter_mut().zip(lanes[range].as_flattened()) {
                    *wide = f32::from_bits(u32::from(narrow) << 16);
                }
            }
        }
    }

    #[inline(always)]
    fn expect(&self, input: usize, output: usize) {
        let start = output / LANES * self.inputs() + input;
        match &self.lanes {
            Lanes::F32(lanes) => {
                (0..LANES).for_each(|lane| prefetch(lanes.as_ptr().wrapping_add(start + lane)))
            }
            Lanes::BF16(lanes) => {
                (0..LANES / 2).for_each(|pair| prefetch(lanes.as_ptr().wrapping_add(start + 2 * pair)))
            }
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
    fn fill(&self, output: usize, input: usize, panel: &mut [Lane]) {
        let mut square = [[0.0; LANES]; LANES];
        let inputs = LANES.min(self.0.inputs() - input);
        for (index, lanes) in panel.chunks_mut(LANES).enumerate() {
            self.0.fill(input, output + index * LANES, &mut square[..inputs]);
            for (row, lane) in lanes.iter_mut().enumerate() {
                for (value, source) in lane.iter_mut().zip(&square) {
                    *value = source[row % LANES];
                }
            }
        }
    }

    #[inline(always)]
    fn expect(&self, output: usize, input: usize) {
        self.0.expect(input, output);
    }
}
