//! An adapter's raw outputs, for teaching a student and for studies.

use kernels::Kernels;
use serde::{Deserialize, Serialize};
use shared::PerQuadrant;

use crate::{Adapter, Completion, Decoder, Ending, Error, Request, Sampling, generate::Generator};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AdapterOutput {
    /// Each head's logits after the prompt.
    pub rag: PerQuadrant,
    pub param: PerQuadrant,
    /// The likeliest answer, unless the request was for no sample.
    #[serde(rename = "said")]
    pub completion: Option<Completion>,
}

/// Each answer has the `alternatives` likeliest tokens at each of its steps.
pub async fn adapter_outputs<B: Kernels>(
    decoder: &Decoder<B>,
    adapter: &Adapter<B>,
    ending: &dyn Ending,
    requests: &[Request],
    alternatives: usize,
) -> Result<Vec<AdapterOutput>, Error> {
    let mut logits = Vec::new();
    let read_heads = async |states: kernels::Rows<B>| {
        let rag = adapter.rag.logits(states.clone()).await?;
        logits.extend(rag.into_iter().zip(adapter.param.logits(states).await?));
        Ok(Vec::new())
    };
    let generator =
        Generator { alternatives, ..Generator::new(decoder, Some(adapter), ending, Sampling::GREEDY) };
    let said = generator.run(requests, None, read_heads).await?;
    Ok(logits
        .into_iter()
        .zip(said)
        .map(|((rag, param), mut said)| AdapterOutput { rag, param, completion: said.pop() })
        .collect())
}
