/// Dropout whose mask is a hash, so that no generator's state has to be saved or replayed.
#[derive(Clone, Copy, Debug)]
pub struct Dropout<'a> {
    pub rate: f32,
    /// One key for each token. Tokens with the same key and salt get the same mask.
    pub keys: &'a [u32],
    pub salt: u32,
}

impl Dropout<'_> {
    /// Zeroes the dropped features of one token, and scales the rest.
    #[inline(always)]
    pub(crate) fn apply(&self, token: usize, features: &mut [f32]) {
        let key = mix(self.keys[token], self.salt);
        let cutoff = (f64::from(self.rate) * f64::from(u32::MAX)) as u32;
        let scale = 1.0 / (1.0 - self.rate);
        for (column, feature) in features.iter_mut().enumerate() {
            *feature *= if mix(key, column as u32) < cutoff { 0.0 } else { scale };
        }
    }
}

/// Folds `value` into `key`, with MurmurHash3's finaliser.
#[inline(always)]
pub fn mix(key: u32, value: u32) -> u32 {
    let mut hash = key ^ value.wrapping_add(1).wrapping_mul(0x9e37_79b9);
    hash = (hash ^ (hash >> 16)).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ (hash >> 13)).wrapping_mul(0xc2b2_ae35);
    hash ^ (hash >> 16)
}
