//! An HTTP server on the loopback interface that lives as long as its handle.

use std::{sync::Arc, thread};

use tiny_http::{Request, ResponseBox};

pub struct Server {
    inner: Arc<tiny_http::Server>,
    pub url: String,
}

impl Server {
    pub fn start(respond: impl Fn(&Request) -> ResponseBox + Send + 'static) -> Self {
        let inner = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let (url, listener) = (format!("http://{}", inner.server_addr()), Arc::clone(&inner));
        thread::spawn(move || {
            for request in listener.incoming_requests() {
                let response = respond(&request);
                // A client may hang up at any time.
                request.respond(response).ok();
            }
        });
        Self { inner, url }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.inner.unblock();
    }
}
