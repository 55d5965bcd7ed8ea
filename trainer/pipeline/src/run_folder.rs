//! The folder in which a run keeps each stage's output.

use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
};

use backbone::StoredAdapter;
use model::AdapterCard;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use support::{Error, Memo, Result, files, refuse};
use tracing::info;

use crate::{
    history::Entry,
    labelled::LabelledRecord,
    preference::PreferencePair,
    recipe::{Recipe, RecipeDraft},
    shard::Shard,
};

pub const RECIPE: &str = "recipe.toml";
pub const LABELLED: &str = "labelled.jsonl";
pub const PAIRS: &str = "pairs.jsonl";
pub const ADAPTER: &str = StoredAdapter::FOLDER;
/// A run folder of its own, for the reading stage.
pub const READING: &str = "reading";
pub const BUNDLE: &str = "bundle";
pub const TRAINING_LOG: &str = "train-log.jsonl";
pub const PREDICTIONS: &str = "predictions.jsonl";
pub const BACKBONE_PREDICTIONS: &str = "predictions-backbone.jsonl";
pub const REPORT: &str = "report.json";
pub const PAGE: &str = "report.html";
pub const EVENTS: &str = "tensorboard/events.out.tfevents.0.era";
pub const TEACHER: &str = "teacher.jsonl";
pub const TEST_QUESTIONS: &str = "test-questions.jsonl";
pub const PROMPTS: [&str; 2] = ["trl/train.jsonl", "trl/test.jsonl"];
const HISTORY: &str = "history.jsonl";
/// Holds a folder for each evaluation but the run's own.
pub const EVALUATIONS: &str = "evaluations";
const RESULTS: [&str; 4] = [PREDICTIONS, BACKBONE_PREDICTIONS, REPORT, PAGE];
#[rustfmt::skip]
const OUTPUTS: [&str; 18] = [
    RECIPE, LABELLED, PAIRS, TRAINING_LOG, PREDICTIONS, BACKBONE_PREDICTIONS, REPORT, TEACHER, TEST_QUESTIONS, STAMP,
    PAGE, "report.md", "report.tex", "appendix.tex", "answers.parquet", HISTORY, PROMPTS[0], PROMPTS[1],
];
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
    let earlier: [(&str, toml::Value); 6] = [
        ("prompt.line_breaks", false.into()),
        ("compute", "f32".into()),
        ("data.split", "questions".into()),
        ("corpus.fill_with_near_misses", false.into()),
        ("matching.answers", "exact".into()),
        ("pairs.max_repeats", 0.into()),
    ];
    let is_first = stamp.is_some_and(|stamp| stamp["format_version"] == 1);
    earlier.into_iter().filter(|_| is_first).map(|(key, value)| (key.into(), value)).collect()
}

/// Whether a person wrote or annotated this recipe. One that ERA saved has every section and no comment.
pub fn is_authored(recipe: &Path) -> bool {
    let has_comment =
        |text: &str| text.lines().any(|line| line.trim_start().starts_with('#') || line.contains(" # "));
    fs::read(recipe).is_ok_and(|text| {
        str::from_utf8(&text).ok().is_none_or(|text| has_comment(text) || !text.contains("[writer]"))
    })
}

pub fn require_apart(root: &Path, input: impl AsRef<Path>) -> Result<()> {
    if OUTPUTS.iter().any(|name| files::is_same(&input, root.join(name))) {
        refuse!("this run would overwrite {}, its own input. Choose another --out", input.as_ref().display());
    }
    Ok(())
}

/// Where the folder's adapter goes when another replaces it.
fn next_previous(root: &Path) -> PathBuf {
    let mut numbered = (1..).map(|number: u32| root.join(PREVIOUS).join(number.to_string()));
    numbered.find(|place| !place.join(ADAPTER).exists()).expect("some number is free")
}

/// The folder with the recipe and the labels that made the adapter, if a later run has begun to replace them.
pub fn displaced_sources(root: &Path) -> Option<PathBuf> {
    Some(next_previous(root)).filter(|place| place.join(RECIPE).is_file())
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

    /// Only to find files in.
    pub fn untouched(root: &Path) -> Self {
        Self { root: root.to_owned(), work: root.join(WORK), _locks: Vec::new() }
    }

    /// Shards can share a folder with each other, and with nothing else. Each comes with its stage's name.
    pub fn open_shared(root: &Path, recipe: &Recipe, shard: Option<(&str, Shard)>) -> Result<Self> {
        Self::open_locked(root, recipe, |folder| {
            if let Some((stage, Shard { index, count })) = shard {
                folder.lock(File::try_lock_shared)?;
                folder.work = folder.work.join(SHARDS).join(format!("{stage}-{index}-of-{count}"));
            }
            folder.lock(File::try_lock)
        })
    }

    /// For any number of processes, which divide the work by [`Self::claim`].
    pub fn open_jointly(root: &Path, recipe: &Recipe) -> Result<Self> {
        Self::open_locked(root, recipe, |folder| {
            folder.lock(File::try_lock_shared)?;
            for work in (0u32..).map(|number| root.join(WORK).join(SHARDS).join(format!("process-{number}")))
            {
                if let Some(lock) = files::lock_if_free(&work.join("lock"))? {
                    folder._locks.push(lock);
                    folder.work = work;
                    break;
                }
            }
            Ok(())
        })
    }

    /// The right to make the file `path`, while the result lives. `None` if another process has it, and this one is not to wait.
    pub fn claim(&self, path: &Path, waits: bool) -> Result<Option<File>> {
        let lock = files::with_suffix(
            &self.shared_work_path("claims").join(path.file_name().unwrap_or_default()),
            ".lock",
        );
        if waits { files::wait_for_lock(&lock).map(Some) } else { files::lock_if_free(&lock) }
    }

    fn open_locked(root: &Path, recipe: &Recipe, lock: impl FnOnce(&mut Self) -> Result<()>) -> Result<Self> {
        recipe.inputs().try_for_each(|input| require_apart(root, input))?;
        if root.is_file() {
            refuse!("{} is a file. Give --out a folder", root.display());
        }
        require_readable(root)?;
        let mut folder = Self::untouched(root);
        lock(&mut folder)?;
        let _lock = folder.wait_for_shards()?;
        if !folder.path(STAMP).exists() {
            // No run made these.
            OUTPUTS.into_iter().filter(|&name| name != RECIPE).try_for_each(|name| folder.keep_copy(name))?;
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
    pub fn wait_for_shards(&self) -> Result<File> {
        files::wait_for_lock(&self.shared_work_path("recipe.lock"))
    }

    /// A command that is only repeated adds nothing.
    pub fn add_to_history(&self, entry: &Entry) -> Result<()> {
        let (_lock, line) = (self.wait_for_shards()?, files::json_line(entry));
        let earlier = fs::read(self.path(HISTORY)).unwrap_or_default();
        if earlier.ends_with(line.as_bytes()) {
            return Ok(());
        }
        files::write(&self.path(HISTORY), &[&earlier, line.as_bytes()].concat())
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

    /// The same for every process in the folder.
    pub fn shared_work_path(&self, name: &str) -> PathBuf {
        self.root.join(WORK).join(name)
    }

    /// With the results of every shard.
    pub fn memo<T: Clone + Serialize + DeserializeOwned>(&self, name: &str) -> Result<Memo<T>> {
        let name = format!("{name}.jsonl");
        let (own, mut others) = (self.work_path(&name), in_each_shard(&self.root, &name));
        others.push(self.shared_work_path(&name));
        others.retain(|other| *other != own);
        Memo::open(&own, &others)
    }

    /// Does nothing if the folder's recipe already says the same, so a user's comments in it stay.
    pub fn save_recipe(&self, recipe: &Recipe) -> Result<()> {
        let _lock = self.wait_for_shards()?;
        let saved = RecipeDraft::load_over(&self.path(RECIPE).to_string_lossy(), &defaults_of(&self.root))
            .and_then(RecipeDraft::finish);
        if saved.is_ok_and(|saved| recipe.differing_key(&saved, &[""]).is_none()) {
            return Ok(());
        }
        if is_authored(&self.path(RECIPE)) {
            self.keep_copy(RECIPE)?;
        }
        self.replace(RECIPE, &toml::to_string(recipe).expect("a recipe came from TOML")).map(drop)
    }

    /// Of a file that is about to be overwritten, and that no command can make again.
    pub fn keep_copy(&self, name: &str) -> Result<()> {
        let Ok(bytes) = fs::read(self.path(name)) else { return Ok(()) };
        let mut places = (1..)
            .map(|number: u32| self.root.join(PREVIOUS).join(format!("{number}-{}", name.replace('/', "-"))));
        let place = places.find(|place| !place.exists()).expect("some number is free");
        info!("A copy of {} is in {}", self.path(name).display(), place.display());
        files::write(&place, &bytes)
    }

    /// The rows that were made on other questions stay, so their key does too.
    pub fn save_test_questions(&self, text: &str) -> Result<()> {
        let _lock = self.wait_for_shards()?;
        if fs::read(self.path(TEST_QUESTIONS)).is_ok_and(|old| old != text.as_bytes()) {
            self.keep_copy(TEST_QUESTIONS)?;
        }
        files::write(&self.path(TEST_QUESTIONS), text.as_bytes())
    }

    /// Moves the results in `place`, which is this folder or one inside it, to a free name in `evaluations`.
    pub fn set_results_aside(&self, place: &Path) -> Result<()> {
        let mut folders = (1..).map(|number: u32| self.path(EVALUATIONS).join(format!("earlier-{number}")));
        let aside = folders.find(|folder| !folder.exists()).expect("some number is free");
        move_each(&RESULTS, place, &aside)?;
        info!("The earlier report and its predictions are now in {}", aside.display());
        Ok(())
    }

    /// New labels make the pairs stale, so those go.
    pub fn save_labelled(&self, labelled: &[LabelledRecord]) -> Result<()> {
        if self.replace(LABELLED, &files::json_lines(labelled))? && self.path(PAIRS).exists() {
            fs::remove_file(self.path(PAIRS)).map_err(files::unwritable(&self.root))?;
        }
        in_each_shard(&self.root, UNMERGED)
            .into_iter()
            .try_for_each(fs::remove_file)
            .map_err(files::unwritable(&self.root))
    }

    pub fn save_pairs(&self, pairs: &[PreferencePair]) -> Result<()> {
        self.replace(PAIRS, &files::json_lines(pairs)).map(drop)
    }

    pub fn save_teacher(&self, text: &str) -> Result<()> {
        self.replace(TEACHER, text).map(drop)
    }

    /// Whether the file changed.
    fn replace(&self, name: &str, text: &str) -> Result<bool> {
        let path = self.path(name);
        if fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
            return Ok(false);
        }
        self.keep_adapters_sources()?;
        files::write(&path, text.as_bytes())?;
        info!("Wrote {}", path.display());
        Ok(true)
    }

    /// Copies the files that made the present adapter, before the first of them is overwritten.
    pub fn keep_adapters_sources(&self) -> Result<()> {
        let place = next_previous(&self.root);
        if self.path(ADAPTER).exists() && !place.join(RECIPE).exists() {
            // The recipe goes last, since it marks the copy as done.
            for name in [STAMP, TEACHER, LABELLED, PAIRS, TRAINING_LOG, EVENTS, RECIPE]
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
        let place = next_previous(&self.root);
        // The adapter goes last, so that a kill in between is finished by the next run.
        move_each(&[&RESULTS[..], &[EVALUATIONS, ADAPTER]].concat(), &self.root, &place)?;
        info!("The earlier adapter is now in {}", place.display());
        Ok(())
    }
}

fn move_each(names: &[&str], from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to).map_err(files::unwritable(to))?;
    let mut present = names.iter().filter(|name| from.join(name).exists());
    present.try_for_each(|name| fs::rename(from.join(name), to.join(name)).map_err(files::unwritable(to)))
}
