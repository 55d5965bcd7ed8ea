//! Evaluating on its own: which adapter, under which recipe, and on which questions.

use std::path::{Path, PathBuf};

use backbone::StoredAdapter;
use records::{Answers, Record, read_records};
use support::{Result, files, refuse};
use tracing::info;

use crate::{
    evaluation::{self, Evaluation, rival::Rival},
    label::Labeller,
    memory,
    options::{LABEL, RUNS, RunOptions, TRAINING, require_same},
    outside::Outside,
    recipe::Recipe,
    run_folder::{self, ADAPTER, LABELLED, PAIRS, RECIPE},
    setup::{self, Setup},
    shard::Shard,
    split::Split,
};

pub struct EvalOptions {
    /// An adapter's folder or a run folder. Without it, the adapter in the output folder, or else the shipped one.
    pub adapter: Option<PathBuf>,
    pub max_error: Option<f64>,
    /// Another adapter's predictions, or their folder.
    pub against: Option<PathBuf>,
    pub shard: Option<Shard>,
}

/// What made an adapter.
struct Origin {
    folder: PathBuf,
    recipe: Recipe,
}

impl Origin {
    fn read(folder: PathBuf) -> Result<Self> {
        Ok(Self { recipe: RunOptions::default().recipe_or(Some(folder.join(RECIPE)))?, folder })
    }

    /// `home` is a run folder, or the adapter's folder in one.
    fn of_adapter_in(home: &Path) -> Result<Option<Self>> {
        let beside = Some(home.join("..")).filter(|run| files::is_same(run.join(ADAPTER), home));
        let Some(run) = beside.into_iter().chain([home.to_owned()]).find(|run| run.join(RECIPE).is_file())
        else {
            return Ok(None);
        };
        let latest = Self::read(run)?;
        let earlier = run_folder::displaced_sources(&latest.folder).map(Self::read).transpose()?;
        Ok(Some(earlier.filter(|earlier| earlier.trains_otherwise_than(&latest)).unwrap_or(latest)))
    }

    fn trains_otherwise_than(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|origin| std::fs::read(origin.folder.join(PAIRS)).ok());
        own != others
            || self.recipe.differing_key(&other.recipe, &[LABEL.1, TRAINING.1, &["seed"]].concat()).is_some()
    }

    fn trained_on(&self) -> Result<Option<Vec<Record>>> {
        let kept =
            [LABELLED, PAIRS].map(|name| self.folder.join(name)).into_iter().filter(|path| path.is_file());
        let records = kept.map(|path| read_records(&path.to_string_lossy())).collect::<Result<Vec<_>>>()?;
        Ok((!records.is_empty()).then(|| records.concat()))
    }
}

/// The options over the adapter's own recipe. Those of its training cannot change.
fn recipe_for(mut options: RunOptions, origin: Option<&Origin>) -> Result<Recipe> {
    options.inherited.extend(origin.into_iter().flat_map(|origin| origin.recipe.settings(TRAINING.1)));
    let saved = origin.map(|origin| origin.folder.join(RECIPE));
    let recipe = options.recipe_or(saved.clone())?;
    options.set.clear();
    require_same(&recipe, &options.recipe_or(saved)?, &[TRAINING]).map(|()| recipe)
}

/// A name for the test set, unless it is the run's own.
fn other_test(recipe: &Recipe, own: &Recipe) -> Option<String> {
    let sources = if recipe.data.test.all().is_empty() { &recipe.data.train } else { &recipe.data.test };
    let file = sources.all().first()?.rsplit(['/', '\\', ':']).next()?;
    let name = file.split('.').find(|part| !part.is_empty())?;
    (recipe.data.test.all() != own.data.test.all()
        || own.data.test.all().is_empty() && sources.all() != own.data.train.all())
    .then(|| name.replace(|c: char| !c.is_alphanumeric() && c != '_', "-"))
}

/// A shard gives no evaluation of its own.
pub fn evaluate(
    mut options: RunOptions,
    EvalOptions { adapter, max_error, against, shard }: EvalOptions,
) -> Result<Option<Evaluation>> {
    let home = adapter.clone().unwrap_or_else(|| options.folder());
    let shipped = adapter.is_none()
        && options.recipe.is_none()
        && !home.join(RECIPE).exists()
        && !home.join(ADAPTER).exists();
    if shipped {
        info!("{} holds no run, so this evaluates the shipped adapter", home.display());
    }
    if adapter.is_some() || shipped {
        options.out.get_or_insert_with(|| Path::new(RUNS).join("eval"));
    }
    let home = Some(home.as_path()).filter(|_| !shipped);
    if let Some(outside) = home.map(Outside::find).transpose()?.flatten() {
        if max_error.is_some() {
            refuse!("--max-error needs an adapter that ERA has calibrated. Leave it out");
        }
        return evaluate_outside(&options, outside, against, shard);
    }
    let adapter = StoredAdapter::named(home)?;
    let limit = max_error.map(|limit| evaluation::error_limit(&adapter.card, limit)).transpose()?;
    let origin = home.map(Origin::of_adapter_in).transpose()?.flatten();
    let mut recipe = recipe_for(options.clone(), origin.as_ref())?;
    recipe.model = options.model.clone().unwrap_or_else(|| adapter.card.base.pinned());
    recipe.quantisation = adapter.card.quantisation;
    let machine = options.machine(recipe.needs_cuda)?;

    let trained = origin.as_ref().map(Origin::trained_on).transpose()?.flatten();
    let mut split = Split::read_after(&recipe, Answers::Required, trained.as_deref())?;
    split.train_apart_from(&adapter.passages.inherited, &recipe);
    [&adapter.passages.inherited, &adapter.passages.read]
        .into_iter()
        .try_for_each(|trained| split.test_apart_from(trained))?;
    if let Some(most) =
        limit.and(adapter.card.calibration.as_ref()).map(|calibration| calibration.most_passages())
        && most < recipe.data.passages
    {
        info!(
            "The limit was measured with up to {most} passages, so passages {} and later are left out",
            most + 1
        );
        recipe.data.passages = most;
    }
    let mut backbone = adapter.load_backbone(options.model.as_deref(), recipe.compute, &machine)?;
    memory::require_room(&machine, &recipe, &backbone.base.config)?;
    setup::fit_split(&mut split, &mut backbone, &mut recipe)?;
    let asked = evaluation::Options { limit, is_stray: origin.is_none(), ..Default::default() };
    report(&options, Setup { recipe, backbone, split }, &adapter, asked, against, shard)
}

/// An adapter's base is `--model`, or the one that it names. A checkpoint is compared with `--model`, or with the named recipe's, or with itself.
fn evaluate_outside(
    options: &RunOptions,
    mut outside: Outside,
    against: Option<PathBuf>,
    shard: Option<Shard>,
) -> Result<Option<Evaluation>> {
    let (mut recipe, has_recipe) = (options.recipe()?, options.recipe.is_some());
    match (&options.model, &outside.model) {
        (Some(_), _) if outside.is_adapter() => outside.model = None,
        (None, Some(named)) if outside.is_adapter() => recipe.model.clone_from(named),
        (None, Some(named)) if !has_recipe => {
            info!(
                "The checkpoint is its own backbone. To compare it with the model that it was trained from, give --model"
            );
            recipe.model.clone_from(named);
        }
        (None, None) if !has_recipe => {
            refuse!("the base that the adapter names is not here. Give it with --model")
        }
        _ => {}
    }
    let machine = options.machine(recipe.needs_cuda)?;
    let setup = Setup::read(recipe, Answers::Required, Some(&machine))?;
    let (adapter, host) = outside.load(&setup.backbone, &setup.recipe)?;
    let asked = evaluation::Options { is_stray: true, host: Some(host), ..Default::default() };
    report(options, setup, &adapter, asked, against, shard)
}

fn report(
    options: &RunOptions,
    Setup { recipe, backbone, mut split }: Setup,
    adapter: &StoredAdapter,
    mut asked: evaluation::Options,
    against: Option<PathBuf>,
    shard: Option<Shard>,
) -> Result<Option<Evaluation>> {
    split.tune_fairly(&recipe);
    asked.rival = against
        .map(|path| Rival::read(&path, &split.test).map_err(|error| error.at("--against")))
        .transpose()?;
    let out = options.folder();
    let of_the_folder = Origin::of_adapter_in(&out)?.filter(|_| out.join(ADAPTER).exists());
    asked.other_test = of_the_folder.and_then(|own| other_test(&recipe, &own.recipe));
    let mut labeller = Labeller::new(&backbone, &recipe)?;
    let folder = options.open(&recipe, shard.map(|shard| ("eval", shard)), backbone.machine.as_ref())?;
    let labeller = labeller.keeping(&folder)?;
    match shard {
        Some(shard) => evaluation::run_shard(labeller, adapter, &split, &folder, shard, asked).map(|()| None),
        None => evaluation::run(labeller, adapter, &split, &folder, asked).map(Some),
    }
}
