//! An HTTP server on the loopback interface that lives as long as its handle.

use std::{io, sync::Arc, thread};

use serde_json::{Value, json};
use tiny_http::{HTTPVersion, Header, Request, Response, ResponseBox};

pub struct Server {
    inner: Arc<tiny_http::Server>,
    pub url: String,
}

impl Server {
    pub fn start(respond: impl Fn(&mut Request) -> ResponseBox + Send + 'static) -> Self {
        Self::answering(move |mut request| {
            let response = respond(&mut request);
            request.respond(response)
        })
    }

    /// It speaks HTTP/1.0, so no connection is kept: of several that open at once, tiny_http may leave one waiting until
    /// another closes.
    pub fn for_browsers(respond: impl Fn(&Request) -> ResponseBox + Send + 'static) -> Self {
        Self::answering(move |request| {
            let (response, mut connection) = (respond(&request), request.into_writer());
            response.raw_print(&mut connection, HTTPVersion(1, 0), &[], false, None)?;
            connection.flush()
        })
    }

    fn answering(answer: impl Fn(Request) -> io::Result<()> + Send + 'static) -> Self {
        let inner = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let (url, listener) = (format!("http://{}", inner.server_addr()), Arc::clone(&inner));
        // A client may hang up at any time.
        thread::spawn(move || listener.incoming_requests().for_each(|request| drop(answer(request))));
        Self { inner, url }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.inner.unblock();
    }
}

pub fn header<'a>(request: &'a Request, name: &'static str) -> Option<&'a str> {
    request.headers().iter().find(|header| header.field.equiv(name)).map(|header| header.value.as_str())
}

pub fn with_header(response: ResponseBox, name: &str, value: &str) -> ResponseBox {
    response.with_header(Header::from_bytes(name, value).unwrap())
}

/// An OpenAI-compatible endpoint. `respond` gets the last message and the key, and gives a text or a failure.
pub fn chat(respond: impl Fn(&str, Option<&str>) -> Result<String, ResponseBox> + Send + 'static) -> Server {
    Server::start(move |request| {
        assert_eq!(request.url(), "/v1/chat/completions");
        let body: Value = serde_json::from_reader(request.as_reader()).unwrap();
        let last = body["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap();
        let reply = |text| {
            Response::from_string(json!({"choices": [{"message": {"content": text}}]}).to_string()).boxed()
        };
        respond(last, header(request, "Authorization")).map_or_else(|failure| failure, reply)
    })
}
