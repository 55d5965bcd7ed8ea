//! A checkpoint's `config.json`.

use std::f64::consts::TAU;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{Error, Precision};

const FILE: &str = "config.json";

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Config {
    pub layers: usize,
    pub hidden: usize,
    pub intermediate: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_dim: usize,
    pub vocabulary: usize,
    /// The most tokens that the model was trained to read.
    pub window: usize,
    /// What the checkpoint says that its weights are in. Only estimates rely on it.
    pub precision: Precision,
    pub(crate) epsilon: f32,
    pub(crate) tied_embedding: bool,
    /// Qwen3 normalises each head's queries and keys.
    pub head_norms: bool,
    /// Radians for each position, for each pair of a head's features.
    pub(crate) rope_frequencies: Vec<f32>,
    pub(crate) end_tokens: Vec<u32>,
}

#[derive(Deserialize)]
struct Raw {
    num_hidden_layers: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    vocab_size: usize,
    max_position_embeddings: Option<usize>,
    rms_norm_eps: Option<f32>,
    tie_word_embeddings: Option<bool>,
    rope_theta: Option<f64>,
    rope_scaling: Option<Map<String, Value>>,
    rope_parameters: Option<Map<String, Value>>,
    #[serde(default)]
    eos_token_id: Value,
}

impl Config {
    pub fn parse(json: &[u8]) -> Result<Self, Error> {
        let value: Value = serde_json::from_slice(json).map_err(|error| Error::damaged(FILE, error))?;
        refuse_unsupported(&value)?;
        let raw = Raw::deserialize(&value).map_err(|error| Error::damaged(FILE, error))?;
        let heads = raw.num_attention_heads;
        let kv_heads = raw.num_key_value_heads.unwrap_or(heads);
        let head_dim = raw.head_dim.unwrap_or(raw.hidden_size / heads.max(1));
        let sizes = [raw.num_hidden_layers, raw.hidden_size, raw.intermediate_size, raw.vocab_size];
        let in_range = |size: &usize| (1..1 << 24).contains(size);
        if !sizes.iter().chain(&[heads, kv_heads, head_dim]).all(in_range)
            || raw.num_hidden_layers > 4096
            || !heads.is_multiple_of(kv_heads)
            || !head_dim.is_multiple_of(2)
        {
            return Err(Error::damaged(FILE, "its sizes do not describe a model"));
        }
        let end_tokens =
            raw.eos_token_id.as_array().map_or(std::slice::from_ref(&raw.eos_token_id), Vec::as_slice);
        Ok(Self {
            layers: raw.num_hidden_layers,
            hidden: raw.hidden_size,
            intermediate: raw.intermediate_size,
            heads,
            kv_heads,
            head_dim,
            vocabulary: raw.vocab_size,
            window: raw.max_position_embeddings.unwrap_or(2048),
            precision: match value["dtype"].as_str().or(value["torch_dtype"].as_str()) {
                Some("bfloat16") => Precision::BF16,
                _ => Precision::F32,
            },
            epsilon: raw.rms_norm_eps.unwrap_or(1e-6),
            tied_embedding: raw.tie_word_embeddings.unwrap_or(false),
            head_norms: value["model_type"] == "qwen3",
            rope_frequencies: rope_frequencies(&raw, head_dim)?,
            end_tokens: end_tokens.iter().filter_map(|id| u32::deserialize(id).ok()).collect(),
        })
    }
}

fn refuse_unsupported(config: &Value) -> Result<(), Error> {
    let unsupported = |what: String| Err(Error::Unsupported(what));
    match config["model_type"].as_str() {
        Some("llama" | "qwen3") => {}
        Some(other) => return unsupported(format!("the architecture {other:?}")),
        None => return unsupported(format!("an architecture without \"model_type\" in {FILE}")),
    }
    if let Some(activation) = config["hidden_act"].as_str().filter(|&name| name != "silu") {
        return unsupported(format!("the activation {activation:?}"));
    }
    for switch in ["attention_bias", "mlp_bias", "use_sliding_window", "rope_interleaved"] {
        if config[switch] == true {
            return unsupported(format!("a model with {switch:?}"));
        }
    }
    if !config["quantization_config"].is_null() {
        return unsupported("a checkpoint that is already quantised".into());
    }
    Ok(())
}

fn rope_frequencies(raw: &Raw, head_dim: usize) -> Result<Vec<f32>, Error> {
    let rope = Value::Object(
        raw.rope_scaling.as_ref().or(raw.rope_parameters.as_ref()).cloned().unwrap_or_default(),
    );
    let number =
        |key: &str| rope[key].as_f64().ok_or_else(|| Error::damaged(FILE, format!("RoPE has no {key:?}")));
    let theta = rope["rope_theta"].as_f64().or(raw.rope_theta).unwrap_or(10_000.0);
    let plain = (0..head_dim / 2).map(|pair| theta.powf(-2.0 * pair as f64 / head_dim as f64));
    match rope["rope_type"].as_str().or(rope["type"].as_str()).unwrap_or("default") {
        "default" => Ok(plain.map(|frequency| frequency as f32).collect()),
        "llama3" => {
            let (factor, window) = (number("factor")?, number("original_max_position_embeddings")?);
            let (low, high) = (number("low_freq_factor")?, number("high_freq_factor")?);
            // Pairs that turn fewer than `low` times in the original window slow by `factor`, those
            // that turn more than `high` times stay, and the rest blend.
            let scaled = |frequency: f64| {
                let kept = ((window * frequency / TAU - low) / (high - low)).clamp(0.0, 1.0);
                (frequency * (kept + (1.0 - kept) / factor)) as f32
            };
            Ok(plain.map(scaled).collect())
        }
        other => Err(Error::Unsupported(format!("RoPE scaling of the kind {other:?}"))),
    }
}
