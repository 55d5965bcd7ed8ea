//! The folder in which a run keeps each stage's output.

use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    data::Record,
    error::{Result, refuse},
    files,
    memo::Memo,
    recipe::{Draft, Recipe},
};

pub const RECIPE: &str = "recipe.toml";
pub const LABELLED: &str = "labelled.jsonl";
pub const PAIRS: &str = "pairs.jsonl";
pub const ADAPTER: &str = "adapter";
pub const TRAINING_LOG: &str = "train-log.jsonl";
pub const PREDICTIONS: &str = "predictions.jsonl";
pub const BACKBONE_PREDICTIONS: &str = "predictions-backbone.jsonl";
pub const REPORT: &str = "report.json";
/// What a killed run resumes from. Deleting it loses time and nothing else.
const WORK: &str = "work";
const PREVIOUS: &str = "previous";

pub struct RunFolder {
    root: PathBuf,
    /// The OS releases it when the process ends, however it ends.
    _lock: File,
}

impl RunFolder {
    pub fn open(root: &Path, recipe: &Recipe) -> Result<Self> {
        for source in [&recipe.data.train, &recipe.data.test] {
            if [LABELLED, PAIRS].iter().any(|name| files::is_same(source, root.join(name))) {
                refuse!("this run would overwrite {source}, its own input. Choose another --out");
            }
        }
        if root.is_file() {
            refuse!("{} is a file. Give --out a folder", root.display());
        }
        let path = root.join(WORK).join("lock");
        files::create_parent(&path)?;
        let lock = File::create(&path).map_err(files::unwritable(&path))?;
        // Some network file systems have no locks. That is no reason to stop.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            refuse!("another run is using {}. Wait for it, or choose another --out", root.display());
        }
        Ok(Self { root: root.to_owned(), _lock: lock })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn work_path(&self, name: &str) -> PathBuf {
        self.root.join(WORK).join(name)
    }

    pub fn memo<T: Clone + Serialize + DeserializeOwned>(&self, name: &str) -> Result<Memo<T>> {
        Memo::open(&self.work_path(&format!("{name}.jsonl")))
    }

    /// Does nothing if the folder's recipe already says the same, so a user's comments in it stay.
    pub fn save_recipe(&self, recipe: &Recipe) -> Result<()> {
        let saved = Draft::load(&self.path(RECIPE).to_string_lossy()).and_then(Draft::finish);
        if saved.is_ok_and(|saved| recipe.differing_key(&saved, &[""]).is_none()) {
            return Ok(());
        }
        self.replace(RECIPE, &toml::to_string(recipe).expect("a recipe came from TOML")).map(drop)
    }

    /// New labels make the pairs stale, so those go.
    pub fn save_labelled(&self, records: &[Record]) -> Result<()> {
        if self.save_records(LABELLED, records)? && self.path(PAIRS).exists() {
            fs::remove_file(self.path(PAIRS)).map_err(files::unwritable(&self.root))?;
        }
        Ok(())
    }

    pub fn save_pairs(&self, records: &[Record]) -> Result<()> {
        self.save_records(PAIRS, records).map(drop)
    }

    fn save_records(&self, name: &str, records: &[Record]) -> Result<bool> {
        self.replace(name, &files::json_lines(records.iter().map(|record| &record.line.fields)))
    }

    /// Whether the file changed.
    fn replace(&self, name: &str, text: &str) -> Result<bool> {
        let path = self.path(name);
        if fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
            return Ok(false);
        }
        self.keep_adapters_sources()?;
        files::write(&path, text.as_bytes())?;
        note!("Wrote {}", path.display());
        Ok(true)
    }

    /// Where the present adapter goes when another replaces it.
    fn next_previous(&self) -> PathBuf {
        let mut numbered = (1..).map(|number: u32| self.root.join(PREVIOUS).join(number.to_string()));
        numbered.find(|place| !place.join(ADAPTER).exists()).expect("some number is free")
    }

    /// Copies the files that made the present adapter, before the first of them is overwritten.
    pub fn keep_adapters_sources(&self) -> Result<()> {
        let place = self.next_previous();
        if self.path(ADAPTER).exists() && !place.join(RECIPE).exists() {
            // The recipe goes last, since it marks the copy as done.
            for name in
                [LABELLED, PAIRS, TRAINING_LOG, RECIPE].into_iter().filter(|name| self.path(name).exists())
            {
                files::write(&place.join(name), &files::read(&self.path(name))?)?;
            }
        }
        Ok(())
    }

    /// Moves the adapter and its results, if there is one, out of a new one's way.
    pub fn set_adapter_aside(&self) -> Result<()> {
        if !self.path(ADAPTER).exists() {
            return Ok(());
        }
        let place = self.next_previous();
        fs::create_dir_all(&place).map_err(files::unwritable(&place))?;
        // The adapter goes last, so that a kill in between is finished by the next run.
        for name in [PREDICTIONS, BACKBONE_PREDICTIONS, REPORT, ADAPTER]
            .into_iter()
            .filter(|name| self.path(name).exists())
        {
            fs::rename(self.path(name), place.join(name)).map_err(files::unwritable(&place))?;
        }
        note!("The earlier adapter is now in {}", place.display());
        Ok(())
    }
}
