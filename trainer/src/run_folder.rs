//! The folder in which a run keeps each stage's output.

use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    error::{Result, refuse},
    files,
    memo::Memo,
    recipe::Recipe,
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
    pub fn open(root: &Path) -> Result<Self> {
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

    pub fn save_recipe(&self, recipe: &Recipe) -> Result<()> {
        files::write(&self.path(RECIPE), toml::to_string(recipe).expect("a recipe came from TOML").as_bytes())
    }

    /// Moves the adapter and its results out of a new one's way. Nothing is deleted.
    pub fn set_adapter_aside(&self) -> Result<()> {
        let mut numbered = (1..).map(|number: u32| self.root.join(PREVIOUS).join(number.to_string()));
        let place = numbered.find(|place| !place.join(ADAPTER).exists()).expect("some number is free");
        fs::create_dir_all(&place).map_err(files::unwritable(&place))?;
        // The adapter goes last, so that a kill in between is finished by the next run.
        for name in [TRAINING_LOG, PREDICTIONS, BACKBONE_PREDICTIONS, REPORT, ADAPTER] {
            if self.path(name).exists() {
                fs::rename(self.path(name), place.join(name)).map_err(files::unwritable(&place))?;
            }
        }
        eprintln!(
            "The pairs or the settings have changed. The earlier adapter is now in {}",
            place.display()
        );
        Ok(())
    }
}
