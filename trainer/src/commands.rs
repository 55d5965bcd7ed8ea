//! Each command as a sequence of stages. All input is checked before a run folder is touched.

use std::{
    fs,
    path::{Path, PathBuf},
};

use shared::{Passage, Query};

use crate::{
    adapter_folder::StoredAdapter,
    backbone::Backbone,
    cli::{AskOptions, Cli, Command, DeviceOptions, RunOptions},
    data::{Answers, Record, Split, read_records},
    diagnostics::{bench, check, doctor, offer},
    error::{Result, refuse},
    files,
    machine::Machine,
    memo::Memo,
    options::{LABEL, PAIRING, RUNS, TRAINING, require_same},
    run_folder::{LABELLED, PAIRS, RECIPE, RunFolder, has_label_shards},
    shard::Shard,
    stages::{ask, eval, label, pairs, score, train},
};

const NEXT_STEPS: &str = "
Ask it something:
  cargo run -p trainer -- ask --adapter runs/smollm2-135m --question \"...\" --context \"...\"
Run the paper's 8B recipe, on a CUDA card:
  cargo run -p trainer -- run qwen3-8b
";

pub fn execute(Cli { command, devices }: Cli) -> Result<()> {
    let devices = &devices;
    let named = |recipe: &str| RunOptions { recipe: Some(recipe.into()), ..RunOptions::default() };
    match command {
        None if offer::accepted(&Machine::find(devices, false)?)? => run(&named(offer::FULL_RECIPE), devices),
        None => run(&RunOptions::default(), devices).and_then(|()| files::print(NEXT_STEPS)),
        Some(Command::Run(options)) => run(&options, devices),
        Some(Command::Label { options, data: None, shard }) => label_stage(&options, shard, devices),
        Some(Command::Label { options, data: Some(data), shard }) => {
            label_file(&options, &data, shard, devices)
        }
        Some(Command::Pairs { options, data: None }) => pairs_stage(&options),
        Some(Command::Pairs { options, data: Some(data) }) => pairs_file(&options, &data),
        Some(Command::Train { options, pairs }) => train_stage(options, pairs, devices),
        Some(Command::Eval { mut options, adapter, data, shard }) => {
            options.test = options.test.or(data);
            eval_stage(options, adapter, shard, devices)
        }
        Some(Command::Score { predictions, json }) => {
            let metrics = score::read(&predictions)?;
            files::print(&if json { files::json_line(&metrics) } else { score::table(&[("", metrics)]) })
        }
        Some(Command::Ask(options)) => ask_command(options, devices),
        Some(Command::Doctor { json }) => doctor::run(&Machine::find(devices, false)?, json),
        Some(Command::Check { recipe }) => {
            check::run(&named(&recipe).recipe()?, &Machine::find(devices, false)?)
        }
        Some(Command::Bench { options, bench }) => {
            let recipe = options.recipe()?;
            bench::run(&bench, &recipe, &Machine::find(devices, recipe.needs_cuda)?)
        }
    }
}

fn run(options: &RunOptions, devices: &DeviceOptions) -> Result<()> {
    let recipe = options.recipe()?;
    let machine = Machine::find(devices, recipe.needs_cuda)?;
    let mut split = Split::read(&recipe.data)?;
    split.warn_if_tested_on(&split.training);
    let backbone = Backbone::for_recipe(&recipe, &machine)?;
    pairs::require_noisy(
        &split.training,
        &backbone.show(&split.training, recipe.data.passages)?,
        &recipe.pairs,
    )?;
    // A question that cannot fit should stop the run now, and not after training.
    backbone.show(&split.held_out, 0).and(backbone.show(&split.test, 0))?;

    let folder = RunFolder::open(&options.folder(), &recipe)?;
    label::annotate(&backbone, &mut folder.memo("samples")?, &recipe, &mut split.training, "training")?;
    let paired = pairs::build(&split.training, &recipe.pairs, recipe.seed)?;
    let tokenised = train::tokenise(&backbone, &recipe, &paired, &train::preferences(&paired, &recipe)?)?;
    folder.save_recipe(&recipe)?;
    folder.save_labelled(&split.training)?;
    folder.save_pairs(&paired)?;
    let adapter = train::run(&backbone, &recipe, &tokenised, &folder)?;
    eval::run(&backbone, &adapter, &recipe, &split, &folder)
}

fn label_stage(options: &RunOptions, shard: Option<Shard>, devices: &DeviceOptions) -> Result<()> {
    let recipe = options.stage_recipe(&[])?;
    let machine = Machine::find(devices, recipe.needs_cuda)?;
    let mut training = Split::read(&recipe.data)?.training;
    let backbone = Backbone::for_recipe(&recipe, &machine)?;
    let folder = RunFolder::open_shared(&options.folder(), &recipe, shard.map(|shard| ("label", shard)))?;
    if let Some(shard) = shard {
        training = shard.of(&training).to_vec();
        folder.mark_label_shard(shard, false)?;
    }
    label::annotate(&backbone, &mut folder.memo("samples")?, &recipe, &mut training, "training")?;
    folder.save_recipe(&recipe)?;
    shard.map_or_else(|| folder.save_labelled(&training), |shard| folder.mark_label_shard(shard, true))
}

/// Labels as if anew. Every sample is there already, so the weights are not loaded.
fn merge_label_shards(options: &RunOptions) -> Result<()> {
    let recipe = RunOptions::default().recipe_or(Some(options.folder().join(RECIPE)))?;
    let (mut training, backbone) = (Split::read(&recipe.data)?.training, Backbone::for_merging(&recipe)?);
    let folder = RunFolder::open(&options.folder(), &recipe)?;
    label::annotate(&backbone, &mut folder.memo("samples")?, &recipe, &mut training, "training")?;
    folder.save_labelled(&training)
}

fn label_file(options: &RunOptions, data: &str, shard: Option<Shard>, devices: &DeviceOptions) -> Result<()> {
    let (recipe, out) = (options.recipe()?, options.out_file(data)?);
    let machine = Machine::find(devices, recipe.needs_cuda)?;
    let records = read_records(data, Answers::Required)?;
    let mut records = shard.map_or(&records[..], |shard| shard.of(&records)).to_vec();
    let backbone = Backbone::for_recipe(&recipe, &machine)?;
    let partial = out.map(|out| files::with_suffix(out, ".partial"));
    let mut memo = partial.as_deref().map_or(Ok(Memo::unsaved()), |path| Memo::open(path, &[]))?;
    label::annotate(&backbone, &mut memo, &recipe, &mut records, "given")?;
    if let (Some(shard), Some(out)) = (shard, out) {
        let first = |records: &[Record]| records.first().map(|record| record.query.question.clone());
        if read_records(&out.to_string_lossy(), Answers::Optional)
            .is_ok_and(|old| first(&old) != first(&records))
        {
            refuse!(
                "{} holds other questions than shard {shard}. Give each shard its own --out",
                out.display()
            );
        }
    }
    write_records(out, &records)?;
    partial.map(fs::remove_file);
    Ok(())
}

fn pairs_stage(options: &RunOptions) -> Result<()> {
    let recipe = options.stage_recipe(&[LABEL])?;
    if has_label_shards(&options.folder())? {
        merge_label_shards(options)?;
    }
    let labelled = read_records(&earlier_output(options, LABELLED, "label")?, Answers::Required)?;
    let paired = pairs::build(&labelled, &recipe.pairs, recipe.seed)?;
    let folder = RunFolder::open(&options.folder(), &recipe)?;
    folder.save_recipe(&recipe)?;
    folder.save_pairs(&paired)
}

fn pairs_file(options: &RunOptions, data: &str) -> Result<()> {
    let (recipe, out) = (options.recipe()?, options.out_file(data)?);
    write_records(out, &pairs::build(&read_records(data, Answers::Required)?, &recipe.pairs, recipe.seed)?)
}

fn train_stage(mut options: RunOptions, pairs: Option<String>, devices: &DeviceOptions) -> Result<()> {
    let given = pairs.is_some();
    if given {
        options.set.insert(0, "train.epochs=1".into());
    }
    if !given && has_label_shards(&options.folder())? {
        refuse!(
            "the shards' labels are not merged. Run `era pairs --out {}` first",
            options.folder().display()
        );
    }
    let recipe = options.stage_recipe(if given { &[] } else { &[LABEL, PAIRING] })?;
    let machine = Machine::find(devices, recipe.needs_cuda)?;
    let source = pairs.map_or_else(|| earlier_output(&options, PAIRS, "pairs"), Ok)?;
    let records = read_records(&source, Answers::Optional)?;
    let preferences = train::preferences(&records, &recipe)?;
    let backbone = Backbone::for_recipe(&recipe, &machine)?;
    let tokenised = train::tokenise(&backbone, &recipe, &records, &preferences)?;
    let folder = RunFolder::open(&options.folder(), &recipe)?;
    folder.save_recipe(&recipe)?;
    if !files::is_same(source, folder.path(PAIRS)) {
        folder.save_pairs(&records)?;
    }
    train::run(&backbone, &recipe, &tokenised, &folder).map(drop)
}

fn eval_stage(
    mut options: RunOptions,
    adapter: Option<PathBuf>,
    shard: Option<Shard>,
    devices: &DeviceOptions,
) -> Result<()> {
    let home = adapter.clone().unwrap_or_else(|| options.folder());
    let adapter_was_named = adapter.is_some();
    let adapter = StoredAdapter::read(&home)?;
    // The adapter's run knows which questions it was trained on, and which were held out.
    let of_its_run =
        |name| [home.join(name), home.join("..").join(name)].into_iter().find(|path| path.is_file());
    if adapter_was_named {
        options.out.get_or_insert_with(|| Path::new(RUNS).join("eval"));
    }
    let mut recipe = options.recipe_or(of_its_run(RECIPE))?;
    options.set.clear();
    require_same(&recipe, &options.recipe_or(of_its_run(RECIPE))?, &[TRAINING])?;
    recipe.model = options.model.clone().unwrap_or_else(|| adapter.card.base.model.clone());
    recipe.quantisation = adapter.card.quantisation;
    let machine = Machine::find(devices, recipe.needs_cuda)?;
    let split = Split::read(&recipe.data)?;
    if let Some(pairs) = of_its_run(PAIRS) {
        split.warn_if_tested_on(&read_records(&pairs.to_string_lossy(), Answers::Optional)?);
    }
    if recipe.data.train.is_built_in() && !recipe.data.test.is_built_in() {
        note!(
            "warning: the backbone is tuned on the built-in sample. For a fair comparison, give --train questions like the test's"
        );
    }
    let backbone = adapter.load_backbone(options.model.as_deref(), &machine)?;
    machine.require_room(&recipe, &backbone.base.config)?;
    let folder = RunFolder::open_shared(&options.folder(), &recipe, shard.map(|shard| ("eval", shard)))?;
    match shard {
        Some(shard) => eval::run_shard(&backbone, &adapter, &recipe, &split, &folder, shard),
        None => eval::run(&backbone, &adapter, &recipe, &split, &folder),
    }
}

fn ask_command(options: AskOptions, devices: &DeviceOptions) -> Result<()> {
    let machine = Machine::find(devices, false)?;
    let records =
        options.data.as_deref().map_or(Ok(Vec::new()), |data| read_records(data, Answers::Optional))?;
    let mut queries: Vec<Query> = records.iter().map(|record| record.query.clone()).collect();
    if let Some(question) = options.question {
        if question.trim().is_empty() {
            refuse!("the question is empty. Give --question some text");
        }
        queries.push(Query {
            id: "1".into(),
            question,
            passages: options.context.into_iter().map(Passage::untitled).collect(),
        });
    }
    let adapter = options.adapter.as_deref().map_or_else(StoredAdapter::shipped, StoredAdapter::read)?;
    let backbone = adapter.load_backbone(options.model.as_deref(), &machine)?;
    // This names the line of a question that cannot fit, before anything is printed.
    backbone.show(&records, 0)?;
    ask::run(&backbone, &adapter, &queries, options.json)
}

/// The file `name` of the run folder, which `command` makes.
fn earlier_output(options: &RunOptions, name: &str, command: &str) -> Result<String> {
    let (folder, path) = (options.folder(), options.folder().join(name));
    if !path.is_file() {
        refuse!("there is no {}. Run `era {command} --out {}` first", path.display(), folder.display());
    }
    Ok(path.display().to_string())
}

/// With no path, to standard output.
fn write_records(path: Option<&Path>, records: &[Record]) -> Result<()> {
    let mut lines = records.iter().map(|record| &record.line.fields);
    match path {
        Some(path) => files::write_lines(path, lines).inspect(|()| note!("Wrote {}", path.display())),
        None => lines.try_for_each(|line| files::print(&files::json_line(line))),
    }
}
