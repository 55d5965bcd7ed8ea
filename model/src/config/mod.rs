//! A checkpoint's `config.json`.

mod architectures;

use serde::Deserialize;
use serde_json::Value;

pub use self::architectures::Architecture;
use crate::{Error, Precision, Rope, activation::Activation, bundle::CONFIG_FILE as FILE};

/// How one layer attends.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Attention {
    /// Without one, the layer knows no positions.
    pub rope: Option<Rope>,
    /// A token sees only so many, itself included.
    pub span: Option<usize>,
}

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
    pub architecture: &'static Architecture,
    pub epsilon: f32,
    pub tied_embedding: bool,
    /// For each layer.
    pub attention: Vec<Attention>,
    /// Each head's queries and keys are normalised.
    pub head_norms: bool,
    /// So are the outputs of attention and of the MLP.
    pub output_norms: bool,
    /// What is added to a norm's stored weights.
    pub norm_offset: f32,
    /// For queries, keys and values.
    pub(crate) attention_bias: bool,
    /// The matrices that share an input are stored as one.
    pub(crate) fused: bool,
    pub(crate) activation: Activation,
    pub(crate) embedding_scale: f32,
    /// Beside 1 / √head_dim. It needs `head_norms`, into whose weights it goes.
    pub(crate) query_scale: f32,
    pub end_tokens: Vec<u32>,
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

    #[serde(default)]
    eos_token_id: Value,
}

impl Config {
    pub fn parse(json: &[u8]) -> Result<Self, Error> {
        let value: Value = serde_json::from_slice(json).map_err(|error| Error::damaged(FILE, error))?;
        let architecture = architectures::of(&value)?;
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
        let rope = Rope::read(&value, head_dim)?;
        let mut config = Self {
            layers: raw.num_hidden_layers,
            hidden: raw.hidden_size,
            intermediate: raw.intermediate_size,
            heads,
            kv_heads,
            head_dim,
            vocabulary: raw.vocab_size,
            window: raw.max_position_embeddings.unwrap_or(2048).min(rope.reach),
            architecture,
            precision: match value["dtype"].as_str().or(value["torch_dtype"].as_str()) {
                Some("bfloat16") => Precision::BF16,
                _ => Precision::F32,
            },
            epsilon: raw.rms_norm_eps.unwrap_or(1e-6),
            tied_embedding: raw.tie_word_embeddings.unwrap_or(false),
            attention: vec![Attention { rope: Some(rope), span: None }; raw.num_hidden_layers],
            head_norms: false,
            output_norms: false,
            norm_offset: 0.0,
            attention_bias: false,
            fused: false,
            activation: activation(&value)?,
            embedding_scale: 1.0,
            query_scale: 1.0,
            end_tokens: end_tokens.iter().filter_map(|id| u32::deserialize(id).ok()).collect(),
        };
        (architecture.describe)(&value, &mut config).map(|()| config)
    }

    /// Gives a span to the layers that `slides` picks.
    pub(crate) fn slide(&mut self, span: Option<usize>, slides: impl Fn(usize) -> bool) {
        for (layer, attention) in self.attention.iter_mut().enumerate() {
            attention.span = span.filter(|_| slides(layer));
        }
    }
}

fn activation(config: &Value) -> Result<Activation, Error> {
    match config["hidden_activation"].as_str().or(config["hidden_act"].as_str()) {
        None | Some("silu") => Ok(Activation::Silu),
        Some("gelu_pytorch_tanh") => Ok(Activation::Gelu),
        Some(other) => Err(Error::Unsupported(format!("the activation {other:?}"))),
    }
}

fn refuse_unsupported(config: &Value) -> Result<(), Error> {
    let switches = ["attention_bias", "mlp_bias", "rope_interleaved", "use_bidirectional_attention"];
    match switches.into_iter().find(|&switch| config[switch] == true) {
        Some(switch) => Err(Error::Unsupported(format!("a model with {switch:?}"))),
        None if config["quantization_config"].is_null() => Ok(()),
        None => Err(Error::Unsupported("a checkpoint that is already quantised".into())),
    }
}
