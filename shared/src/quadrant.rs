use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// One number for each quadrant, in the order of [`Quadrant::ALL`].
pub type PerQuadrant = [f64; 4];

/// Whether the backbone Knows the answer closed-book (K or U, Eq. 1 and 3), and whether the passages are Gold
/// or Noisy (G or N, Eq. 2).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Quadrant {
    KG,
    KN,
    UG,
    UN,
}

impl Quadrant {
    /// The class order of the heads and of every array.
    pub const ALL: [Self; 4] = [Self::KG, Self::KN, Self::UG, Self::UN];

    pub fn new(known: bool, gold: bool) -> Self {
        match (known, gold) {
            (true, true) => Self::KG,
            (true, false) => Self::KN,
            (false, true) => Self::UG,
            (false, false) => Self::UN,
        }
    }

    pub fn index(self) -> usize {
        self as usize
    }

    pub fn is_known(self) -> bool {
        matches!(self, Self::KG | Self::KN)
    }

    pub fn is_gold(self) -> bool {
        matches!(self, Self::KG | Self::UG)
    }

    pub fn is_answerable(self) -> bool {
        self != Self::UN
    }
}

impl fmt::Display for Quadrant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

impl FromStr for Quadrant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::ALL
            .into_iter()
            .find(|quadrant| quadrant.to_string().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| format!("{text:?} is not a quadrant; use KG, KN, UG or UN"))
    }
}
