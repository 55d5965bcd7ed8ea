//! An unfinished training: its weights, optimiser and log in one file, so they always agree.

use std::{collections::HashMap, path::Path};

use engine::TrainingState;
use model::{AdapterShape, AdapterWeights};
use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use support::{Result, files, refuse};

const VECTORS: [&str; 4] = ["weights", "gate", "first_moments", "second_moments"];
const LOG: &str = "log";
const HASH: &str = "hash";

/// Of the tensors' bytes, which safetensors does not check.
fn hash(vectors: [&[f32]; 4], log: &str) -> String {
    files::hash(vectors.map(bytemuck::cast_slice).into_iter().chain([log.as_bytes()]))
}

/// `log` has a line for each step.
pub fn save(path: &Path, state: &TrainingState, log: &str) -> Result<()> {
    let vectors = [state.weights.values(), state.gate.as_slice(), &state.moments[0], &state.moments[1]];
    let metadata = HashMap::from([(HASH.to_owned(), hash(vectors, log))]);
    let vectors =
        vectors.map(|values| TensorView::new(Dtype::F32, vec![values.len()], bytemuck::cast_slice(values)));
    let log = (LOG, TensorView::new(Dtype::U8, vec![log.len()], log.as_bytes()));
    let tensors =
        VECTORS.into_iter().zip(vectors).chain([log]).map(|(name, view)| (name, view.expect("sizes agree")));
    let bytes = safetensors::serialize(tensors, Some(metadata)).expect("names and shapes always serialise");
    files::write(path, &bytes)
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
    let (tensors, (_, header)) =
        (SafeTensors::deserialize(bytes).ok()?, SafeTensors::read_metadata(bytes).ok()?);
    let [weights, gate, first, second]: [Vec<f32>; 4] = VECTORS.map(|name| {
        tensors.tensor(name).map_or(Vec::new(), |tensor| bytemuck::pod_collect_to_vec(tensor.data()))
    });
    let log = String::from_utf8(tensors.tensor(LOG).ok()?.data().to_vec()).ok()?;
    let stored = header.metadata().as_ref().and_then(|metadata| metadata.get(HASH));
    let is_whole = stored.is_none_or(|stored| *stored == hash([&weights, &gate, &first, &second], &log))
        && [&first, &second].iter().all(|moments| moments.len() == weights.len() + gate.len());
    let state = TrainingState {
        weights: AdapterWeights::new(shape.clone(), weights)?,
        gate: gate.first().copied(),
        moments: [first, second],
        steps: log.lines().count(),
    };
    is_whole.then_some((state, log))
}
