//! `era serve`: Assessments over HTTP.

mod assess;
mod chat;
mod guard;
mod metrics;
mod page;
mod problem;
mod queue;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    http::StatusCode,
    middleware,
    routing::{get, post},
};
use pipeline::retriever::Retriever;
use serde_json::{Value, json};
use support::{Error, Result};
use tokio::{net::TcpListener, signal};
use tracing::info;
use trainer::{Model, Options};
use utoipa::{
    OpenApi,
    openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
};

pub use self::{guard::Guard, page::Page};
use self::{metrics::Metrics, problem::Problem, queue::Queue};

/// After a signal and the last answer, a client that neither finishes its request nor leaves is waited for this long.
const LAST_CALL: Duration = Duration::from_secs(5);

pub struct Settings {
    pub guard: Guard,
    /// What `/v1/models` calls the adapter.
    pub name: String,
    pub options: Options,
    pub page: Option<Page>,
    pub queue: usize,
    pub body_bytes: usize,
}

struct Server {
    settings: Settings,
    model: Arc<Model>,
    retriever: Retriever,
    queue: Queue,
    metrics: Metrics,
}

type Shared = State<Arc<Server>>;

#[derive(OpenApi)]
#[openapi(
    info(title = "ERA", description = "Answers from passages or memory, or abstains, and says why."),
    paths(assess::assess, chat::complete, chat::models, health, metrics::show)
)]
struct Api;

/// Whether the model can take questions. It needs no key.
#[utoipa::path(get, path = "/health", security(()), responses((status = 200), (status = 503, body = Problem)))]
async fn health(State(server): Shared) -> std::result::Result<Json<Value>, Problem> {
    server.queue.is_running().then(|| Json(json!({"status": "ok"}))).ok_or_else(Problem::stopped)
}

async fn describe() -> Json<utoipa::openapi::OpenApi> {
    let mut api = Api::openapi();
    api.components
        .get_or_insert_default()
        .add_security_scheme("key", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    api.security =
        Some(vec![SecurityRequirement::new("key", Vec::<String>::new()), SecurityRequirement::default()]);
    Json(api)
}

fn routes(server: Arc<Server>) -> Router {
    let api = Router::new()
        .route("/v1/assess", post(assess::assess))
        .route("/v1/chat/completions", post(chat::complete))
        .route("/v1/models", get(chat::models))
        .route("/health", get(health))
        .route("/metrics", get(metrics::show))
        .route("/openapi.json", get(describe))
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this path takes another method. See /openapi.json")
        });
    let all = match &server.settings.page {
        Some(page) => page.add_to(api, &server),
        None => api.fallback(async || {
            Problem::new(StatusCode::NOT_FOUND, "there is no such path. See /openapi.json")
        }),
    };
    all.layer(DefaultBodyLimit::max(server.settings.body_bytes))
        .layer(middleware::from_fn_with_state(server.clone(), guard::admit))
        .layer(middleware::from_fn_with_state(server.clone(), metrics::record))
        .with_state(server)
}

/// It listens from when it is made, and not only from when it is awaited.
fn stop_signal() -> std::io::Result<impl Future<Output = ()> + Send> {
    #[cfg(unix)]
    let [mut first, mut second] = {
        use signal::unix::{SignalKind, signal};
        [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]
    };
    #[cfg(windows)]
    let (mut first, mut second) = (signal::windows::ctrl_close()?, signal::windows::ctrl_c()?);
    Ok(async move {
        tokio::select! { _ = first.recv() => {}, _ = second.recv() => {} }
    })
}

async fn serve(listener: std::net::TcpListener, server: Arc<Server>) -> std::io::Result<()> {
    listener.set_nonblocking(true)?;
    let (address, [closing, draining]): (SocketAddr, _) =
        (listener.local_addr()?, [stop_signal()?, stop_signal()?]);
    let serving =
        axum::serve(TcpListener::from_std(listener)?, routes(server.clone())).with_graceful_shutdown(closing);
    info!("Listening on http://{address}");
    let drained = async {
        draining.await;
        info!("Finishing the requests that are open");
        while server.queue.waiting() > 0 {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        tokio::time::sleep(LAST_CALL).await;
    };
    tokio::select! { served = serving => served, () = drained => Ok(()) }
}

/// Until SIGTERM or Ctrl-C.
pub fn run(
    listener: std::net::TcpListener,
    model: Model,
    retriever: Retriever,
    settings: Settings,
) -> Result<()> {
    let (model, metrics) = (Arc::new(model), Metrics::new());
    let queue = Queue::start(model.clone(), settings.queue, metrics.batches.clone());
    let server = Arc::new(Server { settings, model, retriever, queue, metrics });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime
        .and_then(|runtime| runtime.block_on(serve(listener, server)))
        .map_err(|error| Error::Failure(format!("the server failed: {error}")))
}
