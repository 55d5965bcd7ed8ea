//! What a command's options mean: its recipe, and where its output goes.

use std::path::{Path, PathBuf};

use crate::{
    cli::RunOptions,
    error::{Result, refuse},
    files,
    recipe::{self, Draft, Recipe},
    run_folder::RECIPE,
};

pub const RUNS: &str = "runs";

/// A stage's command, and the starts of the recipe keys that only it can apply.
pub type Stage = (&'static str, &'static [&'static str]);

pub const LABEL: Stage = (
    "label",
    &[
        "model",
        "quantisation.",
        "data.train",
        "data.held_out",
        "data.split_seed",
        "data.passages",
        "prompt.",
        "label.",
    ],
);
pub const PAIRING: Stage = ("pairs", &["pairs."]);
pub const TRAINING: Stage = ("run", &["quantisation.", "prompt.", "pairs.", "lora.", "loss.", "train."]);

/// Refuses a setting that would be recorded and have no effect.
pub fn require_same(recipe: &Recipe, used: &Recipe, earlier: &[Stage]) -> Result<()> {
    for (command, keys) in earlier {
        if let Some(key) = recipe.differing_key(used, keys) {
            refuse!("{key} belongs to an earlier stage, which is done. Change it with `era {command}`");
        }
    }
    Ok(())
}

impl RunOptions {
    pub fn recipe(&self) -> Result<Recipe> {
        self.recipe_or(None)
    }

    /// A single stage goes on with the recipe that its run folder has. It cannot change the keys of
    /// `earlier`, the stages whose output it reads.
    pub fn stage_recipe(&self, earlier: &[Stage]) -> Result<Recipe> {
        let saved = Some(self.folder().join(RECIPE)).filter(|path| path.is_file());
        let recipe = self.recipe_or(saved.clone())?;
        if let (Some(saved), false) = (saved, earlier.is_empty()) {
            require_same(&recipe, &Self::default().recipe_or(Some(saved))?, earlier)?;
        }
        Ok(recipe)
    }

    /// The named recipe, else `saved`, else the default, with the options laid over it.
    pub fn recipe_or(&self, saved: Option<PathBuf>) -> Result<Recipe> {
        let source = self.recipe.clone().or(saved.map(|path| path.display().to_string()));
        let mut draft = Draft::load(source.as_deref().unwrap_or(recipe::DEFAULT))?;
        for (key, value) in [("model", &self.model), ("data.train", &self.train), ("data.test", &self.test)] {
            if let Some(value) = value {
                draft.set(key, value.as_str().into())?;
            }
        }
        self.set.iter().try_for_each(|assignment| draft.assign(assignment))?;
        draft.finish()
    }

    pub fn folder(&self) -> PathBuf {
        let recipe = self.recipe.as_deref().unwrap_or(recipe::DEFAULT);
        let name = Path::new(recipe.strip_suffix(".toml").unwrap_or(recipe)).file_name().unwrap_or_default();
        self.out.clone().unwrap_or_else(|| Path::new(RUNS).join(name))
    }

    /// `--out` for a command that turns the file `data` into another.
    pub fn out_file(&self, data: &str) -> Result<Option<&Path>> {
        let Some(out) = self.out.as_deref() else { return Ok(None) };
        if out.exists() && !out.is_file() {
            refuse!(
                "{} is not a file. With --data, give --out a file, or leave it out to print",
                out.display()
            );
        }
        if out.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
            refuse!("{} would not be gzipped. Give --out a name that ends in .jsonl", out.display());
        }
        if files::is_same(out, data) {
            refuse!("--out would overwrite {data}. Give it another file");
        }
        Ok(Some(out))
    }
}
