//! Data parallelism: a copy of the decoder on each device, each with its share of the work.

use std::{panic::resume_unwind, ptr, sync::Arc, thread};

use burn::tensor::Tensor;
use kernels::Kernels;
use model::{Decoder, read_values};
use pollster::block_on;

use crate::{Error, device_failure::unless_failed};

#[derive(Clone)]
pub struct Replicas<B: Kernels>(Arc<[Decoder<B>]>);

impl<B: Kernels> Replicas<B> {
    /// There must be at least one.
    pub fn new(decoders: Vec<Decoder<B>>) -> Self {
        Self(decoders.into())
    }

    pub fn all(&self) -> &[Decoder<B>] {
        &self.0
    }

    pub fn first(&self) -> &Decoder<B> {
        &self.0[0]
    }

    fn at_once<T: Send>(&self, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
        thread::scope(|scope| {
            let work = &work;
            let others: Vec<_> =
                (1..self.0.len()).map(|replica| scope.spawn(move || work(replica))).collect();
            let others =
                others.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
            [work(0)].into_iter().chain(others).collect()
        })
    }

    /// Gives each replica its number and a run of the jobs, which may be empty, and returns the results in order.
    pub fn share<Job: Sync, T: Send>(
        &self,
        jobs: &[Job],
        work: impl Fn(usize, &Decoder<B>, &[Job]) -> Result<T, model::Error> + Sync,
    ) -> Result<Vec<T>, Error> {
        let start = |replica: usize| (replica * jobs.len()).div_ceil(self.0.len());
        let run = |replica: usize| {
            B::run(|| work(replica, &self.0[replica], &jobs[start(replica)..start(replica + 1)]))
        };
        unless_failed(self.at_once(run).into_iter().collect::<Result<_, _>>())
    }

    /// A vector of the first replica's, for `replica`.
    pub fn copy_for(
        &self,
        replica: &Decoder<B>,
        vector: &Tensor<B, 1>,
    ) -> Result<Tensor<B, 1>, model::Error> {
        if ptr::eq(replica, self.first()) { Ok(vector.clone()) } else { through_host(vector, replica) }
    }

    /// A vector of `replica`'s, for the first.
    pub fn copy_from(
        &self,
        replica: &Decoder<B>,
        vector: Tensor<B, 1>,
    ) -> Result<Tensor<B, 1>, model::Error> {
        if ptr::eq(replica, self.first()) { Ok(vector) } else { through_host(&vector, self.first()) }
    }
}

/// The adapter is small, and Burn's own transfer would need NCCL.
fn through_host<B: Kernels>(vector: &Tensor<B, 1>, to: &Decoder<B>) -> Result<Tensor<B, 1>, model::Error> {
    Ok(Tensor::from_floats(&block_on(read_values(vector.clone()))?[..], to.device()))
}
