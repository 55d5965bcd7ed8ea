use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    F32,
    F16,
    BF16,
}

impl Precision {
    pub fn width(self) -> usize {
        if self == Self::F32 { 4 } else { 2 }
    }

    /// Little-endian numbers of this precision, which need not be aligned.
    pub fn decode(self, bytes: &[u8]) -> Vec<f32> {
        match self {
            Self::F32 => bytes.as_chunks().0.iter().map(|&b| f32::from_le_bytes(b)).collect(),
            Self::F16 => bytes.as_chunks().0.iter().map(|&b| f16::from_le_bytes(b).to_f32()).collect(),
            Self::BF16 => bytes.as_chunks().0.iter().map(|&b| bf16::from_le_bytes(b).to_f32()).collect(),
        }
    }
}

/// A row-major `[outputs, inputs]` matrix as a checkpoint stores it.
#[derive(Clone, Copy, Debug)]
pub struct Weights<'a> {
    pub shape: [usize; 2],
    pub precision: Precision,
    pub bytes: &'a [u8],
}

impl Weights<'_> {
    pub(crate) fn row(&self, row: usize) -> Vec<f32> {
        let length = self.shape[1] * self.precision.width();
        self.precision.decode(&self.bytes[row * length..][..length])
    }
}
