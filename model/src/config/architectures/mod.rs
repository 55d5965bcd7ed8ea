//! The families of base models, each as what it changes in a Llama.

mod gemma3;
mod llama;
mod mistral;
mod phi3;
mod qwen2;
mod qwen3;
mod smollm3;

use serde_json::Value;

use crate::{Config, Error};

#[derive(Debug)]
pub struct Architecture {
    /// As `config.json` has it.
    pub model_type: &'static str,
    /// What llama.cpp calls it.
    pub gguf_name: &'static str,
    /// Changes what `config.json` would mean for a Llama.
    pub(crate) describe: fn(&Value, &mut Config) -> Result<(), Error>,
}

impl PartialEq for Architecture {
    fn eq(&self, other: &Self) -> bool {
        self.model_type == other.model_type
    }
}

const ALL: [&Architecture; 7] = [
    &llama::ARCHITECTURE,
    &mistral::ARCHITECTURE,
    &qwen2::ARCHITECTURE,
    &qwen3::ARCHITECTURE,
    &phi3::ARCHITECTURE,
    &gemma3::ARCHITECTURE,
    &smollm3::ARCHITECTURE,
];

pub(crate) fn of(json: &Value) -> Result<&'static Architecture, Error> {
    let Some(model_type) = json["model_type"].as_str() else {
        return Err(Error::Unsupported("an architecture without \"model_type\" in config.json".into()));
    };
    let known = ALL.into_iter().find(|known| known.model_type == model_type);
    known.ok_or_else(|| Error::Unsupported(format!("the architecture {model_type:?}")))
}

/// A size that `config.json` may leave out, or set to null for none.
fn size_or(json: &Value, key: &str, default: Option<usize>) -> Option<usize> {
    json.get(key).map_or(default, |size| size.as_u64().map(|size| size as usize)).filter(|&size| size > 0)
}

/// Whether a layer sees only the last tokens: by `layer_types`, and without that by `rule`.
fn slides(json: &Value, layer: usize, rule: bool) -> bool {
    json["layer_types"][layer].as_str().map_or(rule, |kind| kind == "sliding_attention")
}
