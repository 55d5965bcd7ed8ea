//! A `tokenizer.json` as GGUF describes a tokenizer.

use std::collections::HashMap;

use serde_json::Value;
use support::{Result, refuse};

/// GGUF's kinds of token.
const NORMAL: i32 = 1;
const CONTROL: i32 = 3;
const USER_DEFINED: i32 = 4;
const UNUSED: i32 = 5;
const BYTE: i32 = 6;

pub struct Vocabulary {
    pub tokens: Vec<String>,
    pub kinds: Vec<i32>,
    pub merging: Merging,
}

pub enum Merging {
    /// With llama.cpp's name for the way in which a text is first split.
    ByteLevel { merges: Vec<String>, splitter: &'static str },
    /// llama.cpp makes the token with the highest score first.
    SentencePiece { scores: Vec<f32>, adds_space: bool },
}

fn splitter(tokenizer: &Value) -> &'static str {
    let description = tokenizer["pre_tokenizer"].to_string();
    let has = |part: &str| description.contains(part);
    match () {
        () if has("Digits") => "smollm",
        () if has("p{Lu}") => "gpt-4o",
        () if has("p{N}{1,3}") && tokenizer["model"]["ignore_merges"] == true => "llama-bpe",
        () if has("p{N}{1,3}") => "dbrx",
        () if has("p{N}|") => "qwen2",
        () => "gpt-2",
    }
}

impl Vocabulary {
    /// With `size` tokens, as the embedding has, which may be more than the tokenizer's.
    pub fn read(json: &[u8], size: usize) -> Result<Self> {
        let tokenizer: Value = serde_json::from_slice(json).unwrap_or_default();
        let (Some(known), Some(merges)) =
            (tokenizer["model"]["vocab"].as_object(), tokenizer["model"]["merges"].as_array())
        else {
            refuse!("GGUF is written only for a model whose tokenizer is BPE. Use --format merged");
        };
        let has_bytes = tokenizer["model"]["byte_fallback"] == true;
        let kind = |token: &str| {
            if has_bytes && token.len() == 6 && token.starts_with("<0x") { BYTE } else { NORMAL }
        };
        let added = tokenizer["added_tokens"].as_array().into_iter().flatten().filter_map(|token| {
            Some((
                token["content"].as_str()?,
                &token["id"],
                if token["special"] == true { CONTROL } else { USER_DEFINED },
            ))
        });
        let (mut tokens, mut kinds): (Vec<_>, _) =
            ((0..size).map(|id| format!("[PAD{id}]")).collect(), vec![UNUSED; size]);
        for (token, id, kind) in
            known.iter().map(|(token, id)| (token.as_str(), id, kind(token))).chain(added)
        {
            if let Some(id) = id.as_u64().map(|id| id as usize).filter(|&id| id < size) {
                (tokens[id], kinds[id]) = (token.to_owned(), kind);
            }
        }

        let pairs = merges.iter().filter_map(|merge| match merge.as_str() {
            Some(pair) => pair.split_once(' '),
            None => merge[0].as_str().zip(merge[1].as_str()),
        });
        let merging = if has_bytes {
            let mut ranks = HashMap::new();
            for (rank, (first, second)) in pairs.enumerate() {
                ranks.entry(format!("{first}{second}")).or_insert(rank);
            }
            let scores =
                tokens.iter().map(|token| -(*ranks.get(token).unwrap_or(&merges.len()) as f32)).collect();
            let spacing = format!("{}{}", tokenizer["normalizer"], tokenizer["pre_tokenizer"]);
            Merging::SentencePiece {
                scores,
                adds_space: spacing.contains("Prepend")
                    || spacing.contains("Metaspace") && !spacing.contains("never"),
            }
        } else {
            Merging::ByteLevel {
                merges: pairs.map(|(first, second)| format!("{first} {second}")).collect(),
                splitter: splitter(&tokenizer),
            }
        };
        Ok(Self { tokens, kinds, merging })
    }
}
