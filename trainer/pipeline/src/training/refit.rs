//! Replaces a trained adapter's heads with ones fitted to its frozen states.

use backbone::Backbone;
use engine::Pair;
use model::AdapterWeights;
use shared::objective::head_labels;
use support::{Result, files};

use super::{head_fit, schedule::Schedule};
use crate::{recipe::Recipe, run_folder::RunFolder};

/// Fits on the pairs that training saw first, which the LoRA remembers least. A teacher's opinions are left out:
/// they raise the uncertainty on sound questions, which then stand out less from junk.
pub fn run(
    backbone: &Backbone,
    recipe: &Recipe,
    pairs: &[Pair],
    weights: &AdapterWeights,
    training_fingerprint: &str,
    folder: &RunFolder,
) -> Result<AdapterWeights> {
    let schedule = Schedule::new(recipe, pairs.len());
    let order = schedule.batches().flat_map(|(_, batch)| batch);
    let taken: Vec<&Pair> =
        order.take(recipe.train.refit_pairs.min(pairs.len())).map(|at| &pairs[at]).collect();
    let prompts: Vec<&[u32]> =
        taken.iter().flat_map(|pair| [&pair.prompt[..], &pair.closed_book_prompt]).collect();
    let prepare = || {
        let engine = backbone.with_adapter(weights)?;
        Ok(move |prompts: &[&[u32]]| Ok(engine.states(prompts)?))
    };
    let setting = backbone.fingerprint();
    let (batch, key) = (2 * recipe.train.pairs_per_step, |prompt: &&[u32]| {
        files::fingerprint(&(&setting, training_fingerprint, prompt))
    });
    let states = folder.memo("states")?.fill("Reading for the heads", &prompts, batch, key, prepare)?;

    let loss = head_fit::Loss { kind: recipe.loss.heads, lambda: recipe.loss.final_lambda };
    let head = |head: usize| {
        let example = |(pair, states): (&&Pair, &[Vec<f32>])| head_fit::Example {
            state: states[head].clone(),
            label: head_labels(pair.quadrant, pair.junk)[head],
            group: files::seed_from(&pair.closed_book_prompt),
        };
        head_fit::fit(taken.iter().zip(states.chunks(2)).map(example).collect(), loss)
    };
    let rag = head(0);
    let param = if recipe.loss.param_head { head(1) } else { vec![0.0; rag.len()] };
    Ok(weights.with_heads(&[rag, param].concat()).expect("a head is as wide as the states"))
}
