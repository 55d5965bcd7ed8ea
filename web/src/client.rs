//! The page's side of the worker: starting it, asking it, and replacing it when it fails.

use leptos::{prelude::*, wasm_bindgen::prelude::*};
use shared::{Assessment, Query};
use web_sys::{MessageEvent, UrlSearchParams, Worker};
use worker::{Event, Preference, Request};

const WORKER_SCRIPT: &str = "era-worker_loader.js";

#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    Idle,
    Starting,
    Downloading { received: u64, total: u64 },
    Answering,
    Assessed(Box<Assessment>),
    Failed(String),
}

#[derive(Clone, Copy)]
pub struct Client {
    pub status: RwSignal<Status>,
    /// Where the model runs, once it is loaded.
    pub device: RwSignal<Option<String>>,
    request: StoredValue<Request>,
    worker: StoredValue<Option<Worker>, LocalStorage>,
}

/// From `?device=cpu` or `?device=webgpu`.
fn preference() -> Preference {
    let parameters = window().location().search().and_then(|search| UrlSearchParams::new_with_str(&search));
    match parameters
        .ok()
        .and_then(|parameters| parameters.get("device"))
        .map(|name| name.to_lowercase())
        .as_deref()
    {
        Some("cpu") => Preference::Cpu,
        Some("webgpu") => Preference::WebGpu,
        _ => Preference::Auto,
    }
}

impl Client {
    pub fn new() -> Self {
        Self {
            status: RwSignal::new(Status::Idle),
            device: RwSignal::new(None),
            request: StoredValue::new(Request { preference: preference(), query: Query::default() }),
            worker: StoredValue::new_local(None),
        }
    }

    pub fn is_busy(self) -> bool {
        matches!(*self.status.read(), Status::Starting | Status::Downloading { .. } | Status::Answering)
    }

    pub fn ask(self, query: Query) {
        self.request.update_value(|request| request.query = query);
        self.status.set(Status::Starting);
        if self.worker.read_value().is_some() { self.send() } else { self.start() }
    }

    /// Ends the worker, which is the only way to interrupt it. The next question starts another.
    pub fn stop(self, status: Status) {
        if let Some(worker) = self.worker.write_value().take() {
            worker.set_onmessage(None);
            worker.set_onerror(None);
            worker.terminate();
        }
        self.device.set(None);
        self.status.set(status);
    }

    fn start(self) {
        let Ok(worker) = Worker::new(WORKER_SCRIPT) else {
            return self
                .status
                .set(Status::Failed("this browser cannot start a worker. Try a recent one".into()));
        };
        let on_message = Closure::<dyn Fn(MessageEvent)>::new(move |message: MessageEvent| {
            let event = serde_json::from_str(&message.data().as_string().unwrap_or_default());
            self.receive(event.unwrap_or_else(|error| Event::Crashed(error.to_string())));
        });
        let on_error =
            Closure::<dyn Fn()>::new(move || self.receive(Event::Crashed("its worker failed".into())));
        worker.set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
        worker.set_onerror(Some(on_error.into_js_value().unchecked_ref()));
        self.worker.set_value(Some(worker));
    }

    fn send(self) {
        let json = serde_json::to_string(&*self.request.read_value()).expect("a request is plain data");
        if let Some(worker) = &*self.worker.read_value() {
            worker.post_message(&json.into()).expect("a string can always be posted");
        }
    }

    fn receive(self, event: Event) {
        match event {
            Event::Started => self.send(),
            Event::Downloading { received, total } => {
                self.status.set(Status::Downloading { received, total })
            }
            Event::Answering { device } => {
                self.device.set(Some(device));
                self.status.set(Status::Answering);
            }
            Event::Assessed(assessment) => self.status.set(Status::Assessed(assessment)),
            Event::Refused(message) => self.status.set(Status::Failed(message)),
            Event::Crashed(_) if self.request.read_value().preference != Preference::Cpu => {
                self.request.update_value(|request| request.preference = Preference::Cpu);
                self.stop(Status::Starting);
                self.start();
            }
            Event::Crashed(cause) => {
                self.stop(Status::Failed(format!(
                    "the model stopped: {cause}. Close other tabs to free memory, and ask again"
                )));
            }
        }
    }
}
