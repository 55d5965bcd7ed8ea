//! Training an adapter from a recipe.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
};

use engine::DeviceChoice;
use pipeline::{evaluation::Evaluation, history::Program, jobs, options::RunOptions};
use support::Result;

/// What `era run` does: label, make pairs, train and evaluate. Running it again resumes it.
///
/// ```
/// use trainer::{Model, Run};
///
/// # let scratch = tempfile::tempdir()?;
/// # let folder = scratch.path().join("run");
/// let evaluation = Run::new(&folder)
///     .set("data.train_questions", 12)
///     .set("data.test_questions", 4)
///     .set("train.epochs", 1)
/// #   .set("model", concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/llama"))
///     .execute()?;
/// assert_eq!(evaluation.metrics.counts.questions, 4);
///
/// let model = Model::builder().adapter(&folder).load()?;
/// assert!(model.measures_conflict());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Run(RunOptions);

impl Run {
    /// The default recipe on the built-in sample, in the run folder `out`.
    pub fn new(out: impl Into<PathBuf>) -> Self {
        let program = Program { commit: option_env!("ERA_COMMIT"), command: Vec::new() };
        Self(RunOptions { out: Some(out.into()), program, ..RunOptions::default() })
    }

    /// A built-in name or a TOML file.
    pub fn recipe(self, recipe: impl AsRef<Path>) -> Self {
        Self(RunOptions { recipe: Some(recipe.as_ref().display().to_string()), ..self.0 })
    }

    /// Changes one of the recipe's keys, such as `data.train`, as `--set` does.
    pub fn set(mut self, key: &str, value: impl Display) -> Self {
        self.0.set.push(format!("{key}={value}"));
        self
    }

    /// Adds a device. Several share the work.
    pub fn device(mut self, device: DeviceChoice) -> Self {
        self.0.devices.push(device);
        self
    }

    /// Leaves the adapter and its report in the run folder.
    pub fn execute(&self) -> Result<Evaluation> {
        jobs::run(&self.0)
    }
}
