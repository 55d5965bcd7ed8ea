//! The questions that wait for the model, which takes them in batches on a thread of its own.

use std::{
    collections::VecDeque,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use axum::http::StatusCode;
use prometheus_client::metrics::histogram::Histogram;
use tokio::sync::oneshot;
use trainer::{Assessment, Model, Options, Query};

use super::problem::Problem;

/// Clients that were answered together ask again together. The first of them waits for the others this long, or for this
/// share of the last batch's time.
const GATHERING: Duration = Duration::from_millis(10);
const GATHERING_SHARE: f64 = 0.05;

type Reply = oneshot::Sender<Result<Assessment, Problem>>;

struct Job {
    query: Query,
    options: Options,
    reply: Reply,
}

#[derive(Default)]
struct Jobs {
    waiting: VecDeque<Job>,
    running: usize,
}

#[derive(Default)]
struct Line {
    jobs: Mutex<Jobs>,
    grew: Condvar,
}

impl Line {
    /// Without the jobs of clients that have left.
    fn jobs(&self) -> MutexGuard<'_, Jobs> {
        let mut jobs = self.jobs.lock().unwrap_or_else(PoisonError::into_inner);
        jobs.waiting.retain(|job| !job.reply.is_closed());
        jobs
    }

    /// The oldest job, and those that can go with it.
    fn take(&self, most: usize, last_batch: Duration) -> Vec<Job> {
        let (mut jobs, deadline) = (self.jobs(), Instant::now() + last_batch.mul_f64(GATHERING_SHARE));
        let expected = most.min(jobs.waiting.len() + std::mem::take(&mut jobs.running));
        drop(self.grew.wait_while(jobs, |jobs| jobs.waiting.is_empty()));
        thread::sleep(GATHERING);
        let patience = deadline.saturating_duration_since(Instant::now());
        drop(self.grew.wait_timeout_while(self.jobs(), patience, |jobs| jobs.waiting.len() < expected));
        let (mut jobs, mut batch) = (self.jobs(), Vec::<Job>::new());
        for job in std::mem::take(&mut jobs.waiting) {
            match batch.len() < most && batch.first().is_none_or(|first| first.options == job.options) {
                true => batch.push(job),
                false => jobs.waiting.push_back(job),
            }
        }
        jobs.running = batch.len();
        batch
    }
}

pub struct Queue {
    line: Arc<Line>,
    capacity: usize,
    worker: JoinHandle<()>,
}

fn work(model: &Model, line: &Line, batches: &Histogram) {
    let mut last_batch = Duration::ZERO;
    loop {
        let (batch, started) = (line.take(model.batch_size(), last_batch), Instant::now());
        let Some(options) = batch.first().map(|job| job.options) else { continue };
        batches.observe(batch.len() as f64);
        let (queries, replies): (Vec<Query>, Vec<Reply>) =
            batch.into_iter().map(|job| (job.query, job.reply)).unzip();
        let assessments = model.assess_with(&queries, options).map_err(Problem::from);
        last_batch = started.elapsed();
        for (at, reply) in replies.into_iter().enumerate() {
            reply.send(assessments.as_ref().map(|all| all[at].clone()).map_err(Problem::clone)).ok();
        }
    }
}

impl Queue {
    pub fn start(model: Arc<Model>, capacity: usize, batches: Histogram) -> Self {
        let line = Arc::new(Line::default());
        let own = line.clone();
        Self { line, capacity, worker: thread::spawn(move || work(&model, &own, &batches)) }
    }

    pub fn is_running(&self) -> bool {
        !self.worker.is_finished()
    }

    /// Those that the model is working on included.
    pub fn waiting(&self) -> usize {
        let jobs = self.line.jobs();
        if self.is_running() { jobs.waiting.len() + jobs.running } else { 0 }
    }

    /// All are taken, or none. Dropping the future withdraws those that have not begun.
    pub async fn assess(&self, asked: Vec<(Query, Options)>) -> Result<Vec<Assessment>, Problem> {
        let mut replies = Vec::new();
        {
            let (mut jobs, capacity) = (self.line.jobs(), self.capacity);
            if !self.is_running() {
                return Err(Problem::stopped());
            } else if asked.len() > capacity {
                return Err(Problem::new(
                    StatusCode::PAYLOAD_TOO_LARGE,
                    format!("the queue holds {capacity} questions. Send fewer at once, or raise --queue"),
                ));
            } else if jobs.waiting.len() + asked.len() > capacity {
                return Err(Problem::new(
                    StatusCode::TOO_MANY_REQUESTS,
                    "the queue is full. Try again in a moment",
                ));
            }
            for (query, options) in asked {
                let (reply, receiver) = oneshot::channel();
                jobs.waiting.push_back(Job { query, options, reply });
                replies.push(receiver);
            }
        }
        self.line.grew.notify_one();
        let mut assessments = Vec::new();
        for reply in replies {
            assessments.push(reply.await.map_err(|_| Problem::stopped())??);
        }
        Ok(assessments)
    }
}
