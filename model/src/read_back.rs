use burn::tensor::{Tensor, backend::Backend};

use crate::Error;

/// Reads a tensor back without blocking, which wasm cannot do, and refuses NaN and infinity.
pub async fn read_values<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Result<Vec<f32>, Error> {
    let data = tensor.into_data_async().await?;
    let values: Vec<f32> = data.into_vec().map_err(|error| Error::Device(format!("{error:?}")))?;
    if values.iter().fold(true, |finite, value| finite & value.is_finite()) {
        Ok(values)
    } else {
        Err(Error::NotFinite)
    }
}
