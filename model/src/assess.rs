//! From questions and passages to Assessments.

use kernels::Kernels;
use shared::{Assessment, Opinion, Query};

use crate::{Adapter, Decoder, Error, Prompter, Request, Sampling, generate};

/// The queries, with the prompter and the γ that the adapter was trained with.
#[derive(Clone, Copy)]
pub struct AssessmentInput<'a> {
    pub prompter: &'a Prompter,
    pub gamma: f64,
    pub queries: &'a [Query],
}

/// Answers greedily, and reads `rag` on the prompt with the passages and `param` on the one without.
pub async fn assess<B: Kernels>(
    decoder: &Decoder<B>,
    adapter: &Adapter<B>,
    AssessmentInput { prompter, gamma, queries }: AssessmentInput<'_>,
) -> Result<Vec<Assessment>, Error> {
    if queries.is_empty() {
        return Ok(Vec::new());
    }
    let (mut requests, mut trimmed) = (Vec::new(), Vec::new());
    for query in queries {
        let shown = prompter.fit(query)?;
        requests.push(Request { prompt: prompter.prompt(&[], &shown)?, samples: 1, seed: 0 });
        requests.push(Request { prompt: prompter.prompt(&[], &shown.closed_book())?, samples: 0, seed: 0 });
        trimmed.push(shown.trimmed_tokens);
    }
    let generation = generate(decoder, Some(adapter), prompter, &requests, &Sampling::GREEDY).await?;
    let rag = adapter.rag.logits(generation.states.clone()).await?;
    let param = adapter.param.logits(generation.states).await?;

    let assessments = queries.iter().enumerate().map(|(index, query)| {
        let (open_book, closed_book) = (2 * index, 2 * index + 1);
        let said = &generation.completions[open_book][0];
        let [rag, param] = [rag[open_book], param[closed_book]].map(Opinion::from_logits);
        let mut assessment =
            Assessment::new(&query.id, &said.text, said.log_probability.exp(), rag, param, gamma);
        assessment.trimmed_tokens = trimmed[index];
        assessment
    });
    Ok(assessments.collect())
}
