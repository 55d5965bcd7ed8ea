//! Data parallelism: a copy of the decoder on each device, each with its share of the work.

use std::{
    panic::resume_unwind,
    sync::{Mutex, PoisonError},
    thread,
};

use burn::tensor::{Tensor, TensorPrimitive};
use burn_collective::{CollectiveConfig, PeerId, ReduceOperation, finish_collective, reduce, register};
use kernels::Kernels;
use model::{Decoder, Error};

/// Burn's collective has one group of peers for the whole process.
static COLLECTIVE: Mutex<()> = Mutex::new(());

pub struct Replicas<B: Kernels>(Vec<Decoder<B>>);

impl<B: Kernels> Replicas<B> {
    /// There must be at least one.
    pub fn new(decoders: Vec<Decoder<B>>) -> Self {
        Self(decoders)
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

    /// Gives each replica a run of the jobs, which may be empty, and returns the results in order.
    pub fn share<Job: Sync, T: Send>(
        &self,
        jobs: &[Job],
        work: impl Fn(&Decoder<B>, &[Job]) -> Result<T, Error> + Sync,
    ) -> Result<Vec<T>, Error> {
        let start = |replica: usize| (replica * jobs.len()).div_ceil(self.0.len());
        let run =
            |replica: usize| B::run(|| work(&self.0[replica], &jobs[start(replica)..start(replica + 1)]));
        self.at_once(run).into_iter().collect()
    }

    /// One copy at a time, since a transfer between cards blocks both of them.
    pub fn copy_for(&self, replica: &Decoder<B>, vector: &Tensor<B, 1>) -> Tensor<B, 1> {
        let _alone = COLLECTIVE.lock().unwrap_or_else(PoisonError::into_inner);
        vector.clone().to_device(replica.device())
    }

    /// The sum of each replica's vector, on the first device. It is a step of its own, so that a
    /// replica that fails leaves no other waiting.
    pub fn add_up(&self, mut vectors: Vec<Tensor<B, 1>>) -> Result<Tensor<B, 1>, Error> {
        if vectors.len() == 1 {
            return Ok(vectors.remove(0));
        }
        let _alone = COLLECTIVE.lock().unwrap_or_else(PoisonError::into_inner);
        let config = CollectiveConfig::default().with_num_devices(vectors.len());
        let sums = self.at_once(|replica| {
            let (peer, vector) = (PeerId::from(replica), &vectors[replica]);
            register::<B>(peer, vector.device(), config.clone())?;
            let sum = reduce::<B>(
                peer,
                vector.clone().into_primitive().tensor(),
                ReduceOperation::Sum,
                PeerId::from(0usize),
            );
            finish_collective::<B>(peer).and(sum)
        });
        let sums: Vec<_> = sums
            .into_iter()
            .collect::<Result<_, _>>()
            .map_err(|error| Error::Device(format!("{error:?}")))?;
        let sum = sums.into_iter().flatten().next().expect("the first peer gets the sum");
        Ok(Tensor::from_primitive(TensorPrimitive::Float(sum)))
    }
}
