//! The tensors of a checkpoint, and a decoder built from them one at a time.

use std::collections::HashMap;

use burn::tensor::Tensor;
use kernels::{Compute, Kernels, Precision, Vocabulary, Weights};

use crate::{Config, Decoder, Error, Quantisation, WeightFormat, block::Block, projection::Projection};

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

pub(crate) const EMBEDDING: &str = "model.embed_tokens";
pub(crate) const OUTPUT: &str = "lm_head";
const FINAL_NORM: &str = "model.norm";
const INPUT_NORM: &str = "input_layernorm";
const OUTPUT_NORMS: [&str; 2] = ["post_attention_layernorm", "post_feedforward_layernorm"];
const HEAD_NORMS: [&str; 2] = ["self_attn.q_norm", "self_attn.k_norm"];

fn mlp_norm(config: &Config) -> &'static str {
    if config.output_norms { "pre_feedforward_layernorm" } else { OUTPUT_NORMS[0] }
}

fn bias_of(module: &str) -> String {
    format!("{module}.bias")
}

fn in_layer(layer: usize, module: &str) -> String {
    format!("model.layers.{layer}.{module}")
}

pub(crate) fn weight_of(module: &str) -> String {
    format!("{module}.weight")
}

pub fn tensor_specs(config: &Config, quantisation: Quantisation) -> Vec<TensorSpec> {
    let mut wanted = Vec::new();
    let mut add = |name: String, shape: &[usize], format: WeightFormat| {
        wanted.push(TensorSpec { name, shape: shape.to_vec(), precision: format.precision() });
    };
    add(weight_of(EMBEDDING), &[config.vocabulary, config.hidden], quantisation.embedding);
    if !config.tied_embedding {
        add(weight_of(OUTPUT), &[config.vocabulary, config.hidden], quantisation.embedding);
    }
    add(weight_of(FINAL_NORM), &[config.hidden], WeightFormat::None);
    for layer in 0..config.layers {
        let output_norms = OUTPUT_NORMS.into_iter().filter(|_| config.output_norms);
        for norm in [INPUT_NORM, mlp_norm(config)].into_iter().chain(output_norms) {
            add(weight_of(&in_layer(layer, norm)), &[config.hidden], WeightFormat::None);
        }
        for norm in HEAD_NORMS.into_iter().filter(|_| config.head_norms) {
            add(weight_of(&in_layer(layer, norm)), &[config.head_dim], WeightFormat::None);
        }
        for which in Projection::all(config) {
            add(weight_of(&which.path(layer)), &which.shape(config), quantisation.blocks);
            if which.has_bias(config) {
                add(bias_of(&which.path(layer)), &which.shape(config)[..1], WeightFormat::None);
            }
        }
    }
    wanted
}

/// A decoder's tensors on their way to its device.
struct Loader<'a, B: Kernels> {
    config: &'a Config,
    device: &'a B::Device,
    wanted: HashMap<String, TensorSpec>,
    read: &'a mut dyn FnMut(&TensorSpec) -> Result<Weights, Error>,
}

impl<B: Kernels> Loader<'_, B> {
    fn matrix(&mut self, module: &str) -> Result<B::Matrix, Error> {
        Ok(B::matrix((self.read)(&self.wanted[&weight_of(module)])?, self.device))
    }

    fn vector(&mut self, name: &str, each: impl Fn(f32) -> f32) -> Result<Tensor<B, 1>, Error> {
        let values: Vec<f32> = (self.read)(&self.wanted[name])?.row(0).into_iter().map(each).collect();
        Ok(Tensor::from_floats(&values[..], self.device))
    }

    fn norm(&mut self, module: &str, scale: f32) -> Result<Tensor<B, 1>, Error> {
        let offset = self.config.norm_offset;
        self.vector(&weight_of(module), |weight| (weight + offset) * scale)
    }

    fn block(&mut self, layer: usize) -> Result<Block<B>, Error> {
        let (config, mut matrices, mut biases) = (self.config, HashMap::new(), HashMap::new());
        for &which in Projection::all(config) {
            matrices.insert(which, self.matrix(&which.path(layer))?);
            if which.has_bias(config) {
                biases.insert(which, self.vector(&bias_of(&which.path(layer)), |bias| bias)?);
            }
        }
        let mut norm = |module: &str, scale: f32| self.norm(&in_layer(layer, module), scale);
        let [after_attention, after_mlp] =
            OUTPUT_NORMS.map(|module| config.output_norms.then(|| norm(module, 1.0)).transpose());
        Ok(Block {
            attention_norm: norm(INPUT_NORM, 1.0)?,
            head_norms: match config.head_norms {
                true => Some([norm(HEAD_NORMS[0], config.query_scale)?, norm(HEAD_NORMS[1], 1.0)?]),
                false => None,
            },
            mlp_norm: norm(mlp_norm(config), 1.0)?,
            output_norms: [after_attention?, after_mlp?],
            matrices,
            biases,
        })
    }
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
        let wanted =
            tensor_specs(config, quantisation).into_iter().map(|tensor| (tensor.name.clone(), tensor));
        let mut loader = Loader::<B> { config, device, wanted: wanted.collect(), read };
        let embedding = loader.matrix(EMBEDDING)?;
        let output = if config.tied_embedding { embedding.clone() } else { loader.matrix(OUTPUT)? };
        let norm = loader.norm(FINAL_NORM, 1.0)?;
        let blocks = (0..config.layers).map(|layer| loader.block(layer)).collect::<Result<_, Error>>()?;
        let output = Vocabulary::new(output, config.vocabulary, VOCABULARY_CHUNK);
        Ok(Self { config: config.clone(), compute, device: device.clone(), embedding, blocks, norm, output })
    }
}
