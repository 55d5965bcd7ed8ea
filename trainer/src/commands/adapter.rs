//! The commands that use a trained adapter: `eval`, `ask` and `export`.

use std::path::Path;

use model::Extras;
use shared::{Passage, calibration::Calibration};

use crate::{
    adapter_folder::StoredAdapter,
    base::Base,
    cli::{AskOptions, DeviceOptions, EvalOptions, ExportOptions, RunOptions},
    corpus::Supplier,
    data::{Answers, Record, Split, read_records},
    error::{Result, refuse},
    machine::Machine,
    matching,
    options::{RUNS, TRAINING, require_same},
    run_folder::{ADAPTER, BUNDLE, PAIRS, RECIPE, RunFolder},
    stages::{ask, calibrate, eval, export, label::Labeller, rival::Rival},
};

pub fn eval_stage(
    mut options: RunOptions,
    EvalOptions { adapter, data, max_error, against, shard }: EvalOptions,
    devices: &DeviceOptions,
) -> Result<()> {
    options.test = options.test.or(data);
    let home = adapter.clone().unwrap_or_else(|| options.folder());
    let shipped = adapter.is_none()
        && options.recipe.is_none()
        && !home.join(RECIPE).exists()
        && !home.join(ADAPTER).exists();
    let is_elsewhere = adapter.is_some() || shipped;
    if shipped {
        note!("{} holds no run, so this evaluates the shipped adapter", home.display());
    }
    let adapter = StoredAdapter::named(Some(home.as_path()).filter(|_| !shipped))?;
    let limit = max_error.map(|limit| eval::error_limit(&adapter.card, limit)).transpose()?;
    // The adapter's run knows which questions it was trained on, and which were held out.
    let of_its_run = |name| {
        [home.join(name), home.join("..").join(name)].into_iter().find(|path| path.is_file() && !shipped)
    };
    if is_elsewhere {
        options.out.get_or_insert_with(|| Path::new(RUNS).join("eval"));
    }
    let mut recipe = options.recipe_or(of_its_run(RECIPE))?;
    options.set.clear();
    require_same(&recipe, &options.recipe_or(of_its_run(RECIPE))?, &[TRAINING])?;
    recipe.model = options.model.clone().unwrap_or_else(|| adapter.card.base.model.clone());
    recipe.quantisation = adapter.card.quantisation;
    let machine = Machine::find(devices, recipe.needs_cuda)?;
    let split = Split::read(&recipe)?;
    let rival = against
        .map(|path| Rival::read(&path, &split.test).map_err(|error| error.at("--against")))
        .transpose()?;
    matching::warn_if_unsuited_to(&split.test, &recipe);
    if let Some(pairs) = of_its_run(PAIRS) {
        split.warn_if_tested_on(&read_records(&pairs.to_string_lossy(), Answers::Optional)?);
    }
    if recipe.data.train.is_built_in() && !recipe.data.test.is_built_in() {
        note!(
            "warning: the backbone is tuned on the built-in sample. For a fair comparison, give --train questions like the test's"
        );
    }
    let backbone = adapter.load_backbone(options.model.as_deref(), recipe.compute, &machine)?;
    machine.require_room(&recipe, &backbone.base.config)?;
    let mut labeller = Labeller::new(&backbone, &recipe)?;
    let folder = RunFolder::open_shared(&options.folder(), &recipe, shard.map(|shard| ("eval", shard)))?;
    match shard {
        Some(shard) => eval::run_shard(labeller.keeping(&folder)?, &adapter, &split, &folder, shard),
        None => {
            eval::run(labeller.keeping(&folder)?, &adapter, &split, &folder, eval::Options { limit, rival })
        }
    }
}

pub fn ask_command(options: AskOptions, devices: &DeviceOptions) -> Result<()> {
    let machine = Machine::find(devices, false)?;
    let recipe = RunOptions { reading: options.reading, ..devices.run_options() }.recipe()?;
    let mut records =
        options.data.map_or(Ok(Vec::new()), |data| recipe.reader()?.records(&data, Answers::Optional))?;
    if let Some(question) = options.question {
        if question.trim().is_empty() {
            refuse!("the question is empty. Give --question some text");
        }
        let mut record = Record::closed_book(&question, &[]);
        record.line.place = "--question".into();
        record.set_id("1".into());
        record.set_passages(options.context.into_iter().map(Passage::untitled).collect());
        records.push(record);
    }
    let records = Supplier::complete(&recipe, records)?;
    let adapter = StoredAdapter::named(options.adapter.as_deref())?;
    let threshold = options.max_error.map(|limit| calibrate::threshold(&adapter.card, limit)).transpose()?;
    let backbone = adapter.load_backbone(options.model.as_deref(), recipe.compute, &machine)?;
    // This names the line of a question that cannot fit, before anything is printed.
    backbone.show(&records, 0)?;
    let limited = adapter.card.calibration.as_ref().filter(|_| threshold.is_some());
    let extras = Extras {
        compare_passages: options.compare_passages,
        compare_backbone: options.compare_backbone,
        most_passages: limited.map(Calibration::most_passages),
    };
    let queries: Vec<_> = records.into_iter().map(|record| record.query).collect();
    let (json, with_passages) = (options.json, !recipe.corpus.path.is_empty());
    ask::run(&backbone, &adapter, &queries, ask::Settings { threshold, extras, json, with_passages })
}

pub fn export_command(ExportOptions { mut adapter, model, mut out }: ExportOptions) -> Result<()> {
    if out.join(ADAPTER).is_dir() {
        adapter.get_or_insert(out.clone());
        out.push(BUNDLE);
    }
    let adapter = StoredAdapter::named(adapter.as_deref())?;
    export::run(&adapter, &Base::of_adapter(&adapter.card.base, model.as_deref())?, &out)
}
