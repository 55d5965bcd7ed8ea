use burn::tensor::{Tensor, backend::Backend};
use kernels::{Kernels, Rows};

/// Slots are reserved this many at a time, so decoding writes in place.
const GROWTH: usize = 512;

/// One block's keys and values for a forest's slots, `[capacity, kv_heads · head_dim]` each.
pub(crate) struct BlockCache<B: Backend> {
    stored: Option<[Rows<B>; 2]>,
    /// Slots that are known to be coming.
    expected: usize,
}

impl<B: Kernels> BlockCache<B> {
    pub fn new(expected: usize) -> Self {
        Self { stored: None, expected }
    }

    /// Stores the keys and values of the slots from `start`, and returns those of all slots.
    pub fn append(&mut self, start: usize, [keys, values]: [Rows<B>; 2]) -> [Rows<B>; 2] {
        let capacity = (start + keys.dims()[0]).max(self.expected + GROWTH / 2).next_multiple_of(GROWTH);
        let [old_keys, old_values] = self.stored.take().map_or([None, None], |pair| pair.map(Some));
        let all = [write(old_keys, keys, start, capacity), write(old_values, values, start, capacity)];
        self.stored = Some(all.clone());
        all
    }
}

fn write<B: Kernels>(stored: Option<Rows<B>>, new: Rows<B>, start: usize, capacity: usize) -> Rows<B> {
    let [_, width] = new.dims();
    let blank = |rows| Tensor::zeros([rows, width], &new.device());
    let stored = match stored.map(|stored| (stored.dims()[0], stored)) {
        Some((held, stored)) if held >= capacity => stored,
        Some((held, stored)) => Tensor::cat(vec![stored, blank(capacity - held)], 0),
        None => blank(capacity),
    };
    B::write_rows(stored, start, new)
}
