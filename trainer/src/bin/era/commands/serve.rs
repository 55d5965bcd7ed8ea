use std::{
    env,
    net::{SocketAddr, TcpListener, ToSocketAddrs},
    path::PathBuf,
};

use clap::Args;
use pipeline::{
    options::{ReadingOptions, RunOptions},
    retriever::Retriever,
};
use support::{Error, Result, refuse};

use crate::{
    arguments::{ModelArguments, count, share},
    server::{self, Guard, Page, Settings},
};

const KEY_VARIABLE: &str = "ERA_API_KEY";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    model: ModelArguments,
    /// Retrieve passages, for questions that have none, from documents or a file of passages
    #[arg(long, value_name = "PATH")]
    corpus: Option<String>,
    /// Abstain where needed for at most this share of the answers to be wrong, unless a request gives its own
    #[arg(long, value_name = "SHARE", value_parser = share)]
    max_error: Option<f64>,
    /// Also serve the built page, which then uses this model
    #[arg(long, value_name = "DIR")]
    page: Option<PathBuf>,
    /// The address to listen on. Beyond localhost it needs --api-key or --no-api-key
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// 0 takes any that is free
    #[arg(long, default_value_t = 8000)]
    port: u16,
    /// What clients must send as their bearer token. ERA_API_KEY keeps it out of the list of processes
    #[arg(long, value_name = "KEY")]
    api_key: Option<String>,
    /// Answer anyone who can reach the address
    #[arg(long, conflicts_with = "api_key")]
    no_api_key: bool,
    /// Another name that clients reach the server by, where it has no key
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// How many questions may wait. More are answered with 429
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = count())]
    queue: usize,
    /// The largest request, in megabytes
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = count())]
    max_body_mb: usize,
}

fn listen(host: &str, port: u16, is_meant_to_be_open: bool) -> Result<TcpListener> {
    let unusable = |error| {
        Error::Input(format!(
            "cannot listen on {host}, port {port}: {error}. Choose another --host or --port"
        ))
    };
    let addresses: Vec<SocketAddr> =
        (host.trim_matches(['[', ']']), port).to_socket_addrs().map_err(unusable)?.collect();
    if !is_meant_to_be_open && !addresses.iter().all(|address| address.ip().is_loopback()) {
        refuse!(
            "other machines can reach {host}. Give --api-key or {KEY_VARIABLE}, or --no-api-key to answer anyone"
        );
    }
    TcpListener::bind(&addresses[..]).map_err(unusable)
}

pub fn execute(arguments: Arguments, global: RunOptions) -> Result<()> {
    let Arguments {
        model,
        corpus,
        max_error,
        page,
        host,
        port,
        api_key,
        no_api_key,
        mut allow_host,
        queue,
        max_body_mb,
    } = arguments;
    let key = api_key
        .or(env::var(KEY_VARIABLE).ok().filter(|key| !key.is_empty() && !no_api_key))
        .map(|key| key.trim().to_owned());
    if key.as_ref().is_some_and(|key| key.is_empty() || !key.chars().all(|c| c.is_ascii_graphic())) {
        refuse!("the key is empty, or has a space or a character that is not ASCII. Give another");
    }
    if page.is_some() && key.is_some() {
        refuse!("the page has no place for a key. Serve it on localhost, or with --no-api-key");
    }
    let page = page.as_deref().map(Page::open).transpose()?;
    let listener = listen(&host, port, key.is_some() || no_api_key)?;
    allow_host.push(host);
    let retriever = Retriever::new(
        &RunOptions { reading: ReadingOptions { corpus, ..Default::default() }, ..global.clone() }
            .recipe()?,
    )?;
    let (name, model) = (
        model.name(),
        max_error.into_iter().fold(model.builder(&global), trainer::ModelBuilder::max_error).load()?,
    );
    let (guard, options) = (Guard { key, hosts: allow_host }, model.options());
    server::run(
        listener,
        model,
        retriever,
        Settings { guard, name, options, page, queue, body_bytes: max_body_mb << 20 },
    )
}
