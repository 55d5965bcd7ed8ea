//! Replaces a trained adapter's heads with ones fitted to its frozen states.

use backbone::Backbone;

use model::AdapterWeights;
use shared::objective::head_labels;
use support::{Result, files};

use super::{Course, head_fit};
use crate::{recipe::Recipe, run_folder::RunFolder};

/// Fits on the pairs that training saw first, which the LoRA remembers least. A teacher's opinions are left out:
/// they raise the uncertainty on sound questions, which then stand out less from junk.
pub fn run(
    backbone: &Backbone,
    recipe: &Recipe,
    course: &Course<'_>,
    weights: &AdapterWeights,
    training_fingerprint: &str,
    folder: &RunFolder,
) -> Result<AdapterWeights> {
    let (pairs, schedule) = (course.pairs, course.schedule(recipe));
    let order = schedule.batches().flat_map(|(_, batch)| batch);
    let taken: Vec<usize> = order.take(recipe.train.refit_pairs.min(pairs.len())).collect();
    let heads = 1 + usize::from(recipe.loss.param_head);
    let prompts_of =
        |&at: &usize| [&pairs[at].prompt[..], &pairs[at].closed_book_prompt].into_iter().take(heads);
    let prompts: Vec<&[u32]> = taken.iter().flat_map(prompts_of).collect();
    let prepare = || {
        let engine = backbone.with_adapter(weights)?;
        Ok(move |prompts: &[&[u32]]| Ok(engine.states(prompts)?))
    };
    let setting = backbone.fingerprint();
    let (batch, key) = (heads * recipe.train.pairs_per_step, |prompt: &&[u32]| {
        files::fingerprint(&(&setting, training_fingerprint, prompt))
    });
    let states = folder.memo("states")?.fill("Reading for the heads", &prompts, batch, key, prepare)?;

    let loss = head_fit::Loss { kind: recipe.loss.heads, lambda: recipe.loss.final_lambda };
    let group = |at: usize| match &course.lessons {
        Some(lessons) => files::seed_from(&lessons.partition_point(|lesson| lesson.end <= at)),
        None => files::seed_from(&pairs[at].closed_book_prompt),
    };
    let head = |head: usize| {
        let example = |(&at, states): (&usize, &[Vec<f32>])| head_fit::Example {
            state: states[head].clone(),
            label: head_labels(pairs[at].quadrant, pairs[at].junk)[head],
            group: group(at),
        };
        head_fit::fit(taken.iter().zip(states.chunks(heads)).map(example).collect(), loss)
    };
    let rag = head(0);
    let param = if recipe.loss.param_head { head(1) } else { vec![0.0; rag.len()] };
    Ok(weights.with_heads(&[rag, param].concat()).expect("a head is as wide as the states"))
}
