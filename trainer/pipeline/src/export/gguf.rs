//! The merged model as llama.cpp and Ollama load it, in f16.

use std::{fs::File, io::BufWriter, path::Path};

use backbone::{Base, StoredAdapter, special_token};
use gguf_rs_lib::{
    format::{GGUFHeader, GGUFTensorType, Metadata, MetadataArray, MetadataValue},
    tensor::{TensorData, TensorInfo, TensorShape},
    writer::GGUFFileWriter,
};
use model::{Config, Precision, Rope, TensorSpec, Weights, bundle::TOKENIZER_FILE};
use support::{Error, Progress, Result, files};

use super::{
    Merger, chat,
    vocabulary::{Merging, Vocabulary},
    write_new,
};

const FILE: &str = "model.gguf";
const ALIGNMENT: u64 = 32;

/// The checkpoint's name for each module, and llama.cpp's.
const NAMES: [(&str, &str); 17] = [
    ("model.embed_tokens", "token_embd"),
    ("lm_head", "output"),
    ("model.norm", "output_norm"),
    ("model.layers", "blk"),
    ("input_layernorm", "attn_norm"),
    ("pre_feedforward_layernorm", "ffn_norm"),
    ("post_feedforward_layernorm", "post_ffw_norm"),
    ("self_attn.qkv_proj", "attn_qkv"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("self_attn.", "attn_"),
    ("mlp.gate_up_proj", "ffn_up"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

fn name_of(tensor: &TensorSpec, config: &Config) -> String {
    let after_attention =
        ("post_attention_layernorm", if config.output_norms { "post_attention_norm" } else { "ffn_norm" });
    NAMES
        .into_iter()
        .chain([after_attention])
        .fold(tensor.name.clone(), |name, (theirs, ours)| name.replace(theirs, ours))
}

fn precision_of(shape: &[usize]) -> (Precision, GGUFTensorType) {
    if shape.len() == 2 {
        (Precision::F16, GGUFTensorType::F16)
    } else {
        (Precision::F32, GGUFTensorType::F32)
    }
}

/// The rotation of the layers that see everything, or with none of those, the first.
fn main_rope(config: &Config) -> Option<&Rope> {
    config
        .attention
        .iter()
        .filter(|layer| layer.rope.is_some())
        .min_by_key(|layer| layer.span.is_some())?
        .rope
        .as_ref()
}

fn is_uniform(rope: &Rope) -> bool {
    rope.amplitude == 1.0 && rope.slowing.windows(2).all(|pair| pair[0] == pair[1])
}

/// The vectors that say how much each pair of features is slowed.
fn rope_tensors(config: &Config) -> Vec<(&'static str, Vec<f32>)> {
    let names: &[&str] = match config.architecture.gguf_name {
        "phi3" => &["rope_factors_long.weight", "rope_factors_short.weight"],
        _ => &["rope_freqs.weight"],
    };
    let slowing = main_rope(config)
        .filter(|rope| !is_uniform(rope))
        .map(|rope| rope.slowing.iter().map(|&by| by as f32).collect::<Vec<_>>());
    names.iter().filter_map(|&name| Some((name, slowing.clone()?))).collect()
}

/// For a Llama, llama.cpp pairs neighbouring features where the checkpoint pairs a head's halves. It adds nothing to a norm's weights.
fn as_expected(name: &str, weights: Weights, config: &Config) -> Weights {
    let (size, Weights { shape, precision, .. }) = (config.head_dim, &weights);
    if ["llama", "smollm3"].contains(&config.architecture.gguf_name)
        && ["attn_q.weight", "attn_k.weight"].iter().any(|end| name.ends_with(end))
    {
        Weights::from_rows(*shape, *precision, |row| {
            weights.row(row - row % size + row % size / 2 + row % 2 * (size / 2))
        })
    } else if name.ends_with("norm.weight") {
        Weights::from_rows(*shape, *precision, |row| {
            weights.row(row).iter().map(|weight| weight + config.norm_offset).collect()
        })
    } else {
        weights
    }
}

fn list<T>(values: Vec<T>, each: fn(T) -> MetadataValue) -> MetadataValue {
    let values: Vec<MetadataValue> = values.into_iter().map(each).collect();
    let kind = values.first().unwrap_or(&MetadataValue::String(String::new())).value_type();
    MetadataValue::Array(MetadataArray::new(kind, values).expect("they are of one kind").into())
}

fn describe_model(config: &Config, metadata: &mut Metadata) {
    let family = config.architecture.gguf_name;
    metadata.insert("general.architecture".into(), MetadataValue::String(family.into()));
    metadata.insert("general.file_type".into(), MetadataValue::U32(1));
    let (rope, sliding) = (main_rope(config), config.attention.iter().find(|layer| layer.span.is_some()));
    let sizes = [
        ("context_length", Some(config.window)),
        ("block_count", Some(config.layers)),
        ("embedding_length", Some(config.hidden)),
        ("feed_forward_length", Some(config.intermediate)),
        ("attention.head_count", Some(config.heads)),
        ("attention.head_count_kv", Some(config.kv_heads)),
        ("attention.key_length", Some(config.head_dim)),
        ("attention.value_length", Some(config.head_dim)),
        ("attention.sliding_window", sliding.and_then(|layer| layer.span)),
        ("rope.dimension_count", rope.map(|rope| 2 * rope.slowing.len())),
    ];
    let stretch =
        rope.filter(|rope| is_uniform(rope)).and_then(|rope| rope.slowing.first()).filter(|&&by| by != 1.0);
    let numbers = [
        ("attention.layer_norm_rms_epsilon", Some(config.epsilon)),
        ("rope.freq_base", rope.map(|rope| rope.theta as f32)),
        ("rope.freq_base_swa", sliding.and_then(|layer| Some(layer.rope.as_ref()?.theta as f32))),
        ("rope.scaling.attn_factor", rope.map(|rope| rope.amplitude)),
        ("rope.scaling.factor", stretch.map(|&by| by as f32)),
    ];
    let sizes = sizes.map(|(key, size)| (key, size.map(|size| MetadataValue::U32(size as u32))));
    let all = sizes.into_iter().chain(numbers.map(|(key, number)| (key, number.map(MetadataValue::F32))));
    for (key, value) in all.filter_map(|(key, value)| Some((key, value?))) {
        metadata.insert(format!("{family}.{key}"), value);
    }
}

fn describe_tokenizer(merger: &Merger, base: &Base, metadata: &mut Metadata) -> Result<()> {
    let Vocabulary { tokens, kinds, merging } =
        Vocabulary::read(&base.file(TOKENIZER_FILE)?, base.config.vocabulary)?;
    let (start, settings, stop) =
        (merger.prompter.start_text(), base.tokenizer_settings()?, merger.stop_token()?);
    let first = if start.is_empty() { special_token(&settings, "bos_token") } else { start.clone() };
    metadata.insert("tokenizer.chat_template".into(), MetadataValue::String(chat::jinja(&merger.prompter)));
    let mut set = |key: &str, value| metadata.insert(format!("tokenizer.ggml.{key}"), value);
    let end = base.config.end_tokens.first().copied().unwrap_or(stop);
    set(
        "bos_token_id",
        MetadataValue::U32(tokens.iter().position(|token| *token == first).map_or(end, |id| id as u32)),
    );
    set("eos_token_id", MetadataValue::U32(end));
    set("eot_token_id", MetadataValue::U32(stop));
    set("add_bos_token", MetadataValue::Bool(!start.is_empty()));
    set("tokens", list(tokens, MetadataValue::String));
    set("token_type", list(kinds, MetadataValue::I32));
    match merging {
        Merging::ByteLevel { merges, splitter } => {
            set("model", MetadataValue::String("gpt2".into()));
            set("pre", MetadataValue::String(splitter.into()));
            set("merges", list(merges, MetadataValue::String));
        }
        Merging::SentencePiece { scores, adds_space } => {
            set("model", MetadataValue::String("llama".into()));
            set("scores", list(scores, MetadataValue::F32));
            set("add_space_prefix", MetadataValue::Bool(adds_space));
        }
    }
    Ok(())
}

/// Writes `model.gguf` and a `Modelfile`. Returns their size in bytes.
pub fn run(adapter: &StoredAdapter, base: &Base, folder: &Path) -> Result<u64> {
    let (mut merger, config, mut metadata) = (Merger::new(adapter, base)?, &base.config, Metadata::new());
    describe_model(config, &mut metadata);
    describe_tokenizer(&merger, base, &mut metadata)?;
    let (tensors, vectors, mut end) = (std::mem::take(&mut merger.tensors), rope_tensors(config), 0);
    let shapes = tensors.iter().map(|tensor| (name_of(tensor, config), tensor.shape.clone()));
    let entry = |(name, shape): (String, Vec<usize>)| {
        let sizes = TensorShape::new_unchecked(shape.iter().rev().map(|&size| size as u64).collect());
        let entry = TensorInfo::new(name, sizes, precision_of(&shape).1, end);
        end = (end + entry.expected_data_size()).next_multiple_of(ALIGNMENT);
        entry
    };
    let entries: Vec<TensorInfo> = shapes
        .chain(vectors.iter().map(|(name, values)| ((*name).into(), vec![values.len()])))
        .map(entry)
        .collect();

    write_new(folder, |draft| {
        files::write(&draft.join("Modelfile"), chat::modelfile(&merger.prompter, FILE).as_bytes())?;
        let path = draft.join(FILE);
        let failed = |error: gguf_rs_lib::GGUFError| -> Error {
            files::unwritable(&path)(std::io::Error::other(error.to_string()))
        };
        let mut out =
            GGUFFileWriter::new(BufWriter::new(File::create(&path).map_err(files::unwritable(&path))?));
        out.write_header(&GGUFHeader::new(entries.len() as u64, metadata.len() as u64)).map_err(failed)?;
        out.write_metadata(&metadata).and_then(|_| out.write_tensor_infos(&entries)).map_err(failed)?;
        out.align_for_tensor_data().map_err(failed)?;
        let mut progress = Progress::new("Merging", "tensors", 0, entries.len());
        for (at, entry) in entries.iter().enumerate() {
            let bytes = match tensors.get(at) {
                Some(wanted) => {
                    as_expected(entry.name(), merger.read(wanted, precision_of(&wanted.shape).0)?, config)
                        .bytes
                }
                None => Precision::F32.encode(&vectors[at - tensors.len()].1),
            };
            out.write_tensor_data(entry, &TensorData::new_owned(bytes)).map_err(failed)?;
            progress.advance(1, "");
        }
        out.flush().and_then(|()| out.finalize().map(drop)).map_err(failed)
    })
}
