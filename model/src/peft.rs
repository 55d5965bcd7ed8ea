//! An adapter as the files of a PEFT folder, plus the heads.

use kernels::Precision;
use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    AdapterShape, AdapterWeights, Config, Error, adapter::Part, projection::Projection,
    weight_files::precision_of,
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

/// The contents of [`CONFIG_FILE`], [`LORA_FILE`] and [`HEADS_FILE`]. A plain PEFT adapter has no `heads`.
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
    #[serde(default)]
    use_rslora: Option<bool>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

/// PEFT's options that change what the weights do, and that ERA lacks.
const UNSUPPORTED: [&str; 14] = [
    "use_dora",
    "use_qalora",
    "bias",
    "lora_bias",
    "fan_in_fan_out",
    "rank_pattern",
    "alpha_pattern",
    "modules_to_save",
    "layer_replication",
    "target_parameters",
    "trainable_token_indices",
    "alora_invocation_tokens",
    "arrow_config",
    "use_bdlora",
];

impl LoraConfig {
    /// The key of a setting under which PEFT would run other arithmetic than ERA does.
    fn unsupported(&self, config: &Config, is_plain: bool) -> Option<&str> {
        let unset = [Value::Null, json!(false), json!("none"), json!([]), json!({})];
        let lacks_one = |modules: &Vec<Value>| {
            let is_listed =
                |name| modules.iter().any(|module| module.as_str().is_some_and(|text| text.ends_with(name)));
            !Projection::all(config).iter().all(|projection| is_listed(projection.names()[1]))
        };
        let departs = |(key, value): &(&String, &Value)| match key.as_str() {
            "peft_type" => **value != "LORA",
            // A plain adapter has only the matrices that these choose.
            "target_modules" => !is_plain && value.as_array().is_some_and(lacks_one),
            "exclude_modules" | "layers_to_transform" => !is_plain && !unset.contains(value),
            // PiSSA and its like change the base as they load.
            "init_lora_weights" => {
                value.as_str().is_some_and(|way| !["gaussian", "eva", "orthogonal"].contains(&way))
            }
            key => UNSUPPORTED.contains(&key) && !unset.contains(value),
        };
        self.others.iter().find(departs).map(|(key, _)| key.as_str())
    }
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
            "target_modules": shape.projections.iter().map(|projection| projection.names()[1]).collect::<Vec<_>>(),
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
        let settings: LoraConfig =
            serde_json::from_slice(&self.config).map_err(|error| Error::damaged(CONFIG_FILE, error))?;
        let is_plain = self.heads.is_empty();
        if let Some(key) = settings.unsupported(config, is_plain).map(str::to_owned) {
            return Err(if is_plain { Error::OtherLora(key) } else { Error::LoraOption(key) });
        }
        // Rank-stabilised LoRA scales by α / √r.
        let rank = settings.r;
        let lora_alpha =
            settings.lora_alpha * if settings.use_rslora == Some(true) { (rank as f32).sqrt() } else { 1.0 };
        if !(1..=4096).contains(&rank) {
            return Err(Error::damaged(CONFIG_FILE, format!("its rank is {rank}")));
        }
        let shape = AdapterShape::new(config, rank, lora_alpha);
        let lora = SafeTensors::deserialize(&self.lora).map_err(|error| Error::damaged(LORA_FILE, error))?;
        let heads = (!is_plain).then(|| SafeTensors::deserialize(&self.heads)).transpose();
        let heads = heads.map_err(|error| Error::damaged(HEADS_FILE, error))?;
        let is_foreign = |name: &&str| is_plain && shape.parts.iter().all(|part| part.name != *name);
        if let Some(name) = lora.names().into_iter().filter(is_foreign).min() {
            return Err(Error::OtherLora(name.to_owned()));
        }
        let mut values = Vec::new();
        for part in &shape.parts {
            let (file, tensors) = heads
                .as_ref()
                .filter(|_| part.role.is_head())
                .map_or((LORA_FILE, &lora), |heads| (HEADS_FILE, heads));
            let tensor = match tensors.tensor(&part.name) {
                Err(_) if is_plain => {
                    values.resize(part.range.end, 0.0);
                    continue;
                }
                found => found.map_err(|error| Error::damaged(file, error))?,
            };
            if tensor.shape() != part.shape {
                let cause =
                    format!("{} is {:?} and the model needs {:?}", part.name, tensor.shape(), part.shape);
                return Err(Error::damaged(file, cause));
            }
            values.extend(precision_of(tensor.dtype())?.decode(tensor.data()));
        }
        if !values.iter().all(|value| value.is_finite()) {
            return Err(Error::InfiniteAdapter);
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
