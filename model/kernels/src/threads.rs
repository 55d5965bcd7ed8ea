//! Parallel loops that are plain loops without the `threads` feature.

#[cfg(feature = "threads")]
use rayon::prelude::*;

pub fn count() -> usize {
    #[cfg(feature = "threads")]
    return rayon::current_num_threads();
    #[cfg(not(feature = "threads"))]
    1
}

pub fn map<T: Send>(tasks: usize, run: impl Fn(usize) -> T + Sync + Send) -> Vec<T> {
    #[cfg(feature = "threads")]
    return (0..tasks).into_par_iter().map(run).collect();
    #[cfg(not(feature = "threads"))]
    (0..tasks).map(run).collect()
}

pub fn for_each<T: Send>(tasks: Vec<T>, run: impl Fn(T) + Sync + Send) {
    #[cfg(feature = "threads")]
    tasks.into_par_iter().for_each(run);
    #[cfg(not(feature = "threads"))]
    tasks.into_iter().for_each(run);
}

/// Calls `run` with each chunk of `size` values and its index.
pub fn for_chunks<T: Send>(values: &mut [T], size: usize, run: impl Fn(usize, &mut [T]) + Sync + Send) {
    #[cfg(feature = "threads")]
    let chunks = values.par_chunks_mut(size);
    #[cfg(not(feature = "threads"))]
    let chunks = values.chunks_mut(size);
    chunks.enumerate().for_each(|(index, chunk)| run(index, chunk));
}

/// Runs `work` on one of the pool's threads. From outside, every loop would cost a sleep and a wake-up.
pub fn inside<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    #[cfg(feature = "threads")]
    return rayon::scope(|_| work());
    #[cfg(not(feature = "threads"))]
    work()
}
