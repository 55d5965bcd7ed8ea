//! A model behind an OpenAI-compatible chat endpoint.

use std::{
    env,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use hub::http::{self, Fault};
use serde_json::{Value, json};
use support::{Error, Result};

use super::settings::{LlmSettings, key_variable};

const PATIENCE: Duration = Duration::from_secs(180);

pub struct Endpoint {
    section: &'static str,
    agent: ureq::Agent,
    url: String,
    model: String,
    key: Option<String>,
    /// Reasoning models refuse one.
    takes_temperature: AtomicBool,
    pub parallel: usize,
}

impl Endpoint {
    pub fn new(section: &'static str, settings: &LlmSettings) -> Result<Self> {
        let root = settings.url.trim_end_matches('/').trim_end_matches("/chat/completions");
        // A pasted key often ends in a line break.
        let key = env::var(key_variable(section))
            .map(|key| key.chars().filter(char::is_ascii_graphic).collect::<String>());
        Ok(Self {
            section,
            agent: http::config(root, PATIENCE).max_redirects(0).build().into(),
            url: format!("{root}/chat/completions"),
            model: settings.model.clone(),
            key: key.ok().filter(|key| !key.is_empty()),
            takes_temperature: true.into(),
            parallel: settings.parallel,
        })
    }

    pub fn identity(&self) -> [&str; 2] {
        [&self.url, &self.model]
    }

    /// `messages` are roles with their texts. A reply that `understand` rejects is an error, and never a result.
    pub fn ask<T>(&self, messages: &[(&str, String)], understand: fn(&str) -> Option<T>) -> Result<T> {
        let messages: Vec<Value> =
            messages.iter().map(|(role, text)| json!({"role": role, "content": text})).collect();
        let reply = self.send(&messages)?;
        let parsed: Value = serde_json::from_str(&self.without_key(&reply)).unwrap_or_default();
        let text = parsed["choices"][0]["message"]["content"].as_str();
        let after_thoughts = text.and_then(|text| text.rsplit("</think>").next());
        after_thoughts.and_then(|text| understand(text.trim())).ok_or_else(|| {
            let said = format!("{:.200}", text.map_or_else(|| self.without_key(&reply), str::to_owned));
            Error::Failure(format!(
                "the {0} gave no usable reply: {said:?}. Run again to resume, or choose another {0}.model",
                self.section
            ))
        })
    }

    /// A server may quote the key that it refuses.
    fn without_key(&self, text: &str) -> String {
        self.key.as_ref().map_or(text.to_owned(), |key| text.replace(key, "[the key]"))
    }

    fn send(&self, messages: &[Value]) -> Result<String> {
        let (mut body, has_temperature) =
            (json!({"model": self.model, "messages": messages}), self.takes_temperature.load(Relaxed));
        if has_temperature {
            body["temperature"] = 0.into();
        }
        let reply = http::retry(|| {
            let authorised = |request: ureq::RequestBuilder<_>, key| {
                request.header("Authorization", format!("Bearer {key}"))
            };
            let request = self.key.iter().fold(self.agent.post(&self.url), authorised);
            Ok(http::successful(request.send_json(&body)?)?.body_mut().read_to_string()?)
        });
        match reply {
            Ok(reply) => Ok(reply),
            Err(Fault::Status(status, mut reply)) => {
                let said = self.without_key(&reply.body_mut().read_to_string().unwrap_or_default());
                if has_temperature
                    && matches!(status, 400 | 422)
                    && said.to_lowercase().contains("temperature")
                {
                    self.takes_temperature.store(false, Relaxed);
                    return self.send(messages);
                }
                Err(self.explain(status, &said))
            }
            Err(other) => Err(self.failure(&format!("{}: {other}", self.url))),
        }
    }

    fn explain(&self, status: u16, said: &str) -> Error {
        let (Self { section, url, .. }, parsed) =
            (self, serde_json::from_str::<Value>(said).unwrap_or_default());
        let reason = parsed["error"]["message"].as_str().unwrap_or(said).trim().trim_end_matches('.');
        let cause =
            format!("{url} answers HTTP {status}{}{reason:.300}", if reason.is_empty() { "" } else { ": " });
        match status {
            401 | 403 => Error::Input(format!("{cause}. Set {} to a valid key", key_variable(section))),
            400 | 404 | 422 => Error::Input(format!("{cause}. Check {section}.url and {section}.model")),
            _ => self.failure(&cause),
        }
    }

    fn failure(&self, cause: &str) -> Error {
        Error::Failure(format!(
            "the {} failed: {cause}. Its earlier replies are kept, so run again to resume",
            self.section
        ))
    }
}
