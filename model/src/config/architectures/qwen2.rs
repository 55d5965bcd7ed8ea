//! Qwen2 and 2.5: queries, keys and values have a bias.

use serde_json::Value;

use super::{Architecture, size_or, slides};
use crate::Config;

pub const ARCHITECTURE: Architecture = Architecture {
    model_type: "qwen2",
    gguf_name: "qwen2",
    describe: |json, config| {
        config.attention_bias = true;
        slide_late_layers(json, config);
        Ok(())
    },
};

pub fn slide_late_layers(json: &Value, config: &mut Config) {
    let span = size_or(json, "sliding_window", Some(4096)).filter(|_| json["use_sliding_window"] == true);
    let first = json["max_window_layers"].as_u64().unwrap_or(28) as usize;
    config.slide(span, |layer| slides(json, layer, layer >= first));
}
