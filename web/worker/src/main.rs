//! The worker that owns the model, so that the page never waits for it.

mod download;
mod gpu;
mod loaded;

use std::{cell::Cell, rc::Rc};

use burn_flex::{Flex, FlexDevice};
use burn_wgpu::Wgpu;
use shared::{Assessment, Query};
use wasm_bindgen::prelude::*;
use web_sys::{DedicatedWorkerGlobalScope, MessageEvent};
use worker::{Event, Request};

use crate::loaded::Loaded;

/// A message for the visitor.
type Failure = String;

enum Runner {
    Gpu(Box<Loaded<Wgpu>>),
    /// With the reason why it is not the GPU.
    Cpu(Box<Loaded<Flex>>, String),
}

fn scope() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}

fn post(event: &Event) {
    let json = serde_json::to_string(event).expect("events are plain data");
    scope().post_message(&json.into()).expect("a string can always be posted");
}

impl Runner {
    async fn load(request: &Request) -> Result<Self, Failure> {
        Ok(match gpu::start(request.preference).await {
            Ok(device) => Self::Gpu(Box::new(Loaded::download(device).await?)),
            Err(reason) => Self::Cpu(Box::new(Loaded::download(FlexDevice).await?), reason),
        })
    }

    async fn assess(&self, query: Query) -> Result<Assessment, model::Error> {
        match self {
            Self::Gpu(loaded) => {
                post(&Event::Answering { device: "WebGPU".into() });
                loaded.assess(query).await
            }
            Self::Cpu(loaded, reason) => {
                post(&Event::Answering { device: format!("CPU ({reason})") });
                loaded.assess(query).await
            }
        }
    }
}

async fn serve(slot: &Cell<Option<Runner>>, request: Request) -> Event {
    let runner = match slot.take() {
        Some(runner) => runner,
        None => match Runner::load(&request).await {
            Ok(runner) => runner,
            Err(failure) => return Event::Refused(failure),
        },
    };
    let assessed = runner.assess(request.query).await;
    slot.set(Some(runner));
    match assessed {
        Ok(assessment) => Event::Assessed(Box::new(assessment)),
        Err(error @ (model::Error::Device(_) | model::Error::NotFinite)) => Event::Crashed(error.to_string()),
        Err(error) => Event::Refused(error.to_string()),
    }
}

fn main() {
    std::panic::set_hook(Box::new(|panic| {
        console_error_panic_hook::hook(panic);
        post(&Event::Crashed(panic.payload_as_str().unwrap_or("an internal error").to_owned()));
    }));
    let slot = Rc::new(Cell::new(None));
    let on_message = Closure::<dyn Fn(MessageEvent)>::new(move |message: MessageEvent| {
        let request = serde_json::from_str(&message.data().as_string().unwrap_or_default())
            .expect("the page sends requests");
        let slot = Rc::clone(&slot);
        wasm_bindgen_futures::spawn_local(async move { post(&serve(&slot, request).await) });
    });
    scope().set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
    post(&Event::Started);
}
