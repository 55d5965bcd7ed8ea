//! The worker that owns the model, so that the page never waits for it.

mod download;
mod gpu;
mod loaded;
mod page;
mod store;

use std::{cell::Cell, rc::Rc};

use burn_flex::{Flex, FlexDevice};
use burn_wgpu::{Wgpu, WgpuDevice};
use shared::Query;
use wasm_bindgen::prelude::*;
use web_sys::MessageEvent;
use worker::{Bundle, Event, Preference, Request, Running, Task};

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

/// What lasts from one request to the next.
#[derive(Default)]
struct Desk {
    runner: Cell<Option<Runner>>,
    cancelled: Cell<bool>,
}

/// `gpu` is a device, or the reason to use the CPU.
async fn load_from(
    mut download: Download,
    gpu: &Result<WgpuDevice, String>,
) -> Result<(Runner, Running), Failure> {
    let (device, calibration, runner) = match gpu {
        Ok(device) => {
            let loaded = Loaded::new(&mut download, device).await?;
            ("WebGPU".into(), loaded.card.calibration.clone(), Runner::Gpu(loaded.into()))
        }
        Err(why) => {
            let loaded = Loaded::new(&mut download, &FlexDevice).await?;
            (format!("CPU ({why})"), loaded.card.calibration.clone(), Runner::Cpu(loaded.into()))
        }
    };
    Ok((runner, Running { device, calibration, is_stored: download.keep().await, is_outdated: false }))
}

async fn load(preference: Preference, bundle: Bundle) -> Result<(Runner, Running), Failure> {
    let ((offered, stored), gpu) = (Download::choices(bundle).await, gpu::start(preference).await);
    let (failure, is_outdated) = match offered {
        Ok(offered) => match load_from(offered, &gpu).await {
            Ok(loaded) => return Ok(loaded),
            Err(failure) => (failure, true),
        },
        Err(failure) => (failure, false),
    };
    let Some(stored) = stored else { return Err(failure) };
    let (runner, running) = load_from(stored, &gpu).await.map_err(|_| failure)?;
    Ok((runner, Running { is_outdated, ..running }))
}

async fn run(desk: &Desk, task: Task, query: Query) -> Event {
    desk.cancelled.set(false);
    let mut runner = desk.runner.take().expect("the page loads the model first");
    let outcome = match &mut runner {
        Runner::Gpu(loaded) => loaded.run(task, query, &desk.cancelled).await,
        Runner::Cpu(loaded) => loaded.run(task, query, &desk.cancelled).await,
    };
    desk.runner.set(Some(runner));
    match outcome {
        Ok(outcome) => Event::Done { outcome, memory_bytes: memory_bytes() },
        Err(model::Error::Cancelled) => Event::Cancelled,
        Err(error @ (model::Error::Device(_) | model::Error::NotFinite)) => Event::Crashed(error.to_string()),
        Err(error) => Event::Refused(error.to_string()),
    }
}

async fn serve(desk: Rc<Desk>, request: Request) {
    match request {
        Request::Load { preference, bundle } => match load(preference, bundle).await {
            Ok((runner, running)) => {
                desk.runner.set(Some(runner));
                post(&Event::Loaded(running));
            }
            Err(failure) => post(&Event::Refused(failure)),
        },
        Request::Run(task, query) => post(&run(&desk, task, query).await),
        Request::Cancel => desk.cancelled.set(true),
    }
}

fn main() {
    std::panic::set_hook(Box::new(|panic| {
        console_error_panic_hook::hook(panic);
        post(&Event::Crashed(panic.payload_as_str().unwrap_or("an internal error").to_owned()));
    }));
    let desk = Rc::new(Desk::default());
    let on_message = Closure::<dyn Fn(MessageEvent)>::new(move |message: MessageEvent| {
        let request = serde_json::from_str(&message.data().as_string().unwrap_or_default())
            .expect("the page sends requests");
        wasm_bindgen_futures::spawn_local(serve(Rc::clone(&desk), request));
    });
    scope().set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
    post(&Event::Started);
}
