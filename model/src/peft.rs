//! An adapter as the files of a PEFT folder, plus the heads.

use kernels::Precision;
use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    AdapterShape, AdapterWeights, Config, Error, adapter::Part, block::Projection, shards::precision_of,
};

pub const CONFIG_FILE: &str = "adapter_config.json";
pub const LORA_FILE: &str = "adapter_model.safetensors";
pub const HEADS_FILE: &str = "heads.safetensors";

/// How the LoRA matrices are stored. The heads are always f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Storage {
    F32,
    F16,
}

/// The contents of [`CONFIG_FILE`], [`LORA_FILE`] and [`HEADS_FILE`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Files {
    pub config: Vec<u8>,
    pub lora: Vec<u8>,
    pub heads: Vec<u8>,
}

#[derive(Deserialize)]
struct LoraConfig {
    r: usize,
    lora_alpha: f32,
}

impl Files {
    pub fn write(weights: &AdapterWeights, base_model: &str, dropout: f64, storage: Storage) -> Self {
        let shape = weights.shape();
        let config = json!({
            "peft_type": "LORA",
            "task_type": "CAUSAL_LM",
            "base_model_name_or_path": base_model,
            "r": shape.rank,
            // PEFT declares an integer, and some loaders insist on one.
            "lora_alpha": if shape.alpha.fract() == 0.0 { json!(shape.alpha as u64) } else { json!(shape.alpha) },
            "lora_dropout": dropout,
            "target_modules": Projection::ALL.map(|projection| projection.names()[1]),
            "bias": "none",
            "inference_mode": true,
        });
        let (heads, lora): (Vec<&Part>, _) = shape.parts.iter().partition(|part| part.role.is_head());
        Self {
            config: format!("{config:#}\n").into_bytes(),
            lora: serialise(&lora, weights.values(), storage),
            heads: serialise(&heads, weights.values(), Storage::F32),
        }
    }

    pub fn read(&self, config: &Config) -> Result<AdapterWeights, Error> {
        let LoraConfig { r: rank, lora_alpha } =
            serde_json::from_slice(&self.config).map_err(|error| Error::damaged(CONFIG_FILE, error))?;
        if !(1..=4096).contains(&rank) {
            return Err(Error::damaged(CONFIG_FILE, format!("its rank is {rank}")));
        }
        let shape = AdapterShape::new(config, rank, lora_alpha);
        let lora = SafeTensors::deserialize(&self.lora).map_err(|error| Error::damaged(LORA_FILE, error))?;
        let heads =
            SafeTensors::deserialize(&self.heads).map_err(|error| Error::damaged(HEADS_FILE, error))?;
        let mut values = Vec::new();
        for part in &shape.parts {
            let (file, tensors) = if part.role.is_head() { (HEADS_FILE, &heads) } else { (LORA_FILE, &lora) };
            let tensor = tensors.tensor(&part.name).map_err(|error| Error::damaged(file, error))?;
            if tensor.shape() != part.shape {
                let cause =
                    format!("{} is {:?} and the model needs {:?}", part.name, tensor.shape(), part.shape);
                return Err(Error::damaged(file, cause));
            }
            values.extend(precision_of(tensor.dtype())?.decode(tensor.data()));
        }
        AdapterWeights::new(shape, values)
            .ok_or_else(|| Error::damaged(LORA_FILE, "its weights are not floats"))
    }
}

fn serialise(parts: &[&Part], values: &[f32], storage: Storage) -> Vec<u8> {
    let encode = |part: &&Part| {
        let values = &values[part.range.clone()];
        match storage {
            Storage::F32 => (Dtype::F32, Precision::F32.encode(values)),
            Storage::F16 => (Dtype::F16, Precision::F16.encode(values)),
        }
    };
    let encoded: Vec<(Dtype, Vec<u8>)> = parts.iter().map(encode).collect();
    let views = parts.iter().zip(&encoded).map(|(part, (dtype, bytes))| {
        (
            &part.name,
            TensorView::new(*dtype, part.shape.clone(), bytes).expect("a part's range fits its shape"),
        )
    });
    let metadata = [("format".to_owned(), "pt".to_owned())].into();
    safetensors::serialize(views, Some(metadata)).expect("names and shapes always serialise")
}
