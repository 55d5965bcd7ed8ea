//! What a job's options mean: its recipe, its devices, and where its output goes.

use std::path::{Path, PathBuf};

use backbone::{Base, Machine};
use engine::{Device, DeviceChoice};
use model::Compute;
use records::{STANDARD_INPUT, keep_standard_input, matching::AnswerMatcher};
use support::{Result, files, refuse};

use crate::{
    history::{Entry, Program},
    recipe::{self, Recipe, RecipeDraft},
    run_folder::{self, RECIPE, RunFolder},
    shard::Shard,
    start,
};

#[derive(Clone, Debug, Default)]
pub struct ReadingOptions {
    /// Each is `WHAT=NAME`.
    pub map: Vec<String>,
    pub skip_bad: bool,
    pub corpus: Option<String>,
}

/// Each is named after its flag, and lies over the recipe.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// A built-in name or a TOML file.
    pub recipe: Option<String>,
    pub model: Option<String>,
    pub train: Option<String>,
    pub test: Option<String>,
    pub out: Option<PathBuf>,
    pub reading: ReadingOptions,
    pub near_misses: bool,
    pub matcher: Option<AnswerMatcher>,
    /// Each is `KEY=VALUE`.
    pub set: Vec<String>,
    pub compute: Option<Compute>,
    /// With none, the best that there is.
    pub devices: Vec<DeviceChoice>,
    /// Settings that lie over the recipe, and under the options.
    pub inherited: Vec<(String, toml::Value)>,
    pub program: Program,
}

pub const RUNS: &str = "runs";

/// A stage's command, and the starts of the recipe keys that only it can apply.
pub type Stage = (&'static str, &'static [&'static str]);

pub const LABEL: Stage = (
    "label",
    &[
        "model",
        "from",
        "quantisation.",
        "data.train",
        "data.repeat_passages",
        "data.held_out",
        "data.split",
        "data.passages",
        "data.map",
        "corpus.",
        "matching.",
        "judge.model",
        "prompt.",
        "label.",
    ],
);
pub const PAIRING: Stage = ("pairs", &["pairs."]);
pub const TRAINING: Stage =
    ("run", &["quantisation.", "prompt.", "reading.", "pairs.", "lora.", "loss.", "train."]);

/// The keys that say what the questions are, and how they are marked.
pub const DATA_KEYS: &[&str] = &["data.", "corpus.", "matching.", "judge.", "prompt.max_"];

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
    pub fn machine(&self, needs_cuda: bool) -> Result<Machine> {
        if needs_cuda
            && self.devices.iter().all(|&choice| choice == DeviceChoice::Auto)
            && let Err(cause) = Device::find(DeviceChoice::Cuda(0))
        {
            refuse!(
                "this recipe needs CUDA, but {cause}. Or use the recipe {}, which runs on a CPU",
                recipe::DEFAULT
            );
        }
        Machine::find(&self.devices)
    }

    /// The run folder, with this command in its history.
    pub fn open(
        &self,
        recipe: &Recipe,
        shard: Option<(&str, Shard)>,
        machine: Option<&Machine>,
    ) -> Result<RunFolder> {
        let folder = RunFolder::open_shared(&self.folder(), recipe, shard)?;
        folder.add_to_history(&Entry::new(&self.program, machine)).map(|()| folder)
    }

    pub fn with_writer(mut self, model: String, url: Option<String>) -> Self {
        let named = [("writer.model", model), ("writer.url", url.unwrap_or_default())];
        self.inherited.extend(named.map(|(key, value)| (key.into(), value.into())));
        self
    }

    pub fn recipe(&self) -> Result<Recipe> {
        self.recipe_or(None)
    }

    /// For a run in `folder`, which goes on as it began if an earlier release began it.
    pub fn recipe_in(&self, folder: &Path) -> Result<Recipe> {
        self.spare_own_recipe(self.laid_over(self.recipe.clone(), Some(folder))?, folder)
    }

    /// A run saves its recipe in its folder, where the one that the user wrote and named may be.
    fn spare_own_recipe(&self, recipe: Recipe, folder: &Path) -> Result<Recipe> {
        let own = folder.join(RECIPE);
        if let Some(named) =
            self.recipe.as_ref().filter(|named| files::is_same(named, &own) && run_folder::is_authored(&own))
            && let Some(key) = recipe.differing_key(&Self::default().recipe_or(Some(own))?, &[""])
        {
            refuse!(
                "this run would overwrite {named}, its own input, to change {key}. Change it there, or choose another --out"
            );
        }
        Ok(recipe)
    }

    /// A single stage goes on with the recipe that its run folder has. It cannot change the keys of
    /// `earlier`, the stages whose output it reads.
    pub fn stage_recipe(&self, earlier: &[Stage]) -> Result<Recipe> {
        let saved = Some(self.folder().join(RECIPE)).filter(|path| path.is_file());
        let mut recipe = self.spare_own_recipe(self.recipe_or(saved.clone())?, &self.folder())?;
        if let (Some(saved), false) = (saved, earlier.is_empty()) {
            let saved = Self::default().recipe_or(Some(saved))?;
            // Labelling may have raised it.
            recipe.prompt.max_answer_tokens =
                recipe.prompt.max_answer_tokens.max(saved.prompt.max_answer_tokens);
            if recipe::pins(&saved.model, &recipe.model) {
                recipe.model.clone_from(&saved.model);
            } else if recipe.model != saved.model && recipe.model.contains('@') {
                recipe.model = Base::pinned(&recipe.model)?;
            }
            require_same(&recipe, &saved, earlier)?;
        }
        Ok(recipe)
    }

    /// The named recipe, else `saved`, else the default, with the options laid over it.
    pub fn recipe_or(&self, saved: Option<PathBuf>) -> Result<Recipe> {
        saved.iter().filter_map(|path| path.parent()).try_for_each(run_folder::require_readable)?;
        let source = self.recipe.clone().or(saved.as_ref().map(|path| path.display().to_string()));
        self.laid_over(source, saved.as_deref().and_then(Path::parent))
    }

    fn laid_over(&self, source: Option<String>, run: Option<&Path>) -> Result<Recipe> {
        let source = source.as_deref().unwrap_or(recipe::DEFAULT);
        let of_the_recipe = Path::new(source).parent().filter(|_| Path::new(source).ends_with(RECIPE));
        let mut defaults: Vec<_> =
            run.into_iter().chain(of_the_recipe).flat_map(run_folder::defaults_of).collect();
        let recipe = self.over_defaults(source, &defaults)?;
        // Evaluating needs no such adapter any more, so only training names what is wrong with it.
        let Ok(Some(adapter)) = start::adapter(&recipe) else { return Ok(recipe) };
        defaults.extend(start::settings_of(&adapter));
        self.over_defaults(source, &defaults)
    }

    fn over_defaults(&self, source: &str, defaults: &[(String, toml::Value)]) -> Result<Recipe> {
        let mut draft = RecipeDraft::load_over(source, defaults)?;
        draft.overlay(self.inherited.clone())?;
        let ReadingOptions { map, skip_bad, corpus } = &self.reading;
        let texts = [
            ("model", &self.model),
            ("data.train", &self.train),
            ("data.test", &self.test),
            ("corpus.path", corpus),
        ];
        for (key, text) in texts.into_iter().filter_map(|(key, text)| Some((key, text.clone()?))) {
            draft.set(key, if text == STANDARD_INPUT { keep_standard_input()? } else { text }.into())?;
        }
        let others = [
            ("compute", self.compute.and_then(|compute| toml::Value::try_from(compute).ok())),
            ("data.map", (!map.is_empty()).then(|| map.clone().into())),
            ("data.skip_bad", skip_bad.then_some(true.into())),
            ("corpus.near_misses", self.near_misses.then_some(1.0.into())),
            ("matching.answers", self.matcher.and_then(|matcher| toml::Value::try_from(matcher).ok())),
        ];
        others
            .into_iter()
            .try_for_each(|(key, value)| value.map_or(Ok(()), |value| draft.set(key, value)))?;
        self.set.iter().try_for_each(|assignment| draft.assign(assignment))?;
        draft.finish()
    }

    pub fn folder(&self) -> PathBuf {
        let recipe = self.recipe.as_deref().unwrap_or(recipe::DEFAULT);
        let name = Path::new(recipe.strip_suffix(".toml").unwrap_or(recipe)).file_name().unwrap_or_default();
        self.out.clone().unwrap_or_else(|| Path::new(RUNS).join(name))
    }

    /// The file `name` of the run folder, which `command` makes.
    pub fn earlier_output(&self, name: &str, command: &str) -> Result<String> {
        let (folder, path) = (self.folder(), self.folder().join(name));
        if !path.is_file() {
            refuse!("there is no {}. Run `era {command} --out {}` first", path.display(), folder.display());
        }
        Ok(path.display().to_string())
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
        let mut inputs = [data]
            .into_iter()
            .chain([&self.recipe, &self.reading.corpus].into_iter().filter_map(Option::as_deref));
        if let Some(input) = inputs.find(|input| files::is_same(out, input)) {
            refuse!("--out would overwrite {input}. Give it another file");
        }
        Ok(Some(out))
    }
}
