//! Headless Chromium and Firefox, through the few WebDriver calls that the tests need.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

const QUIET: [&str; 7] = [
    "--headless",
    "--window-size=1366,900",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];
pub const SOFTWARE_WEBGPU: [&str; 2] = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"];

pub struct Browser {
    driver: Child,
    session: String,
    /// How long `find` waits.
    pub patience: Duration,
}

fn post(url: &str, body: Value) -> Value {
    value_of(driver_agent().post(url).send_json(body))
}

fn driver_agent() -> ureq::Agent {
    ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into()
}

fn value_of(reply: Result<ureq::http::Response<ureq::Body>, ureq::Error>) -> Value {
    let (head, body) = reply.unwrap().into_parts();
    let mut said: Value = body.into_with_config().read_json().unwrap();
    assert!(head.status.is_success(), "{said}");
    said["value"].take()
}

const PATIENCE: Duration = Duration::from_secs(300);

impl Browser {
    pub fn chromium(flags: &[&str]) -> Self {
        // Chromium refuses to start its sandbox as root.
        let sandbox = xtask::is_root().then_some("--no-sandbox");
        let arguments: Vec<&str> = QUIET.iter().chain(flags).copied().chain(sandbox).collect();
        Self::start(
            "chromedriver",
            "successfully on port ",
            json!({"goog:chromeOptions": {"args": arguments}}),
        )
    }

    pub fn firefox() -> Self {
        Self::start(
            "geckodriver",
            "Listening on 127.0.0.1:",
            json!({"moz:firefoxOptions": {"args": ["-headless"]}}),
        )
    }

    /// The driver prints its port after `announcement`.
    fn start(program: &str, announcement: &str, capabilities: Value) -> Self {
        let driver = Command::new(program).arg("--port=0").stdout(Stdio::piped()).spawn();
        let mut driver = driver.unwrap_or_else(|error| panic!("{program} is not on the PATH: {error}"));
        let mut lines = BufReader::new(driver.stdout.take().unwrap()).lines().map_while(Result::ok);
        let port =
            lines.find_map(|line| Some(line.split_once(announcement)?.1.trim_end_matches('.').to_owned()));
        thread::spawn(move || lines.count());
        let session = format!("http://127.0.0.1:{}/session", port.unwrap());
        let mut browser = Self { driver, session, patience: PATIENCE };
        let created = post(&browser.session, json!({"capabilities": {"alwaysMatch": capabilities}}));
        browser.session += &format!("/{}", created["sessionId"].as_str().unwrap());
        browser.call("timeouts", json!({"script": PATIENCE.as_secs() * 1000}));
        browser
    }

    fn call(&self, path: &str, body: Value) -> Value {
        post(&format!("{}/{path}", self.session), body)
    }

    /// Always a new load, even when only the fragment differs.
    pub fn visit(&self, url: &str) {
        self.call("url", json!({"url": "about:blank"}));
        self.call("url", json!({"url": url}));
    }

    pub fn reload(&self) {
        self.call("refresh", json!({}));
    }

    pub fn back(&self) {
        self.call("back", json!({}));
    }

    /// Waits for an element, and gives its address in the protocol.
    pub fn find(&self, xpath: &str) -> String {
        let deadline = Instant::now() + self.patience;
        loop {
            if let Some(found) =
                self.call("elements", json!({"using": "xpath", "value": xpath}))[0].as_object()
            {
                return format!("element/{}", found.values().next().unwrap().as_str().unwrap());
            }
            assert!(Instant::now() < deadline, "no {xpath} appeared in: {}", self.text("//body"));
            thread::sleep(Duration::from_millis(100));
        }
    }

    pub fn has(&self, xpath: &str) -> bool {
        self.call("elements", json!({"using": "xpath", "value": xpath}))[0].is_object()
    }

    pub fn property(&self, xpath: &str, name: &str) -> String {
        let response =
            driver_agent().get(format!("{}/{}/property/{name}", self.session, self.find(xpath))).call();
        value_of(response).as_str().unwrap().to_owned()
    }

    pub fn text(&self, xpath: &str) -> String {
        self.property(xpath, "textContent")
    }

    /// Runs a function's body in the page, and waits for what it returns.
    pub fn script(&self, body: &str) -> Value {
        self.call("execute/sync", json!({"script": body, "args": []}))
    }

    /// Only in Chromium.
    pub fn devtools(&self, command: &str, parameters: Value) {
        self.call("goog/cdp/execute", json!({"cmd": command, "params": parameters}));
    }

    pub fn resize(&self, width: u32, height: u32) {
        let screen = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
    }

    pub fn type_into(&self, xpath: &str, keys: &str) {
        self.call(&format!("{}/value", self.find(xpath)), json!({"text": keys}));
    }

    pub fn choose(&self, label: &str, files: &[impl AsRef<Path>]) {
        let paths: Vec<String> = files.iter().map(|path| path.as_ref().display().to_string()).collect();
        self.type_into(&format!("//label[.='{label}']/input"), &paths.join("\n"));
    }

    pub fn click(&self, xpath: &str) {
        self.call(&format!("{}/click", self.find(xpath)), json!({}));
    }

    /// Replaces the text of the field that has this label.
    pub fn fill(&self, label: &str, text: &str) {
        const SELECT_ALL: &str = "\u{e009}a";
        const BACKSPACE: &str = "\u{e003}";
        // Firefox holds Control down until the call ends.
        self.type_into(&field(label), SELECT_ALL);
        self.type_into(&field(label), &format!("{BACKSPACE}{text}"));
    }

    /// As `fill`, in one edit. Only in Chromium.
    pub fn paste(&self, label: &str, text: &str) {
        self.fill(label, "");
        self.devtools("Input.insertText", json!({"text": text}));
    }

    pub fn value(&self, label: &str) -> String {
        self.property(&field(label), "value")
    }

    pub fn press(&self, button: &str) {
        self.click(&format!("//button[.='{button}' and not(@disabled) and not(@hidden)]"));
    }
}

fn field(label: &str) -> String {
    format!("//*[@id=//label[.='{label}']/@for]")
}

impl Drop for Browser {
    fn drop(&mut self) {
        driver_agent().delete(&self.session).call().ok();
        self.driver.kill().and_then(|()| self.driver.wait()).ok();
    }
}
