use kernels::Kernels;

/// Slots that are reserved beyond those needed, so that decoding writes in place.
const SPARE: usize = 256;

/// One block's keys and values for a forest's slots, `[capacity, kv_heads · head_dim]` each.
pub(crate) struct BlockCache<B: Kernels> {
    stored: [Option<B::Activations>; 2],
    /// Slots that are known to be coming after the first that are stored.
    expected: usize,
}

impl<B: Kernels> BlockCache<B> {
    pub fn new(expected: usize) -> Self {
        Self { stored: [None, None], expected }
    }

    /// Stores the keys and values of the slots from `start`, and returns those of all slots.
    pub fn append(&mut self, start: usize, [keys, values]: [B::Activations; 2]) -> [B::Activations; 2] {
        let ([old_keys, old_values], spare) = (&mut self.stored, SPARE + std::mem::take(&mut self.expected));
        [(old_keys, keys), (old_values, values)].map(|(stored, new)| {
            let all = B::write_rows(stored.take(), start, new, spare);
            stored.insert(all).clone()
        })
    }
}
