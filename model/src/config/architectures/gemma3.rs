//! Gemma 3's text models: four norms in a block, GELU, and sliding layers that have a rotation of their own.

use serde_json::{Value, json};

use super::{Architecture, size_or, slides};
use crate::{Config, Error, Rope};

pub const ARCHITECTURE: Architecture =
    Architecture { model_type: "gemma3_text", gguf_name: "gemma3", describe };

fn describe(json: &Value, config: &mut Config) -> Result<(), Error> {
    if let Some(key) =
        ["attn_logit_softcapping", "final_logit_softcapping"].iter().find(|key| !json[key].is_null())
    {
        return Err(Error::Unsupported(format!("a model with {key:?}")));
    }
    (config.head_norms, config.output_norms, config.norm_offset) = (true, true, 1.0);
    config.tied_embedding = json["tie_word_embeddings"] != false;
    config.embedding_scale = (config.hidden as f32).sqrt();
    config.query_scale =
        (config.head_dim as f64 / json["query_pre_attn_scalar"].as_f64().unwrap_or(256.0)).sqrt() as f32;

    let period = size_or(json, "sliding_window_pattern", None).unwrap_or(6);
    let is_local = |layer: usize| slides(json, layer, !(layer + 1).is_multiple_of(period));
    config.slide(size_or(json, "sliding_window", Some(4096)), is_local);
    let rope = |kind: &str, older: Value| match &json["rope_parameters"][kind] {
        Value::Null => Rope::read(&older, config.head_dim),
        newer => Rope::read(&json!({"rope_parameters": newer}), config.head_dim),
    };
    let theta = |key: &str, default: f64| json[key].as_f64().unwrap_or(default);
    let global = rope(
        "full_attention",
        json!({"rope_theta": theta("rope_theta", 1e6), "rope_scaling": json["rope_scaling"]}),
    )?;
    let local = rope("sliding_attention", json!({"rope_theta": theta("rope_local_base_freq", 1e4)}))?;
    for (layer, attention) in config.attention.iter_mut().enumerate() {
        attention.rope = Some(if is_local(layer) { &local } else { &global }.clone());
    }
    Ok(())
}
