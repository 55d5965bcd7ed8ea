//! Deciding whether WebGPU can be trusted with the model.

use std::sync::Arc;

use burn::tensor::{Tensor, TensorData};
use burn_flex::{Flex, FlexDevice};
use burn_wgpu::{RuntimeOptions, Wgpu, WgpuDevice, graphics::WebGpu, init_setup_async};
use js_sys::{Function, Promise, Reflect, Set};
use kernels::{
    Arithmetic, Heads, Kernels, Linear, LoraPair, Mask, Precision, Qkv, Rotation, Rows, check::Random,
};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use worker::{Event, Preference};

use crate::page::post;

/// `Err` is the reason to use the CPU.
pub async fn start(preference: Preference) -> Result<WgpuDevice, String> {
    match preference {
        Preference::Cpu => return Err("WebGPU is off".into()),
        Preference::CpuAfterCrash => return Err("the first attempt failed".into()),
        _ => {}
    }
    // Burn panics when there is no adapter, or one without timestamps, so the browser is asked first.
    let adapter = probe().await.map_err(|_| "this browser offers no WebGPU")?;
    if adapter.is_software && preference == Preference::Auto {
        return Err("WebGPU is only emulated here".into());
    }
    if !adapter.has_timestamps {
        return Err("this GPU has no timestamp queries".into());
    }
    let device = WgpuDevice::default();
    let setup = init_setup_async::<WebGpu>(&device, RuntimeOptions::default()).await;
    setup
        .device
        .set_device_lost_callback(|_, cause| post(&Event::Crashed(format!("the GPU was lost: {cause}"))));
    // A shader that fails to compile is skipped in silence, and leaves stale data behind.
    let (found, expected) = (known_answer::<Wgpu>(&device).await, known_answer::<Flex>(&FlexDevice).await);
    match found.ok().zip(expected.ok()) {
        Some((found, expected)) if found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-3) => {
            // From here on nothing checks its results, so an error must end the work.
            let end_work = |cause| post(&Event::Crashed(format!("the GPU failed: {cause}")));
            setup.device.on_uncaptured_error(Arc::new(end_work));
            Ok(device)
        }
        _ => Err("WebGPU failed a check of its arithmetic".into()),
    }
}

struct Adapter {
    is_software: bool,
    has_timestamps: bool,
}

/// An error when there is no adapter. web-sys has WebGPU only behind an unstable flag.
async fn probe() -> Result<Adapter, JsValue> {
    let get = |object: &JsValue, key: &str| Reflect::get(object, &key.into());
    let gpu = get(&get(&js_sys::global(), "navigator")?, "gpu")?;
    let request: Promise = get(&gpu, "requestAdapter")?.dyn_into::<Function>()?.call0(&gpu)?.dyn_into()?;
    let adapter = JsFuture::from(request).await?;
    let info = get(&adapter, "info")?;
    let says =
        |object: &JsValue, key: &str, value: JsValue| get(object, key).is_ok_and(|found| found == value);
    Ok(Adapter {
        is_software: says(&info, "isFallbackAdapter", JsValue::TRUE)
            || says(&info, "architecture", "swiftshader".into()),
        has_timestamps: get(&adapter, "features")?.unchecked_into::<Set>().has(&"timestamp-query".into()),
    })
}

/// A block's operations on fixed numbers.
async fn known_answer<B: Kernels>(device: &B::Device) -> Result<Vec<f32>, model::Error> {
    let (tokens, head_dim) = (5, 16);
    let wave = |rows: usize, width: usize| -> Rows<B> {
        let values: Vec<f32> = (0..rows * width).map(|at| (at as f32 * 0.7).sin()).collect();
        Tensor::from_data(TensorData::new(values, [rows, width]), device)
    };
    let matrix = |shape, precision| B::matrix(Random::new(0).spread(shape, 1.0, precision), device);
    let x = B::activations(B::embed(&matrix([tokens, 70], Precision::BF16), &[4, 3, 2, 1, 0]));
    let lora = B::lora(LoraPair { a: wave(3, 70), b: wave(2 * head_dim, 3) }, 0.1);
    let frozen = matrix([2 * head_dim, 70], Precision::Nf4);
    let [x] = B::project(&x, [Linear { lora: Some(&lora), ..Linear::frozen(&frozen) }], Arithmetic::F32);
    let x = B::rms_norm(x, wave(1, 2 * head_dim).flatten(0, 1), 1e-5);
    let queries =
        B::rope(x.clone(), &Rotation { cos: wave(tokens, head_dim / 2), sin: wave(tokens, head_dim / 2) });
    let causal = Mask((1..=tokens).map(|end| std::iter::once(0..end).collect()).collect());
    let plan = B::attention_plan(&causal, Heads { queries: 2, keys: 1, size: head_dim }, device);
    let [keys, values] = [(); 2].map(|()| B::activations(wave(tokens, head_dim)));
    let attended = B::attend(Qkv { queries, keys, values }, &plan, Arithmetic::F32);
    // One token takes the kernel that decodes.
    let decoded = B::logits(wave(1, 70), &frozen, Arithmetic::F32);
    model::read_values(Tensor::cat(vec![B::rows(B::swiglu(x, attended)), decoded], 0)).await
}
