//! The folder in which a run keeps each stage's output.

use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
};

use model::AdapterCard;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    data::{Record, Sources},
    error::{Error, Result, refuse},
    files,
    memo::Memo,
    recipe::{Draft, Recipe},
    shard::Shard,
};

pub const RECIPE: &str = "recipe.toml";
pub const LABELLED: &str = "labelled.jsonl";
pub const PAIRS: &str = "pairs.jsonl";
pub const ADAPTER: &str = "adapter";
pub const BUNDLE: &str = "bundle";
pub const TRAINING_LOG: &str = "train-log.jsonl";
pub const PREDICTIONS: &str = "predictions.jsonl";
pub const BACKBONE_PREDICTIONS: &str = "predictions-backbone.jsonl";
pub const REPORT: &str = "report.json";
pub const TEACHER: &str = "teacher.jsonl";
/// Holds the format version that the folder was made with.
const STAMP: &str = "run.json";
const FORMAT_VERSION: u64 = 2;
/// What a killed run resumes from. Deleting it loses time and nothing else.
const WORK: &str = "work";
/// In `work`, a folder for each shard.
const SHARDS: &str = "shards";
/// In a shard's folder until `label`'s shards are merged: the shard, and a second line once it is done.
const UNMERGED: &str = "unmerged";
const PREVIOUS: &str = "previous";

pub struct RunFolder {
    root: PathBuf,
    /// Where this process keeps its results.
    work: PathBuf,
    _locks: Vec<File>,
}

/// Refuses a folder that a later release made.
pub fn require_readable(root: &Path) -> Result<()> {
    let path = root.join(STAMP);
    if path.is_file() {
        model::parse_versioned::<Value>(&path.display().to_string(), &files::read(&path)?, FORMAT_VERSION)?;
    }
    // A damaged adapter is only trained again.
    match fs::read(root.join(ADAPTER).join(AdapterCard::FILE)).map(|json| AdapterCard::parse(&json)) {
        Ok(Err(newer @ model::Error::NewerFormat { .. })) => Err(Error::from(newer).at(root.display())),
        _ => Ok(()),
    }
}

/// What a run of version 1 did where its recipe has no key, and today's default would do otherwise.
pub fn defaults_of(root: &Path) -> Vec<(String, toml::Value)> {
    let stamp = fs::read(root.join(STAMP)).ok().and_then(|json| serde_json::from_slice::<Value>(&json).ok());
    let earlier: &[_] =
        if stamp.is_some_and(|stamp| stamp["format_version"] == 1) { &[("compute", "f32")] } else { &[] };
    earlier.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}

fn in_each_shard(root: &Path, name: &str) -> Vec<PathBuf> {
    let folders = fs::read_dir(root.join(WORK).join(SHARDS)).into_iter().flatten().flatten();
    folders.map(|folder| folder.path().join(name)).filter(|path| path.is_file()).collect()
}

/// Whether shards of `label` wait to be merged. An error if some have not finished.
pub fn has_label_shards(root: &Path) -> Result<bool> {
    let read = |path: PathBuf| {
        let text = fs::read_to_string(path).ok()?;
        Some((text.lines().next()?.parse::<Shard>().ok()?, text.lines().count() > 1))
    };
    let started: Vec<(Shard, bool)> = in_each_shard(root, UNMERGED).into_iter().filter_map(read).collect();
    let missing = |count: usize| -> Vec<String> {
        let all = (0..count).map(|index| Shard { index, count });
        all.filter(|&shard| !started.contains(&(shard, true))).map(|shard| shard.to_string()).collect()
    };
    match started.iter().map(|(shard, _)| missing(shard.count)).min_by_key(Vec::len) {
        Some(missing) if !missing.is_empty() => refuse!(
            "these shards have not finished labelling: {}. Run them, or finish here with `era label --out {}`",
            missing.join(", "),
            root.display()
        ),
        found => Ok(found.is_some()),
    }
}

impl RunFolder {
    pub fn open(root: &Path, recipe: &Recipe) -> Result<Self> {
        Self::open_shared(root, recipe, None)
    }

    /// Shards can share a folder with each other, and with nothing else. Each comes with its stage's name.
    pub fn open_shared(root: &Path, recipe: &Recipe, shard: Option<(&str, Shard)>) -> Result<Self> {
        for source in [&recipe.data.train, &recipe.data.test, &recipe.data.calibration]
            .into_iter()
            .flat_map(Sources::all)
        {
            if [LABELLED, PAIRS].iter().any(|name| files::is_same(source, root.join(name))) {
                refuse!("this run would overwrite {source}, its own input. Choose another --out");
            }
        }
        if root.is_file() {
            refuse!("{} is a file. Give --out a folder", root.display());
        }
        require_readable(root)?;
        let mut folder = Self { root: root.to_owned(), work: root.join(WORK), _locks: Vec::new() };
        if let Some((stage, Shard { index, count })) = shard {
            folder.lock(File::try_lock_shared)?;
            folder.work = folder.work.join(SHARDS).join(format!("{stage}-{index}-of-{count}"));
        }
        folder.lock(File::try_lock)?;
        let _lock = folder.wait_for_shards()?;
        if !folder.path(STAMP).exists() {
            files::write_json(&folder.path(STAMP), &json!({"format_version": FORMAT_VERSION}))?;
        }
        Ok(folder)
    }

    fn lock(&mut self, attempt: fn(&File) -> std::result::Result<(), TryLockError>) -> Result<()> {
        let file = files::lock_file(&self.work.join("lock"))?;
        // Some network file systems have no locks. That is no reason to stop.
        if let Err(TryLockError::WouldBlock) = attempt(&file) {
            refuse!("another run is using {}. Wait for it, or choose another --out", self.root.display());
        }
        self._locks.push(file);
        Ok(())
    }

    /// Shards start together, and would write the same files.
    fn wait_for_shards(&self) -> Result<File> {
        files::wait_for_lock(&self.root.join(WORK).join("recipe.lock"))
    }

    pub fn mark_label_shard(&self, shard: Shard, done: bool) -> Result<()> {
        files::write(
            &self.work.join(UNMERGED),
            format!("{shard}\n{}", if done { "done\n" } else { "" }).as_bytes(),
        )
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn work_path(&self, name: &str) -> PathBuf {
        self.work.join(name)
    }

    /// With the results of every shard.
    pub fn memo<T: Clone + Serialize + DeserializeOwned>(&self, name: &str) -> Result<Memo<T>> {
        let name = format!("{name}.jsonl");
        let (own, mut others) = (self.work_path(&name), in_each_shard(&self.root, &name));
        others.push(self.root.join(WORK).join(&name));
        others.retain(|other| *other != own);
        Memo::open(&own, &others)
    }

    /// Does nothing if the folder's recipe already says the same, so a user's comments in it stay.
    pub fn save_recipe(&self, recipe: &Recipe) -> Result<()> {
        let _lock = self.wait_for_shards()?;
        let saved = Draft::load_over(&self.path(RECIPE).to_string_lossy(), &defaults_of(&self.root))
            .and_then(Draft::finish);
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
        in_each_shard(&self.root, UNMERGED)
            .into_iter()
            .try_for_each(fs::remove_file)
            .map_err(files::unwritable(&self.root))
    }

    pub fn save_pairs(&self, records: &[Record]) -> Result<()> {
        self.save_records(PAIRS, records).map(drop)
    }

    pub fn save_teacher(&self, text: &str) -> Result<()> {
        self.replace(TEACHER, text).map(drop)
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
            for name in [STAMP, TEACHER, LABELLED, PAIRS, TRAINING_LOG, RECIPE]
                .into_iter()
                .filter(|name| self.path(name).exists())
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
