//! The page's side of the worker: starting it, asking it, and replacing it when it fails.

use std::time::Duration;

use leptos::{prelude::*, task::spawn_local, wasm_bindgen::prelude::*};
use shared::Query;
use web_sys::{MessageEvent, Worker};
use worker::{Bundle, Event, Evidence, Outcome, Preference, Request, Running, Task};

use crate::{browser, findings::Findings, offline, server};

const WORKER_SCRIPT: &str = "era-worker_loader.js";

const START_WAIT: Duration = Duration::from_secs(120);
const NOT_STARTED: &str = "its code did not arrive. Check the connection";

#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    Unloaded,
    Loading { received: u64, total: u64 },
    Ready(Running),
    Failed(String),
}

#[derive(Clone, Copy)]
pub struct Client {
    pub status: RwSignal<Status>,
    pub running: RwSignal<Option<(Task, Query)>>,
    /// Of the running Assessment, ahead of its answers.
    pub evidence: RwSignal<Option<Evidence>>,
    pub findings: RwSignal<Findings>,
    pub bundle: RwSignal<Bundle>,
    pub memory_bytes: RwSignal<u64>,
    preference: StoredValue<Preference>,
    /// It runs until the worker has started.
    starting: StoredValue<Option<TimeoutHandle>>,
    worker: StoredValue<Option<Worker>, LocalStorage>,
}

impl Client {
    pub fn new() -> Self {
        Self {
            status: RwSignal::new(Status::Unloaded),
            running: RwSignal::default(),
            evidence: RwSignal::default(),
            findings: RwSignal::default(),
            bundle: RwSignal::default(),
            memory_bytes: RwSignal::default(),
            preference: StoredValue::new(browser::preference()),
            starting: StoredValue::default(),
            worker: StoredValue::new_local(None),
        }
    }

    pub fn is_free(self) -> bool {
        matches!(*self.status.read(), Status::Ready(_)) && self.running.read().is_none()
    }

    /// Does nothing if the model is loaded or on its way.
    pub fn load(self) {
        if self.worker.read_value().is_some() {
            return;
        }
        if let Some(running) = server::model() {
            return self.status.set(Status::Ready(running));
        }
        let Ok(worker) = Worker::new(WORKER_SCRIPT) else {
            return self.stop(Status::Failed("this browser cannot start a worker. Try a recent one".into()));
        };
        let on_message = Closure::<dyn Fn(MessageEvent)>::new(move |message: MessageEvent| {
            match serde_json::from_str(&message.data().as_string().unwrap_or_default()) {
                Ok(event) => self.receive(event),
                Err(_) => self
                    .stop(Status::Failed("the page has been updated since it was opened. Reload it".into())),
            }
        });
        let on_error = Closure::<dyn Fn()>::new(move || match self.starting.get_value() {
            Some(_) => self.stop(Status::Failed(NOT_STARTED.into())),
            None => self.receive(Event::Crashed("its worker failed".into())),
        });
        worker.set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
        worker.set_onerror(Some(on_error.into_js_value().unchecked_ref()));
        self.worker.set_value(Some(worker));
        let give_up = move || self.stop(Status::Failed(NOT_STARTED.into()));
        self.starting.set_value(set_timeout_with_handle(give_up, START_WAIT).ok());
        self.status.set(Status::Loading { received: 0, total: 0 });
    }

    pub fn switch_to(self, bundle: Bundle) {
        self.stop(Status::Unloaded);
        self.findings.set(Findings::default());
        self.bundle.set(bundle);
        self.load();
    }

    pub fn run(self, task: Task, query: Query) {
        self.send(&Request::Run(task, query.clone()));
        self.running.set(Some((task, query.clone())));
        if server::is_used() {
            spawn_local(async move {
                match server::run(task, &query).await {
                    Ok(outcome) => self.finish(outcome),
                    Err(failure) => self.stop(Status::Failed(failure)),
                }
            });
        }
    }

    /// Whether the model is the one that made the examples' recordings.
    pub fn made_the_recordings(self) -> bool {
        *self.bundle.read() == Bundle::Small && !server::is_used()
    }

    /// Stops the running task, and keeps the model.
    pub fn interrupt(self) {
        self.send(&Request::Cancel);
    }

    /// Ends the worker.
    pub fn stop(self, status: Status) {
        self.stop_waiting();
        if let Some(worker) = self.worker.write_value().take() {
            worker.set_onmessage(None);
            worker.set_onerror(None);
            worker.terminate();
        }
        self.running.set(None);
        self.evidence.set(None);
        self.status.set(status);
    }

    fn stop_waiting(self) {
        self.starting.write_value().take().inspect(|timer| timer.clear());
    }

    fn send(self, request: &Request) {
        let json = serde_json::to_string(request).expect("a request is plain data");
        if let Some(worker) = &*self.worker.read_value() {
            worker.post_message(&json.into()).expect("a string can always be posted");
        }
    }

    fn finish(self, outcome: Result<Outcome, String>) {
        self.evidence.set(None);
        let running = self.running.write().take();
        match (running, outcome) {
            (Some((_, query)), outcome) => self.findings.write().add(query, outcome),
            (None, Err(failure)) => self.stop(Status::Failed(failure)),
            (None, Ok(_)) => {}
        }
    }

    fn receive(self, event: Event) {
        match event {
            Event::Started => {
                self.stop_waiting();
                self.send(&Request::Load {
                    preference: self.preference.get_value(),
                    bundle: self.bundle.get_untracked(),
                });
            }
            Event::Downloading { received, total } => self.status.set(Status::Loading { received, total }),
            Event::Loaded(running) => {
                if running.is_stored {
                    offline::ask_to_persist();
                }
                self.status.set(Status::Ready(running));
            }
            Event::Cancelled => {
                self.evidence.set(None);
                self.running.set(None);
            }
            Event::Evidence(evidence) => self.evidence.set(Some(evidence)),
            Event::Done { outcome, memory_bytes } => {
                self.memory_bytes.set(memory_bytes);
                self.finish(Ok(outcome));
            }
            Event::Refused(failure) => self.finish(Err(failure)),
            Event::Crashed(_)
                if !matches!(self.preference.get_value(), Preference::Cpu | Preference::CpuAfterCrash) =>
            {
                self.preference.set_value(Preference::CpuAfterCrash);
                self.stop(Status::Unloaded);
                self.load();
            }
            Event::Crashed(cause) => self.stop(Status::Failed(format!(
                "it stopped: {cause}. Close other tabs to free memory, and ask again"
            ))),
        }
    }
}
