//! `dist/` under `/x/`, with faults on request.

use std::{
    collections::HashMap,
    fs::{self, File},
    path::PathBuf,
    sync::{Arc, Mutex},
};

use tests::{browser::Browser, command::Scratch, repository, server::Server};
use tiny_http::{Header, Response};

/// With it, a request to another origin fails.
const OWN_ORIGIN_ONLY: &str = "default-src 'self' blob: 'unsafe-inline' 'wasm-unsafe-eval'";

pub struct Site {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
    replaced: Arc<Mutex<HashMap<String, String>>>,
    _server: Server,
}

impl Site {
    pub fn shipped() -> Self {
        Self::shipped_with("")
    }

    pub fn shipped_with(sabotage: &'static str) -> Self {
        Self::serve(repository().join("dist/model"), sabotage)
    }

    /// With a tiny model, trained into `run` and exported to `model`.
    pub fn tiny(scratch: &Scratch, sabotage: &'static str) -> Self {
        if !scratch.path("model").exists() {
            scratch.era("run tiny.toml --out run --set quantisation.blocks=nf4");
            scratch.era("export --adapter run --out model");
        }
        Self::serve(scratch.path("model"), sabotage)
    }

    /// `sabotage` is JavaScript that the worker runs first. Like many hosts, the server answers for a
    /// missing file with the page.
    fn serve(model: PathBuf, sabotage: &'static str) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let replaced = Arc::<Mutex<HashMap<String, String>>>::default();
        let (log, replacements) = (Arc::clone(&requests), Arc::clone(&replaced));
        let server = Server::for_browsers(move |request| {
            log.lock().unwrap().push(request.url().to_owned());
            let dist = repository().join("dist");
            let Some(name) = request.url().split('?').next().unwrap().strip_prefix("/x/") else {
                return Response::empty(404).boxed();
            };
            let path = name.strip_prefix("model/").map_or(dist.join(name), |name| model.join(name));
            let path = if path.is_file() { path } else { dist.join("index.html") };
            let kind = match path.extension().and_then(|end| end.to_str()) {
                Some("html") => "text/html",
                Some("js") => "text/javascript",
                Some("css") => "text/css",
                Some("svg") => "image/svg+xml",
                Some("wasm") => "application/wasm",
                _ => "application/octet-stream",
            };
            let response = if let Some(text) = replacements.lock().unwrap().get(name) {
                Response::from_data(text.clone()).boxed()
            } else if name.ends_with("_loader.js") && !sabotage.is_empty() {
                Response::from_data(format!("{sabotage}\n{}", fs::read_to_string(path).unwrap())).boxed()
            } else {
                Response::from_file(File::open(path).unwrap()).boxed()
            };
            response
                .with_header(Header::from_bytes("Content-Type", kind).unwrap())
                .with_header(Header::from_bytes("Content-Security-Policy", OWN_ORIGIN_ONLY).unwrap())
        });
        Self { url: format!("{}/x/", server.url), requests, replaced, _server: server }
    }

    /// From now on the file has this text, or with `None` its own.
    pub fn replace(&self, name: &str, text: Option<&str>) {
        let mut replaced = self.replaced.lock().unwrap();
        match text {
            Some(text) => replaced.insert(name.into(), text.into()),
            None => replaced.remove(name),
        };
    }

    pub fn requests_for(&self, part: &str) -> usize {
        self.requests.lock().unwrap().iter().filter(|address| address.contains(part)).count()
    }

    pub fn open(&self, flags: &[&str], query: &str) -> Browser {
        let browser = Browser::chromium(flags);
        browser.visit(&format!("{}{query}", self.url));
        browser
    }

    /// At the narrowest size, where the page does not load the model unasked.
    pub fn open_on_a_phone(&self) -> Browser {
        let browser = Browser::chromium(&[]);
        browser.resize(360, 740);
        browser.visit(&self.url);
        browser.find(crate::RECORDED);
        browser
    }
}
