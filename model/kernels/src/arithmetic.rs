//! Which numbers a matrix product may use. Sums, norms and everything trainable are f32 in all of them.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// The user's setting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compute {
    /// The fastest arithmetic that the device has.
    #[default]
    Auto,
    F32,
}

impl Compute {
    pub fn for_inference(self) -> Arithmetic {
        if self == Self::Auto { Arithmetic::Int8 } else { Arithmetic::F32 }
    }

    pub fn for_training(self, keep_weights: bool) -> Arithmetic {
        if self == Self::Auto { Arithmetic::Bf16 { keep_weights } } else { Arithmetic::F32 }
    }
}

impl FromStr for Compute {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "f32" => Ok(Self::F32),
            _ => Err("use auto or f32"),
        }
    }
}

/// What a pass allows. A backend that lacks it uses its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    F32,
    /// Both operands of the frozen layers and of attention are rounded to bf16.
    Bf16 {
        /// Keep each frozen matrix and its transpose in bf16 after their first use.
        keep_weights: bool,
    },
    /// NF4 layers multiply integers, and bf16 layers bf16. A token's result never depends on its batch.
    Int8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operands {
    F32,
    Bf16,
    Int8,
}

impl Operands {
    /// The error to allow in one operation, as a share of its largest value. Rounding stays within about
    /// half of it.
    pub fn tolerance(self) -> f32 {
        match self {
            Self::F32 => 2e-5,
            Self::Bf16 => 1.2e-2,
            Self::Int8 => 8e-3,
        }
    }
}

impl fmt::Display for Operands {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// What a backend really multiplies, and with what.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Path {
    pub operands: Operands,
    pub instructions: &'static str,
}

impl fmt::Display for Path {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} on {}", self.operands, self.instructions)
    }
}
