//! Safetensors files, read and written one tensor at a time.

use std::io::{self, Read, Seek, SeekFrom, Write};

use kernels::{Precision, Weights};
use safetensors::{
    Dtype,
    tensor::{Metadata, TensorInfo},
};

use crate::{
    Config, Error, TensorSpec,
    checkpoint::{EMBEDDING, OUTPUT, weight_of},
};

/// NF4 is stored as the bytes of each row's blocks.
const DTYPES: [(Precision, Dtype); 4] = [
    (Precision::F32, Dtype::F32),
    (Precision::F16, Dtype::F16),
    (Precision::BF16, Dtype::BF16),
    (Precision::Nf4, Dtype::U8),
];

pub(crate) fn precision_of(dtype: Dtype) -> Result<Precision, Error> {
    let known = DTYPES.iter().find(|(_, known)| *known == dtype).map(|&(precision, _)| precision);
    known.ok_or_else(|| Error::Unsupported(format!("a checkpoint with weights of the type {dtype}")))
}

fn stored_shape(wanted: &TensorSpec, precision: Precision) -> Vec<usize> {
    let [rows, width] = wanted.matrix_shape();
    if precision == Precision::Nf4 { vec![rows, precision.bytes(width)] } else { wanted.shape.clone() }
}

pub struct WeightFile<R> {
    /// For errors.
    name: String,
    reader: R,
    header: Metadata,
    data_start: u64,
}

impl<R: Read + Seek> WeightFile<R> {
    /// Reads the header, and checks that the file is as long as it says.
    pub fn open(name: &str, mut reader: R) -> Result<Self, Error> {
        let mut read_header = || {
            let mut length = [0; 8];
            reader.read_exact(&mut length)?;
            let length = u64::from_le_bytes(length);
            let header: Metadata = serde_json::from_reader(io::BufReader::new((&mut reader).take(length)))?;
            let data_start = length.saturating_add(8);
            if reader.seek(SeekFrom::End(0))? != data_start.saturating_add(header.data_len() as u64) {
                return Err(io::Error::other("its length is not what its header says"));
            }
            Ok((header, data_start))
        };
        let (header, data_start) = read_header().map_err(|error| Error::damaged(name, error))?;
        Ok(Self { name: name.to_owned(), reader, header, data_start })
    }
}

/// A checkpoint. Where two shards have a tensor, the earlier one counts.
pub struct WeightFiles<R>(pub Vec<WeightFile<R>>);

impl<R: Read + Seek> WeightFiles<R> {
    /// The shard's number, the tensor's place in it, and its precision.
    fn find(&self, wanted: &TensorSpec) -> Result<(usize, (usize, usize), Precision), Error> {
        let damaged =
            |cause: String| Error::damaged("the model's checkpoint", format!("{} is {cause}", wanted.name));
        let found =
            self.0.iter().enumerate().find_map(|(at, shard)| Some((at, shard.header.info(&wanted.name)?)));
        let (at, info) = found.ok_or_else(|| damaged("missing".into()))?;
        let precision = precision_of(info.dtype)?;
        if info.shape != stored_shape(wanted, precision) {
            return Err(damaged(format!("{:?} and config.json says {:?}", info.shape, wanted.shape)));
        }
        Ok((at, info.data_offsets, precision))
    }

    /// As transformers does, it uses a stored output layer that is not the embedding, whatever `config.json` says.
    pub fn untie(&mut self, config: &mut Config) -> Result<(), Error> {
        let [embedding, output] = [EMBEDDING, OUTPUT].map(|module| TensorSpec {
            name: weight_of(module),
            shape: vec![config.vocabulary, config.hidden],
            precision: None,
        });
        if config.tied_embedding && self.find(&output).is_ok() {
            config.tied_embedding = self.read(&embedding)?.bytes == self.read(&output)?.bytes;
        }
        Ok(())
    }

    /// The precision that the checkpoint has it in. An error if it is missing or misshapen.
    pub fn precision(&self, wanted: &TensorSpec) -> Result<Precision, Error> {
        Ok(self.find(wanted)?.2)
    }

    pub fn read(&mut self, wanted: &TensorSpec) -> Result<Weights, Error> {
        let (at, (start, end), precision) = self.find(wanted)?;
        let (WeightFile { name, reader, data_start, .. }, mut bytes) =
            (&mut self.0[at], vec![0; end - start]);
        (reader
            .seek(SeekFrom::Start(*data_start + start as u64))
            .and_then(|_| reader.read_exact(&mut bytes)))
        .map_err(|error| Error::damaged(name, error))?;
        let weights = Weights { shape: wanted.matrix_shape(), precision, bytes };
        Ok(weights.converted(wanted.precision.unwrap_or(precision)))
    }
}

/// Starts a shard of these tensors, each in its precision. Their bytes must follow, in this order.
pub fn write_header(tensors: &[(&TensorSpec, Precision)], out: &mut dyn Write) -> io::Result<()> {
    let mut end = 0;
    let entry = |&(wanted, precision): &(&TensorSpec, Precision)| {
        let dtype = DTYPES.iter().find(|(known, _)| *known == precision).expect("each is listed").1;
        let (shape, start) = (stored_shape(wanted, precision), end);
        end += wanted.bytes(precision);
        (wanted.name.clone(), TensorInfo { dtype, shape, data_offsets: (start, end) })
    };
    let header =
        Metadata::new(Some([("format".into(), "pt".into())].into()), tensors.iter().map(entry).collect())
            .map_err(io::Error::other)?;
    let header = serde_json::to_vec(&header)?;
    out.write_all(&(header.len() as u64).to_le_bytes())?;
    out.write_all(&header)
}
