//! The page gives the command's numbers, on whichever device works.

use tests::{
    QUESTION,
    browser::{Browser, SOFTWARE_WEBGPU},
    command::Scratch,
};

use crate::{DEVICE, assert_matches_the_command, site::Site};

/// No `shader-f16`, and WebGPU's default limits.
const BARE_ADAPTER: &str = "
    const request = GPUAdapter.prototype.requestDevice;
    Object.defineProperty(GPUAdapter.prototype, 'features', { value: new Set(['timestamp-query']) });
    GPUAdapter.prototype.requestDevice = function () { return request.call(this, { requiredFeatures: this.features }); };";
const NO_TIMESTAMPS: &str = "Object.defineProperty(GPUAdapter.prototype, 'features', { value: new Set() });";
const INVALID_SHADERS: &str = "
    const create = GPUDevice.prototype.createShaderModule;
    GPUDevice.prototype.createShaderModule = function () { return create.call(this, { code: 'nonsense' }); };";
/// A message of 0 destroys it, and one of 1 makes an error that nothing catches.
const LOSABLE_DEVICE: &str = "
    const request = GPUAdapter.prototype.requestDevice;
    GPUAdapter.prototype.requestDevice = async function (options) {
        const device = await request.call(this, options);
        new BroadcastChannel('lose').onmessage = ({ data }) => data ? device.createBuffer({ size: 4, usage: 0 }) : device.destroy();
        return device;
    };";

#[track_caller]
fn assert_runs_on(browser: &Browser, device: &str) {
    let badge = browser.text(DEVICE);
    assert!(badge.starts_with(device), "{badge}");
}

#[test]
#[ignore = "needs the built page"]
fn the_shipped_model_runs_on_the_cpu() {
    // A software adapter is slower than the CPU path, so the page must pass it over.
    let site = Site::shipped();
    let browser = site.open(&SOFTWARE_WEBGPU, "");
    for question in [QUESTION, "who painted the bridge"] {
        assert_matches_the_command(&browser, &Scratch::default(), question);
    }
    assert_runs_on(&browser, "CPU");
    assert_ne!(browser.script("return document.title"), "ran");
    assert!(browser.text("//*[@id='passages']").contains("<script>"));
    assert_eq!(site.requests_for("/x/"), site.requests_for("/"));
    assert_eq!(site.requests_for("Velmont"), 0);
}

#[test]
#[ignore = "needs the built page"]
fn a_tiny_model_runs_on_webgpu_and_without_it() {
    let scratch = Scratch::default();
    for (flags, sabotage, device) in [
        (&SOFTWARE_WEBGPU[..], BARE_ADAPTER, "WebGPU"),
        (&SOFTWARE_WEBGPU[..], NO_TIMESTAMPS, "CPU (this GPU has no timestamp"),
        (&SOFTWARE_WEBGPU[..], INVALID_SHADERS, "CPU"),
        (&["--disable-gpu"][..], "", "CPU"),
    ] {
        let site = Site::tiny(&scratch, sabotage);
        let browser = site.open(flags, "?device=webgpu");
        assert_matches_the_command(&browser, &scratch, QUESTION);
        assert_runs_on(&browser, device);
    }
}

#[test]
#[ignore = "needs the built page"]
fn a_lost_or_failing_device_hands_over_to_the_cpu() {
    let scratch = Scratch::default();
    let site = Site::tiny(&scratch, LOSABLE_DEVICE);
    for message in [0, 1] {
        let browser = site.open(&SOFTWARE_WEBGPU, "?device=webgpu");
        assert_matches_the_command(&browser, &scratch, QUESTION);
        assert_runs_on(&browser, "WebGPU");
        browser.script(&format!("new BroadcastChannel('lose').postMessage({message})"));
        assert_matches_the_command(&browser, &scratch, "who painted the bridge");
        assert_runs_on(&browser, "CPU (the first attempt failed)");
    }
}

#[test]
#[ignore = "needs the built page"]
fn firefox_runs_the_shipped_model() {
    let (site, browser) = (Site::shipped(), Browser::firefox());
    browser.visit(&site.url);
    assert_matches_the_command(&browser, &Scratch::default(), QUESTION);
}
