//! Builds a decoder from safetensors shards, taken one at a time.

use std::collections::HashMap;

use burn::tensor::Tensor;
use kernels::{Kernels, Precision, Weights};
use safetensors::{Dtype, SafeTensors, tensor::TensorView};

use crate::{
    Config, Decoder, Error,
    block::{Block, Projection},
};

const EMBEDDING: &str = "model.embed_tokens.weight";
const OUTPUT: &str = "lm_head.weight";

pub struct Checkpoint<B: Kernels> {
    config: Config,
    device: B::Device,
    matrices: HashMap<String, (Vec<usize>, B::Matrix)>,
    vectors: HashMap<String, (Vec<usize>, Tensor<B, 1>)>,
}

pub(crate) fn precision_of(tensor: &TensorView<'_>) -> Result<Precision, Error> {
    match tensor.dtype() {
        Dtype::F32 => Ok(Precision::F32),
        Dtype::F16 => Ok(Precision::F16),
        Dtype::BF16 => Ok(Precision::BF16),
        other => Err(Error::Unsupported(format!("a checkpoint with weights of the type {other}"))),
    }
}

fn take<T>(held: &mut HashMap<String, (Vec<usize>, T)>, name: &str, wanted: &[usize]) -> Result<T, Error> {
    let cause = match held.remove(name) {
        Some((shape, tensor)) if shape == wanted => return Ok(tensor),
        Some((shape, _)) => format!("{name} is {shape:?} and config.json says {wanted:?}"),
        None => format!("{name} is missing"),
    };
    Err(Error::damaged("the model's checkpoint", cause))
}

impl<B: Kernels> Checkpoint<B> {
    pub fn new(config: Config, device: B::Device) -> Self {
        Self { config, device, matrices: HashMap::new(), vectors: HashMap::new() }
    }

    /// `file` names the shard in errors.
    pub fn add_shard(&mut self, file: &str, bytes: &[u8]) -> Result<(), Error> {
        let shard = SafeTensors::deserialize(bytes).map_err(|error| Error::damaged(file, error))?;
        for (name, tensor) in shard.iter().filter(|(_, tensor)| !tensor.data().is_empty()) {
            let (shape, bytes) = (tensor.shape().to_vec(), tensor.data());
            match shape[..] {
                [_, _] if name == OUTPUT && self.config.tied_embedding => {}
                [outputs, inputs] => {
                    let weights =
                        Weights { shape: [outputs, inputs], precision: precision_of(&tensor)?, bytes };
                    self.matrices.insert(name.to_owned(), (shape, B::matrix(weights, &self.device)));
                }
                [_] => {
                    let values = precision_of(&tensor)?.decode(bytes);
                    self.vectors
                        .insert(name.to_owned(), (shape, Tensor::from_floats(&values[..], &self.device)));
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Decoder<B>, Error> {
        let table = [self.config.vocabulary, self.config.hidden];
        let embedding = take(&mut self.matrices, EMBEDDING, &table)?;
        let output = match self.config.tied_embedding {
            true => embedding.clone(),
            false => take(&mut self.matrices, OUTPUT, &table)?,
        };
        let blocks = (0..self.config.layers).map(|layer| self.block(layer)).collect::<Result<_, _>>()?;
        let norm = take(&mut self.vectors, "model.norm.weight", &[self.config.hidden])?;
        Ok(Decoder { config: self.config, device: self.device, embedding, blocks, norm, output })
    }

    fn block(&mut self, layer: usize) -> Result<Block<B>, Error> {
        let config = &self.config;
        let mut gain = |name: &str, size| {
            take(&mut self.vectors, &format!("model.layers.{layer}.{name}.weight"), &[size])
        };
        let matrix = |which: &Projection| {
            take(&mut self.matrices, &format!("{}.weight", which.path(layer)), &which.shape(config))
        };
        Ok(Block {
            attention_norm: gain("input_layernorm", config.hidden)?,
            head_norms: match config.head_norms {
                true => Some([
                    gain("self_attn.q_norm", config.head_dim)?,
                    gain("self_attn.k_norm", config.head_dim)?,
                ]),
                false => None,
            },
            mlp_norm: gain("post_attention_layernorm", config.hidden)?,
            matrices: Projection::ALL.iter().map(matrix).collect::<Result<_, _>>()?,
        })
    }
}
