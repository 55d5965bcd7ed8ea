//! Headless Chromium, through the few WebDriver calls that the tests need.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

const QUIET: [&str; 6] = [
    "--headless",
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
}

fn post(url: &str, body: Value) -> Value {
    match ureq::post(url).send_json(body) {
        Ok(response) => response.into_json::<Value>().unwrap()["value"].take(),
        Err(ureq::Error::Status(_, response)) => panic!("{url}: {}", response.into_string().unwrap()),
        Err(error) => panic!("{error}"),
    }
}

impl Browser {
    pub fn start(flags: &[&str]) -> Self {
        let mut driver = Command::new("chromedriver")
            .arg("--port=0")
            .stdout(Stdio::piped())
            .spawn()
            .expect("chromedriver is on the PATH");
        let mut lines = BufReader::new(driver.stdout.take().unwrap()).lines().map_while(Result::ok);
        let port = lines.find_map(|line| {
            Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned())
        });
        thread::spawn(move || lines.count());
        let mut browser = Self { driver, session: format!("http://127.0.0.1:{}/session", port.unwrap()) };
        // Chromium refuses to start its sandbox as root.
        let sandbox = xtask::is_root().then_some("--no-sandbox");
        let arguments: Vec<&str> = QUIET.iter().chain(flags).copied().chain(sandbox).collect();
        let created = post(
            &browser.session,
            json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": arguments}}}}),
        );
        browser.session += &format!("/{}", created["sessionId"].as_str().unwrap());
        browser
    }

    fn call(&self, path: &str, body: Value) -> Value {
        post(&format!("{}/{path}", self.session), body)
    }

    pub fn visit(&self, url: &str) {
        self.call("url", json!({"url": url}));
    }

    /// Waits for an element, and gives its address in the protocol.
    pub fn find(&self, xpath: &str) -> String {
        let deadline = Instant::now() + Duration::from_secs(300);
        loop {
            if let Some(found) =
                self.call("elements", json!({"using": "xpath", "value": xpath}))[0].as_object()
            {
                return format!("element/{}", found.values().next().unwrap().as_str().unwrap());
            }
            assert!(Instant::now() < deadline, "no {xpath} appeared in: {}", self.text("//body"));
            thread::sleep(Duration::from_millis(200));
        }
    }

    pub fn text(&self, xpath: &str) -> String {
        let response =
            ureq::get(&format!("{}/{}/property/textContent", self.session, self.find(xpath))).call().unwrap();
        response.into_json::<Value>().unwrap()["value"].as_str().unwrap().to_owned()
    }

    /// Replaces the text of the field that has this label.
    pub fn fill(&self, label: &str, text: &str) {
        const SELECT_ALL_AND_DELETE: &str = "\u{e009}a\u{e000}\u{e003}";
        let field = self.find(&format!("//*[@id=//label[.='{label}']/@for]"));
        self.call(&format!("{field}/value"), json!({"text": format!("{SELECT_ALL_AND_DELETE}{text}")}));
    }

    pub fn press(&self, button: &str) {
        self.call(
            &format!("{}/click", self.find(&format!("//button[.='{button}' and not(@disabled)]"))),
            json!({}),
        );
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        ureq::delete(&self.session).call().ok();
        self.driver.kill().and_then(|()| self.driver.wait()).ok();
    }
}
