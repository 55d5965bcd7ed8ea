use half::{bf16, f16};

use crate::{nf4, threads};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    F32,
    F16,
    BF16,
    /// Blocks never span two rows.
    Nf4,
}

impl Precision {
    /// The size of a row of `values` numbers.
    pub fn bytes(self, values: usize) -> usize {
        match self {
            Self::F32 => 4 * values,
            Self::F16 | Self::BF16 => 2 * values,
            Self::Nf4 => 4 * nf4::BLOCK_WORDS * values.div_ceil(nf4::BLOCK),
        }
    }

    /// Little-endian numbers of this precision, which need not be aligned.
    pub fn decode(self, bytes: &[u8]) -> Vec<f32> {
        match self {
            Self::F32 => bytes.as_chunks().0.iter().map(|&b| f32::from_le_bytes(b)).collect(),
            Self::F16 => bytes.as_chunks().0.iter().map(|&b| f16::from_le_bytes(b).to_f32()).collect(),
            Self::BF16 => bytes.as_chunks().0.iter().map(|&b| bf16::from_le_bytes(b).to_f32()).collect(),
            Self::Nf4 => nf4::blocks(bytes).flat_map(|block| nf4::decode(&block)).collect(),
        }
    }

    pub fn encode(self, values: &[f32]) -> Vec<u8> {
        match self {
            Self::F32 => values.iter().flat_map(|value| value.to_le_bytes()).collect(),
            Self::F16 => values.iter().flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect(),
            Self::BF16 => values.iter().flat_map(|&value| bf16::from_f32(value).to_le_bytes()).collect(),
            Self::Nf4 => values.chunks(nf4::BLOCK).flat_map(nf4::encode).flat_map(u32::to_le_bytes).collect(),
        }
    }
}

/// A row-major `[outputs, inputs]` matrix as a file stores it.
#[derive(Clone, Debug)]
pub struct Weights {
    pub shape: [usize; 2],
    pub precision: Precision,
    pub bytes: Vec<u8>,
}

impl Weights {
    /// `row` gives each row's values, in any order and on any thread.
    pub fn from_rows(
        shape: [usize; 2],
        precision: Precision,
        row: impl Fn(usize) -> Vec<f32> + Sync,
    ) -> Self {
        let length = precision.bytes(shape[1]);
        let mut bytes = vec![0; shape[0] * length];
        threads::for_chunks(&mut bytes, length, |at, bytes| {
            bytes.copy_from_slice(&precision.encode(&row(at)))
        });
        Self { shape, precision, bytes }
    }

    pub fn converted(self, precision: Precision) -> Self {
        if precision == self.precision {
            self
        } else {
            Self::from_rows(self.shape, precision, |at| self.row(at))
        }
    }

    pub fn row(&self, row: usize) -> Vec<f32> {
        let mut values = self.precision.decode(self.row_bytes(row));
        values.truncate(self.shape[1]);
        values
    }

    /// In a precision that the kernels read. f16 becomes f32, which loses nothing.
    pub(crate) fn for_kernels(self) -> Self {
        if self.precision == Precision::F16 { self.converted(Precision::F32) } else { self }
    }

    #[cfg(any(feature = "cuda", feature = "wgpu"))]
    pub(crate) fn row_words(&self) -> usize {
        self.precision.bytes(self.shape[1]).div_ceil(4)
    }

    /// A row as whole words.
    pub(crate) fn words(&self, row: usize) -> impl Iterator<Item = u32> {
        let (words, half) = self.row_bytes(row).as_chunks();
        let last = half.first_chunk().map(|&half| u32::from(u16::from_le_bytes(half)));
        words.iter().map(|&word| u32::from_le_bytes(word)).chain(last)
    }

    fn row_bytes(&self, row: usize) -> &[u8] {
        let length = self.precision.bytes(self.shape[1]);
        &self.bytes[row * length..][..length]
    }
}
