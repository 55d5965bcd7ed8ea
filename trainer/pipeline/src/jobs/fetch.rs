//! Downloading all that a recipe needs, for a machine with no network.

use records::{Answers, Sources, is_url};
use support::Result;
use tracing::info;

use crate::{matcher::Matcher, reading, recipe::Recipe, setup, split::Split};

pub fn has_url(sources: &Sources) -> bool {
    sources.all().iter().any(|source| is_url(source))
}

/// It reads the questions as a run would, so that they are cached in the form that the run asks for. It needs no device.
pub fn fetch(recipe: &Recipe) -> Result<()> {
    let base = setup::backbone_on(None, recipe)?.base;
    // An export needs these.
    base.tokenizer_settings()?;
    Matcher::new(recipe, None)?;
    Split::read(recipe, Answers::Optional)?;
    if has_url(&recipe.reading.train) {
        reading::lessons(recipe, None)?;
    }
    if has_url(&recipe.study.shifted_test) {
        Split::beside(recipe, &recipe.study.shifted_test, recipe.data.test_questions, [])?;
    }
    info!("{} and its questions are here", base.identity.pinned());
    Ok(())
}
