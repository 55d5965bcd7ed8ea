//! What a study's options mean: its recipe and its folder.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use pipeline::{
    options::RunOptions,
    recipe::Recipe,
    run_folder::{ADAPTER, LABELLED, RECIPE, TEST_QUESTIONS},
};
use records::{groups::identity, read_records};
use support::{Result, files, refuse};

use crate::plan::RowPlan;

/// Each is named after its flag.
#[derive(Default)]
pub struct StudyOptions {
    pub rows: Vec<String>,
    pub seeds: Option<u32>,
    /// Each is `KEY=LIST`.
    pub sweep: Vec<String>,
    /// Each is `NAME=PATH`.
    pub add: Vec<String>,
    pub estimate: bool,
}

impl StudyOptions {
    pub(crate) fn recipe_and_folder(&self, mut options: RunOptions) -> Result<(Recipe, PathBuf)> {
        let lists = [("study.rows", &self.rows), ("study.sweeps", &self.sweep)]
            .into_iter()
            .filter(|(_, list)| !list.is_empty());
        options.inherited.extend(lists.map(|(key, list)| (key.into(), list.clone().into())));
        options.inherited.extend(self.seeds.map(|seeds| ("study.seeds".into(), seeds.into())));
        let out = options.out.clone().unwrap_or_else(|| files::with_suffix(&options.folder(), "-study"));
        let saved = Some(out.join(RECIPE)).filter(|path| path.is_file() && options.recipe.is_none());
        if saved.is_none()
            && options.recipe.is_none()
            && options.train.is_none()
            && is_of_other_questions(&out)
        {
            refuse!(
                "{} does not record its settings. Give the recipe and the options that made it",
                out.display()
            );
        }
        // --rows chooses for one command.
        if saved.is_some() && self.rows.is_empty() && !self.estimate {
            options.inherited.push(("study.rows".into(), Vec::<String>::new().into()));
        }
        let recipe = if saved.is_some() { options.recipe_or(saved)? } else { options.recipe_in(&out)? };
        if !recipe.from.is_empty() || recipe.reading.is_wanted() {
            refuse!(
                "a study trains every row from the backbone. Leave out `from` and the reading stage, or use `era run`"
            );
        }
        if out.join(ADAPTER).exists() || out.join(LABELLED).exists() {
            refuse!(
                "{} holds a run, whose report the study would replace. Choose another --out",
                out.display()
            );
        }
        // A wrong row's name should cost no download.
        RowPlan::new(&recipe)?;
        Ok((recipe, out))
    }
}

/// Whether the folder has a study that the default recipe cannot have made.
fn is_of_other_questions(out: &Path) -> bool {
    let questions =
        |source: &str| Some(read_records(source).ok()?.iter().map(identity).collect::<HashSet<_>>());
    let tested = questions(&out.join(TEST_QUESTIONS).to_string_lossy());
    tested.zip(questions("built-in:test")).is_some_and(|(tested, built_in)| !tested.is_subset(&built_in))
}
