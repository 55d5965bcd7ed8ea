//! The tensors of a checkpoint, and a decoder built from them one at a time.

use std::collections::HashMap;

use burn::tensor::Tensor;
use kernels::{Compute, Kernels, Precision, Vocabulary, Weights};

use crate::{
    Config, Decoder, Error, Quantisation, WeightFormat,
    block::{Block, Projection},
};

/// Rows of the output layer in one product.
pub const VOCABULARY_CHUNK: usize = 8192;

/// A tensor that a decoder needs.
#[derive(Clone, Debug)]
pub struct TensorSpec {
    pub name: String,
    /// `[outputs, inputs]`, or `[features]` for a norm's weight.
    pub shape: Vec<usize>,
    /// `None` keeps the checkpoint's.
    pub precision: Option<Precision>,
}

impl TensorSpec {
    /// A norm's weight is one row.
    pub fn matrix_shape(&self) -> [usize; 2] {
        let width = self.shape[self.shape.len() - 1];
        [self.shape.iter().product::<usize>() / width, width]
    }

    pub fn bytes(&self, precision: Precision) -> usize {
        let [rows, width] = self.matrix_shape();
        rows * precision.bytes(width)
    }
}

const EMBEDDING: &str = "model.embed_tokens";
const OUTPUT: &str = "lm_head";
const FINAL_NORM: &str = "model.norm";
const BLOCK_NORMS: [&str; 2] = ["input_layernorm", "post_attention_layernorm"];
const HEAD_NORMS: [&str; 2] = ["self_attn.q_norm", "self_attn.k_norm"];

fn in_layer(layer: usize, module: &str) -> String {
    format!("model.layers.{layer}.{module}")
}

fn weight_of(module: &str) -> String {
    format!("{module}.weight")
}

pub fn tensor_specs(config: &Config, quantisation: Quantisation) -> Vec<TensorSpec> {
    let mut wanted = Vec::new();
    let mut add = |module: &str, shape: &[usize], format: WeightFormat| {
        wanted.push(TensorSpec {
            name: weight_of(module),
            shape: shape.to_vec(),
            precision: format.precision(),
        });
    };
    add(EMBEDDING, &[config.vocabulary, config.hidden], quantisation.embedding);
    if !config.tied_embedding {
        add(OUTPUT, &[config.vocabulary, config.hidden], quantisation.embedding);
    }
    add(FINAL_NORM, &[config.hidden], WeightFormat::None);
    let head_norms = if config.head_norms { &HEAD_NORMS[..] } else { &[] };
    for layer in 0..config.layers {
        for norm in BLOCK_NORMS {
            add(&in_layer(layer, norm), &[config.hidden], WeightFormat::None);
        }
        for norm in head_norms {
            add(&in_layer(layer, norm), &[config.head_dim], WeightFormat::None);
        }
        for which in Projection::ALL {
            add(&which.path(layer), &which.shape(config), quantisation.blocks);
        }
    }
    wanted
}

impl<B: Kernels> Decoder<B> {
    /// `read` gives each tensor in its wanted shape and precision, so only one is ever held unquantised.
    pub fn load(
        config: &Config,
        quantisation: Quantisation,
        compute: Compute,
        device: &B::Device,
        read: &mut dyn FnMut(&TensorSpec) -> Result<Weights, Error>,
    ) -> Result<Self, Error> {
        let wanted = tensor_specs(config, quantisation);
        let wanted: HashMap<&str, &TensorSpec> =
            wanted.iter().map(|tensor| (tensor.name.as_str(), tensor)).collect();
        let mut weights = |module: &str| read(wanted[weight_of(module).as_str()]);
        let norm_weight = |weights: Weights| Tensor::from_floats(&weights.row(0)[..], device);
        let embedding = B::matrix(weights(EMBEDDING)?, device);
        let output =
            if config.tied_embedding { embedding.clone() } else { B::matrix(weights(OUTPUT)?, device) };
        let norm = norm_weight(weights(FINAL_NORM)?);
        let block = |layer: usize| {
            let mut norm_weights = |modules: [&str; 2]| {
                let [first, second] =
                    modules.map(|module| weights(&in_layer(layer, module)).map(norm_weight));
                Ok::<_, Error>([first?, second?])
            };
            let [attention_norm, mlp_norm] = norm_weights(BLOCK_NORMS)?;
            let head_norms = config.head_norms.then(|| norm_weights(HEAD_NORMS)).transpose()?;
            let matrix = |which: Projection| Ok((which, B::matrix(weights(&which.path(layer))?, device)));
            let matrices = Projection::ALL.into_iter().map(matrix).collect::<Result<_, Error>>()?;
            Ok(Block { attention_norm, head_norms, mlp_norm, matrices })
        };
        let blocks = (0..config.layers).map(block).collect::<Result<_, Error>>()?;
        let output = Vocabulary::new(output, config.vocabulary, VOCABULARY_CHUNK);
        Ok(Self { config: config.clone(), compute, device: device.clone(), embedding, blocks, norm, output })
    }
}
