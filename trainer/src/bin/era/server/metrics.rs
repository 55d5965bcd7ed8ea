//! What Prometheus reads. It has nothing that a client wrote.

use std::time::Instant;

use axum::{
    extract::{MatchedPath, Request, State},
    http::header,
    middleware::Next,
    response::{IntoResponse, Response},
};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use trainer::Assessment;

use super::Shared;

/// What nginx counts a client that hung up as.
const CLIENT_LEFT: u16 = 499;

type Counters = Family<Vec<(&'static str, String)>, Counter>;

pub struct Metrics {
    registry: Registry,
    requests: Counters,
    assessments: Counters,
    seconds: Histogram,
    waiting: Gauge,
    pub batches: Histogram,
}

impl Metrics {
    pub fn new() -> Self {
        let (mut registry, requests, assessments) =
            (Registry::with_prefix("era"), Counters::default(), Counters::default());
        let (seconds, batches) = (
            Histogram::new(exponential_buckets(0.05, 2.0, 12)),
            Histogram::new(exponential_buckets(1.0, 2.0, 8)),
        );
        let waiting = Gauge::default();
        registry.register(
            "requests",
            "Requests by path and status, where 499 is a client that left",
            requests.clone(),
        );
        registry.register("assessments", "Questions by whether they were answered", assessments.clone());
        registry.register("request_seconds", "How long a successful POST took", seconds.clone());
        registry.register("batch_questions", "Questions in one batch", batches.clone());
        registry.register(
            "queued_questions",
            "Questions that wait for the model or are in it",
            waiting.clone(),
        );
        Self { registry, requests, assessments, seconds, waiting, batches }
    }

    pub fn count(&self, assessment: &Assessment) {
        let outcome = if assessment.answer.is_some() { "answered" } else { "abstained" };
        self.assessments.get_or_create(&vec![("outcome", outcome.into())]).inc();
    }
}

/// Counts a request when it is dropped, as it also is when its client leaves.
struct Ticket<'a> {
    requests: &'a Counters,
    path: String,
    status: u16,
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.requests
            .get_or_create(&vec![("path", self.path.clone()), ("status", self.status.to_string())])
            .inc();
    }
}

pub async fn record(State(server): Shared, request: Request, next: Next) -> Response {
    let path = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let mut ticket = Ticket { requests: &server.metrics.requests, path, status: CLIENT_LEFT };
    let (start, is_post) = (Instant::now(), request.method() == "POST");
    let response = next.run(request).await;
    ticket.status = response.status().as_u16();
    if is_post && response.status().is_success() {
        server.metrics.seconds.observe(start.elapsed().as_secs_f64());
    }
    drop(ticket);
    response
}

/// Counts of requests, answers and batches, for Prometheus.
#[utoipa::path(get, path = "/metrics", responses((status = 200, body = String, content_type = "application/openmetrics-text")))]
pub async fn show(State(server): Shared) -> impl IntoResponse {
    let mut text = String::new();
    server.metrics.waiting.set(server.queue.waiting() as i64);
    encode(&mut text, &server.metrics.registry).expect("writing to memory cannot fail");
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}
