//! An unfinished training: its weights, optimiser and log in one file, so they always agree.

use std::path::Path;

use engine::TrainingState;
use model::{AdapterShape, AdapterWeights};
use safetensors::{Dtype, SafeTensors, tensor::TensorView};

use crate::{
    error::{Result, refuse},
    files,
};

const VECTORS: [&str; 3] = ["weights", "first_moments", "second_moments"];
const LOG: &str = "log";

/// `log` has a line for each step.
pub fn save(path: &Path, state: &TrainingState, log: &str) -> Result<()> {
    let vectors = [state.weights.values(), &state.moments[0], &state.moments[1]];
    let vectors =
        vectors.map(|values| TensorView::new(Dtype::F32, vec![values.len()], bytemuck::cast_slice(values)));
    let log = (LOG, TensorView::new(Dtype::U8, vec![log.len()], log.as_bytes()));
    let tensors =
        VECTORS.into_iter().zip(vectors).chain([log]).map(|(name, view)| (name, view.expect("sizes agree")));
    files::write(path, &safetensors::serialize(tensors, None).expect("names and shapes always serialise"))
}

/// The state and the log, if there is a checkpoint.
pub fn load(path: &Path, shape: &AdapterShape) -> Result<Option<(TrainingState, String)>> {
    if !path.exists() {
        return Ok(None);
    }
    match parse(&files::read(path)?, shape) {
        None => refuse!("the checkpoint {} is damaged. Delete it to train from the start", path.display()),
        parsed => Ok(parsed),
    }
}

fn parse(bytes: &[u8], shape: &AdapterShape) -> Option<(TrainingState, String)> {
    let tensors = SafeTensors::deserialize(bytes).ok()?;
    let [weights, first, second] = VECTORS.map(|name| {
        let values: Vec<f32> = bytemuck::pod_collect_to_vec(tensors.tensor(name).ok()?.data());
        (values.len() == shape.parameters()).then_some(values)
    });
    let log = String::from_utf8(tensors.tensor(LOG).ok()?.data().to_vec()).ok()?;
    let weights = AdapterWeights::new(shape.clone(), weights?)?;
    Some((TrainingState { weights, moments: [first?, second?], steps: log.lines().count() }, log))
}
