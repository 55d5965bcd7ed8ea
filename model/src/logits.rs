//! A step's logits on the host: all of them, or only those that sampling could draw.

use kernels::{Kernels, Rows};

use crate::{Error, read_values};

/// Choosing more on a GPU takes longer than reading all.
const LONGEST_SHORTLIST: usize = 512;

/// Those of several branches, as they were read.
pub(crate) struct LogitRows {
    values: Vec<f32>,
    width: usize,
    shortlisted: Option<usize>,
}

/// One branch's. A place is an index into `values`.
pub(crate) struct Logits<'a> {
    pub values: &'a [f32],
    /// The token at each place. Without it, the place is the token.
    tokens: Option<&'a [f32]>,
    /// ln Σ eᶻ over the whole vocabulary.
    pub normaliser: f64,
}

impl LogitRows {
    /// At least the `likeliest` of each row.
    pub async fn read<B: Kernels>(logits: Rows<B>, likeliest: Option<usize>) -> Result<Self, Error> {
        let wanted = likeliest.filter(|&count| count <= LONGEST_SHORTLIST.min(logits.dims()[1]));
        let (rows, shortlisted) = match wanted.and_then(|count| B::highest(&logits, count)) {
            Some(best) => {
                let [_, normalisers] = B::probabilities(logits);
                (Rows::<B>::cat(vec![best, normalisers], 1), wanted)
            }
            None => (logits, None),
        };
        Ok(Self { width: rows.dims()[1], values: read_values(rows).await?, shortlisted })
    }

    pub fn each(&self) -> impl Iterator<Item = Logits<'_>> {
        self.values.chunks(self.width).map(|row| match self.shortlisted {
            Some(count) => Logits {
                values: &row[..count],
                tokens: Some(&row[count..2 * count]),
                normaliser: row[2 * count].into(),
            },
            None => {
                let (peak, sum) = kernels::exponentials_sum(row);
                Logits { values: row, tokens: None, normaliser: f64::from(peak) + sum.ln() }
            }
        })
    }
}

impl Logits<'_> {
    pub fn token_at(&self, place: u32) -> u32 {
        self.tokens.map_or(place, |tokens| tokens[place as usize] as u32)
    }

    pub fn place_of(&self, token: u32) -> Option<u32> {
        let Some(tokens) = self.tokens else { return Some(token) };
        tokens.iter().position(|&listed| listed as u32 == token).map(|place| place as u32)
    }
}
