//! Where a decoder's weights come from.

use std::{fs::File, path::PathBuf};

use kernels::{Compute, Kernels, Precision, Weights, check::Random};
use model::{Config, Decoder, Quantisation, TensorSpec, WeightFile, WeightFiles};

use crate::Error;

pub enum Source {
    /// Safetensors files. Where two have a tensor, the earlier one counts.
    WeightFiles(Vec<PathBuf>),
    /// Weights that keep the activations' scale, for timing a shape without its download.
    Random,
}

pub fn open_weight_files(paths: &[PathBuf]) -> Result<WeightFiles<File>, Error> {
    let open = |path: &PathBuf| {
        let file = File::open(path).map_err(|error| Error::Read(path.clone(), error))?;
        Ok(WeightFile::open(&path.display().to_string(), file)?)
    };
    Ok(WeightFiles(paths.iter().map(open).collect::<Result<_, Error>>()?))
}

fn random_weights(random: &mut Random, wanted: &TensorSpec, stored: Precision) -> Weights {
    match wanted.shape[..] {
        [outputs, inputs] => {
            random.spread([outputs, inputs], (3.0 / inputs as f32).sqrt(), wanted.precision.unwrap_or(stored))
        }
        _ => Weights::from_rows(wanted.matrix_shape(), Precision::F32, |_| vec![1.0; wanted.shape[0]]),
    }
}

impl Source {
    pub(crate) fn load<B: Kernels>(
        &self,
        config: &Config,
        quantisation: Quantisation,
        compute: Compute,
        device: &B::Device,
    ) -> Result<Decoder<B>, Error> {
        let (mut random, mut shards) = (Random::new(0), None);
        if let Self::WeightFiles(paths) = self {
            shards = Some(open_weight_files(paths)?);
        }
        let mut read = |wanted: &TensorSpec| match &mut shards {
            Some(shards) => shards.read(wanted),
            None => Ok(random_weights(&mut random, wanted, config.precision)),
        };
        Ok(B::run(|| Decoder::load(config, quantisation, compute, device, &mut read))?)
    }
}
