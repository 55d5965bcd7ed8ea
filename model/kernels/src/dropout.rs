/// Dropout whose mask is a hash, so that no generator's state has to be saved or replayed.
#[derive(Clone, Copy, Debug)]
pub struct Dropout<'a> {
    pub rate: f32,
    /// One key for each token. Tokens with the same key and salt get the same mask.
    pub keys: &'a [u32],
    pub salt: u32,
}

impl Dropout<'_> {
    pub(crate) fn key(&self, token: usize) -> u32 {
        mix(self.keys[token], self.salt)
    }

    /// A feature is dropped when its hash is below this.
    pub(crate) fn cutoff(&self) -> u32 {
        (f64::from(self.rate) * f64::from(u32::MAX)) as u32
    }

    pub(crate) fn scale(&self) -> f32 {
        1.0 / (1.0 - self.rate)
    }

    /// Zeroes the dropped features of one token, and scales the rest. `features` begins at the column `first`.
    #[inline(always)]
    pub(crate) fn apply(&self, token: usize, first: usize, features: &mut [f32]) {
        let (key, cutoff, scale) = (self.key(token), self.cutoff(), self.scale());
        for (column, feature) in features.iter_mut().enumerate() {
            *feature *= if mix(key, (first + column) as u32) < cutoff { 0.0 } else { scale };
        }
    }
}

pub const MIXERS: [u32; 3] = [0x9e37_79b9, 0x85eb_ca6b, 0xc2b2_ae35];

/// Folds `value` into `key`, with MurmurHash3's finaliser.
#[inline(always)]
pub fn mix(key: u32, value: u32) -> u32 {
    let mut hash = key ^ value.wrapping_add(1).wrapping_mul(MIXERS[0]);
    hash = (hash ^ (hash >> 16)).wrapping_mul(MIXERS[1]);
    hash = (hash ^ (hash >> 13)).wrapping_mul(MIXERS[2]);
    hash ^ (hash >> 16)
}
