//! The tensors of a checkpoint, and a decoder built from them one at a time.

use burn::tensor::Tensor;
use kernels::{Kernels, Precision, Vocabulary, Weights};

use crate::{
    Config, Decoder, Error, Held, Quantisation,
    block::{Block, Projection},
};

/// Rows of the output layer in one product.
pub const VOCABULARY_CHUNK: usize = 8192;

/// A tensor that a decoder needs.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub name: String,
    /// `[outputs, inputs]`, or `[features]` for a norm's gain.
    pub shape: Vec<usize>,
    /// `None` keeps the checkpoint's.
    pub precision: Option<Precision>,
}

impl Wanted {
    /// A gain is one row.
    pub fn matrix_shape(&self) -> [usize; 2] {
        let width = self.shape[self.shape.len() - 1];
        [self.shape.iter().product::<usize>() / width, width]
    }

    pub fn bytes(&self, precision: Precision) -> usize {
        let [rows, width] = self.matrix_shape();
        rows * precision.bytes(width)
    }
}

/// In the order in which [`Decoder::load`] asks for them.
pub fn wanted_tensors(config: &Config, quantisation: Quantisation) -> Vec<Wanted> {
    let mut wanted = Vec::new();
    let mut add = |module: &str, shape: &[usize], held: Held| {
        wanted.push(Wanted {
            name: format!("{module}.weight"),
            shape: shape.to_vec(),
            precision: held.precision(),
        });
    };
    add("model.embed_tokens", &[config.vocabulary, config.hidden], quantisation.embedding);
    if !config.tied_embedding {
        add("lm_head", &[config.vocabulary, config.hidden], quantisation.embedding);
    }
    add("model.norm", &[config.hidden], Held::None);
    let head_norms = if config.head_norms { &["self_attn.q_norm", "self_attn.k_norm"][..] } else { &[] };
    for layer in 0..config.layers {
        for norm in ["input_layernorm", "post_attention_layernorm"] {
            add(&format!("model.layers.{layer}.{norm}"), &[config.hidden], Held::None);
        }
        for norm in head_norms {
            add(&format!("model.layers.{layer}.{norm}"), &[config.head_dim], Held::None);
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
        device: &B::Device,
        read: &mut dyn FnMut(&Wanted) -> Result<Weights, Error>,
    ) -> Result<Self, Error> {
        let mut wanted = wanted_tensors(config, quantisation).into_iter();
        let mut next = || read(&wanted.next().expect("the list has every tensor"));
        let gain = |weights: Weights| Tensor::from_floats(&weights.row(0)[..], device);
        let embedding = B::matrix(next()?, device);
        let output = if config.tied_embedding { embedding.clone() } else { B::matrix(next()?, device) };
        let norm = gain(next()?);
        let mut block = || {
            Ok(Block {
                attention_norm: gain(next()?),
                mlp_norm: gain(next()?),
                head_norms: if config.head_norms { Some([gain(next()?), gain(next()?)]) } else { None },
                matrices: Projection::ALL
                    .iter()
                    .map(|_| Ok(B::matrix(next()?, device)))
                    .collect::<Result<_, Error>>()?,
            })
        };
        let blocks = (0..config.layers).map(|_| block()).collect::<Result<_, Error>>()?;
        let output = Vocabulary::new(output, config.vocabulary, VOCABULARY_CHUNK);
        Ok(Self { config: config.clone(), device: device.clone(), embedding, blocks, norm, output })
    }
}
