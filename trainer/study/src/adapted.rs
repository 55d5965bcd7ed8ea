//! What an adapter says to the questions, with its heads' logits. It decodes plainly, as the paper does.

use backbone::{Backbone, StoredAdapter};
use model::{AdapterOutput, PromptText, Request};
use shared::{Assessment, Memory, Reading, objective::HeadKind};
use support::{Result, files};

use crate::{
    experiment::Experiment,
    questions::Part,
    row::{Reply, Row, mark},
};

/// A set for each of `parts`. `backbone` is the adapter's own, which need not be the one that labelled them.
pub fn row(
    experiment: &Experiment<'_>,
    backbone: &Backbone,
    adapter: &StoredAdapter,
    parts: &[Part<'_>],
) -> Result<Row> {
    let (weights, fingerprint) = (adapter.weights(backbone)?, adapter.fingerprint_on(backbone));
    let ([has_rag, has_param], mut memo) =
        (weights.trained_heads(), experiment.folder.memo::<AdapterOutput>("reads")?);
    let heads = has_rag.then_some(adapter.card.heads);
    let mut read = |task: &str, shown: &mut dyn Iterator<Item = PromptText>, samples: usize| {
        let requests =
            shown.map(|one| Ok(Request { prompt: backbone.prompter.prompt(&[], &one)?, samples, seed: 0 }));
        let key = |request: &Request| files::fingerprint(&(&fingerprint, &request.prompt, samples));
        memo.fill(task, &requests.collect::<Result<Vec<_>>>()?, backbone.batch(), key, || {
            let engine = backbone.with_adapter(&weights)?;
            Ok(move |batch: &[Request]| Ok(engine.outputs(&backbone.prompter, batch, 0)?))
        })
    };
    let answered = |part: &Part<'_>| {
        let shown = backbone.prompt_texts(part.records, experiment.labeller.recipe.data.passages)?;
        let open_book = read("Answering", &mut shown.iter().cloned(), 1)?;
        let closed = shown.iter().filter(|_| has_rag && has_param);
        let mut closed_book =
            read("Reading the param head", &mut closed.map(PromptText::closed_book), 0)?.into_iter();
        let said = open_book.into_iter().map(|one| said(heads, one, closed_book.next()));
        mark(&experiment.labeller.matcher, part, said.collect())
    };
    let mut row = Row::new(parts.iter().map(answered).collect::<Result<_>>()?);
    row.heads = heads;
    Ok(row)
}

fn said(heads: Option<HeadKind>, open_book: AdapterOutput, closed_book: Option<AdapterOutput>) -> Reply {
    let completion = open_book.completion.unwrap_or_default();
    let said = shared::Said { text: &completion.text, probability: completion.log_probability.exp() };
    let confidence = heads.map_or(said.probability, |heads| {
        let rag = heads.opinion(open_book.rag);
        Assessment::new("", &Reading { passages: &[], said, rag }, Memory { said, param: rag }, 0.0, None)
            .confidence()
    });
    let logits = heads.map(|_| open_book.rag).into_iter().chain(closed_book.map(|read| read.param)).collect();
    Reply { answer: Some(completion.text), confidence, logits }
}
