//! The adapter that a run goes on from.

use std::path::Path;

use backbone::{Backbone, StoredAdapter};
use support::{Result, files, refuse};
use toml::Value;

use crate::recipe::Recipe;

pub fn adapter(recipe: &Recipe) -> Result<Option<StoredAdapter>> {
    let read = || StoredAdapter::named(Some(Path::new(&recipe.from))).map_err(|error| error.at("--from"));
    (!recipe.from.is_empty()).then(read).transpose()
}

/// At the default recipe's rate, a few hundred pairs undo what the adapter had learnt.
const GENTLE_LEARNING_RATE: f64 = 1e-4;

/// The recipe keys that it decides, unless the user does.
pub fn settings_of(StoredAdapter { card, files, .. }: &StoredAdapter) -> Vec<(String, Value)> {
    let lora: serde_json::Value = serde_json::from_slice(&files.config).unwrap_or_default();
    let settings = [
        ("model", Value::try_from(card.base.pinned())),
        ("quantisation.blocks", Value::try_from(card.quantisation.blocks)),
        ("quantisation.embedding", Value::try_from(card.quantisation.embedding)),
        ("prompt.template", Value::try_from(card.template.kind())),
        ("prompt.memory_examples", Value::try_from(&card.template.memory_examples)),
        ("prompt.decoding", Value::try_from(card.decoding)),
        ("train.learning_rate", Ok(GENTLE_LEARNING_RATE.into())),
        ("lora.rank", Value::try_from(lora["r"].as_u64())),
        ("lora.alpha", Value::try_from(lora["lora_alpha"].as_f64())),
    ];
    settings.into_iter().filter_map(|(key, value)| Some((key.into(), value.ok()?))).collect()
}

/// Refuses one that the recipe cannot go on from. `replaced` are the run folders that the run writes an adapter to.
pub fn checked(backbone: &Backbone, recipe: &Recipe, replaced: &[&Path]) -> Result<Option<StoredAdapter>> {
    let (Some(adapter), from) = (adapter(recipe)?, &recipe.from) else { return Ok(None) };
    let is_there =
        |run: &&Path| files::is_same(from, run) || files::is_same(from, run.join(StoredAdapter::FOLDER));
    if replaced.iter().any(is_there) {
        refuse!("this run would replace {from}, which it goes on from. Choose another --out");
    }
    if adapter.card.base.fingerprint != backbone.base.identity.fingerprint {
        refuse!(
            "{from} was trained on {}, and {} is another model. Give --model that one",
            adapter.card.base.model,
            recipe.model
        );
    }
    let weights = adapter.weights(backbone)?;
    let (rank, alpha) = (weights.shape().rank(), weights.shape().alpha());
    if (rank, alpha) != (recipe.lora.rank, recipe.lora.alpha as f32) {
        refuse!(
            "{from} has another shape than the recipe. Use --set lora.rank={rank} --set lora.alpha={alpha}"
        );
    }
    Ok(Some(adapter))
}
