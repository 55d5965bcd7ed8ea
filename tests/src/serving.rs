//! `era serve` on a free port of the loopback interface, for as long as its handle lives.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, ChildStderr, Stdio},
};

use serde_json::Value;

use crate::command::Scratch;

pub struct Serving {
    pub child: Child,
    pub address: String,
    notes: BufReader<ChildStderr>,
}

/// The status and the body of the reply to a request that [`Serving::open`] sent.
pub fn reply(mut stream: TcpStream) -> (u16, String) {
    let mut bytes = Vec::new();
    // A server that refuses a body may reset the connection after its reply.
    stream.read_to_end(&mut bytes).ok();
    let text = String::from_utf8(bytes).unwrap();
    (text[9..12].parse().unwrap(), text.split_once("\r\n\r\n").unwrap().1.to_owned())
}

impl Serving {
    pub fn start(scratch: &Scratch, arguments: &str) -> Self {
        let mut child = scratch
            .command(format!("serve --port 0 {arguments}").trim())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut notes = BufReader::new(child.stderr.take().unwrap());
        let address = notes
            .by_ref()
            .lines()
            .find_map(|line| Some(line.unwrap().strip_prefix("Listening on http://")?.to_owned()));
        Self { child, address: address.expect("the server should start"), notes }
    }

    /// `request` is a method and a path. Each of `headers` is a whole line.
    pub fn open(&self, request: &str, headers: &[&str], body: &str) -> TcpStream {
        let mut head =
            format!("{request} HTTP/1.1\r\nConnection: close\r\nContent-Length: {}\r\n", body.len());
        let host = format!("Host: {}", self.address);
        let host = (!headers.iter().any(|line| line.starts_with("Host:"))).then_some(host.as_str());
        host.iter().chain(headers).for_each(|line| head += &format!("{line}\r\n"));
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(format!("{head}\r\n{body}").as_bytes()).ok();
        stream
    }

    pub fn send(&self, request: &str, headers: &[&str], body: &str) -> (u16, String) {
        reply(self.open(request, headers, body))
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> Value {
        let (status, text) = self.send(&format!("POST {path}"), &[], &body.to_string());
        assert_eq!(status, 200, "{text}");
        serde_json::from_str(&text).unwrap()
    }

    /// The value of the line of `/metrics` that starts so.
    pub fn metric(&self, name: &str) -> f64 {
        let (_, text) = self.send("GET /metrics", &[], "");
        text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).unwrap_or(0.0)
    }

    /// All that it wrote after its address. It must have been told to stop.
    pub fn notes(&mut self) -> String {
        std::io::read_to_string(&mut self.notes).unwrap()
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
