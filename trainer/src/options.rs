//! What a command's options mean: its recipe, and where its output goes.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{
    cli::RunOptions,
    error::{Result, refuse},
    recipe::{self, Draft, Recipe},
    run_folder::RECIPE,
};

pub const RUNS: &str = "runs";

impl RunOptions {
    pub fn recipe(&self) -> Result<Recipe> {
        self.recipe_or(None)
    }

    /// A single stage goes on with the recipe that its run folder has.
    pub fn stage_recipe(&self) -> Result<Recipe> {
        self.recipe_or(Some(self.folder().join(RECIPE)).filter(|path| path.is_file()))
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
        if out.is_dir() {
            refuse!("{} is a folder. With --data, give --out a file", out.display());
        }
        if out.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
            refuse!("{} would not be gzipped. Give --out a name that ends in .jsonl", out.display());
        }
        if fs::canonicalize(out).is_ok_and(|out| fs::canonicalize(data).is_ok_and(|data| data == out)) {
            refuse!("--out would overwrite {data}. Give it another file");
        }
        Ok(Some(out))
    }
}
