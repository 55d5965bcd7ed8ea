//! The sizes of the built-in recipes' models, known without a download.

use backbone::Base;
use model::Config;
use serde_json::json;
use support::Result;

/// `sizes` is layers, hidden, MLP, heads, key-value heads, head_dim and vocabulary.
fn shape(model_type: &str, sizes: [usize; 7], tied: bool) -> Config {
    let keys = [
        "num_hidden_layers",
        "hidden_size",
        "intermediate_size",
        "num_attention_heads",
        "num_key_value_heads",
        "head_dim",
        "vocab_size",
    ];
    let mut config = json!({"model_type": model_type, "tie_word_embeddings": tied, "dtype": "bfloat16", "max_position_embeddings": 8192});
    keys.into_iter().zip(sizes).for_each(|(key, size)| config[key] = size.into());
    Config::parse(config.to_string().as_bytes()).expect("these sizes describe a model")
}

/// Any other model's comes from its `config.json`.
pub fn of(model: &str) -> Result<Config> {
    Ok(match hub::id_and_revision(model).map_or(model, |(id, _)| id) {
        "HuggingFaceTB/SmolLM2-135M-Instruct" => shape("llama", [30, 576, 1536, 9, 3, 64, 49_152], true),
        "Qwen/Qwen3-8B-Base" => shape("qwen3", [36, 4096, 12_288, 32, 8, 128, 151_936], false),
        "meta-llama/Llama-3.1-8B" | "nvidia/Llama3-ChatQA-1.5-8B" => {
            shape("llama", [32, 4096, 14_336, 32, 8, 128, 128_256], false)
        }
        _ => Base::config_of(model)?,
    })
}

/// With more than one chunk of the vocabulary.
pub fn tiny() -> Config {
    shape("qwen3", [2, 64, 128, 4, 2, 32, model::VOCABULARY_CHUNK + 64], false)
}

#[cfg(test)]
mod tests {
    use model::{Quantisation, tensor_specs};

    #[test]
    fn each_shape_has_its_models_published_number_of_parameters() {
        for (model, published) in [
            ("HuggingFaceTB/SmolLM2-135M-Instruct", 134_515_008),
            ("Qwen/Qwen3-8B-Base", 8_190_735_360),
            ("meta-llama/Llama-3.1-8B", 8_030_261_248usize),
        ] {
            let tensors = tensor_specs(&super::of(model).unwrap(), Quantisation::default());
            assert_eq!(
                tensors.iter().map(|tensor| tensor.shape.iter().product::<usize>()).sum::<usize>(),
                published
            );
        }
    }
}
