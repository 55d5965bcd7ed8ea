use kernels::Precision;
use serde::{Deserialize, Serialize};

/// How the base's frozen matrices are held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quantisation {
    pub blocks: WeightFormat,
    /// The output layer too.
    pub embedding: WeightFormat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WeightFormat {
    /// As the checkpoint has them.
    #[default]
    None,
    Nf4,
    Bf16,
    F32,
}

impl WeightFormat {
    pub fn precision(self) -> Option<Precision> {
        match self {
            Self::None => None,
            Self::Nf4 => Some(Precision::Nf4),
            Self::Bf16 => Some(Precision::BF16),
            Self::F32 => Some(Precision::F32),
        }
    }
}
