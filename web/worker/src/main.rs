//! The worker that owns the model, so that the page never waits for it.

mod download;
mod gpu;
mod loaded;
mod page;
mod store;

use std::{cell::Cell, rc::Rc};

use burn_flex::{Flex, FlexDevice};
use burn_wgpu::Wgpu;
use wasm_bindgen::prelude::*;
use web_sys::MessageEvent;
use worker::{Event, OwnBundle, Preference, Request};

use crate::{
    download::Download,
    loaded::Loaded,
    page::{Failure, post, scope},
};

enum Runner {
    Gpu(Box<Loaded<Wgpu>>),
    Cpu(Box<Loaded<Flex>>),
}

fn memory_bytes() -> u64 {
    let memory: js_sys::WebAssembly::Memory = wasm_bindgen::memory().unchecked_into();
    memory.buffer().unchecked_into::<js_sys::ArrayBuffer>().byte_length().into()
}

/// With the device's name.
async fn load(preference: Preference, own: Option<OwnBundle>) -> Result<(Runner, String), Failure> {
    let download = Download::start(own).await?;
    Ok(match gpu::start(preference).await {
        Ok(device) => (Runner::Gpu(Box::new(Loaded::new(download, device).await?)), "WebGPU".into()),
        Err(why) => (Runner::Cpu(Box::new(Loaded::new(download, FlexDevice).await?)), format!("CPU ({why})")),
    })
}

async fn serve(slot: &Cell<Option<Runner>>, request: Request) -> Event {
    match request {
        Request::Load { preference, own } => match load(preference, own).await {
            Ok((runner, device)) => {
                slot.set(Some(runner));
                Event::Loaded { device }
            }
            Err(failure) => Event::Refused(failure),
        },
        Request::Run(task, query) => {
            let mut runner = slot.take().expect("the page loads the model first");
            let outcome = match &mut runner {
                Runner::Gpu(loaded) => loaded.run(task, query).await,
                Runner::Cpu(loaded) => loaded.run(task, query).await,
            };
            slot.set(Some(runner));
            match outcome {
                Ok(outcome) => Event::Done { outcome, memory_bytes: memory_bytes() },
                Err(error @ (model::Error::Device(_) | model::Error::NotFinite)) => {
                    Event::Crashed(error.to_string())
                }
                Err(error) => Event::Refused(error.to_string()),
            }
        }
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
