//! Each command as a sequence of stages. All input is checked before a run folder is touched.

use std::{
    fs,
    path::{Path, PathBuf},
};

use engine::{Device, DeviceChoice};
use shared::{Passage, Query};

use crate::{
    adapter_folder::StoredAdapter,
    backbone::Backbone,
    base::Base,
    cli::{AskOptions, Cli, Command, RunOptions},
    data::{Answers, BUILT_IN_PREFIX, Record, Split, read_records},
    error::{Error, Result, refuse},
    files,
    memo::Memo,
    options::{LABEL, PAIRING, RUNS, TRAINING, require_same},
    recipe::{self, Recipe},
    run_folder::{LABELLED, PAIRS, RECIPE, RunFolder},
    stages::{ask, eval, label, pairs, score, train},
};

const NEXT_STEPS: &str = "
Ask it something:
  cargo run -p trainer -- ask --adapter runs/smollm2-135m --question \"...\" --context \"...\"
Run the paper's 8B recipe, on a CUDA card:
  cargo run -p trainer -- run qwen3-8b --train TRAIN.jsonl --test TEST.jsonl
";

pub fn execute(Cli { command, device }: Cli) -> Result<()> {
    match command {
        None => run(&RunOptions::default(), device).and_then(|()| files::print(NEXT_STEPS)),
        Some(Command::Run(options)) => run(&options, device),
        Some(Command::Label { options, data: None }) => label_stage(&options, device),
        Some(Command::Label { options, data: Some(data) }) => label_file(&options, &data, device),
        Some(Command::Pairs { options, data: None }) => pairs_stage(&options),
        Some(Command::Pairs { options, data: Some(data) }) => pairs_file(&options, &data),
        Some(Command::Train { options, pairs }) => train_stage(options, pairs, device),
        Some(Command::Eval { mut options, adapter, data }) => {
            options.test = options.test.or(data);
            eval_stage(options, adapter, device)
        }
        Some(Command::Score { predictions, json }) => {
            let metrics = score::read(&predictions)?;
            files::print(&if json { files::json_line(&metrics) } else { score::table(&[("", metrics)]) })
        }
        Some(Command::Ask(options)) => ask_command(options, device),
    }
}

fn run(options: &RunOptions, device: DeviceChoice) -> Result<()> {
    let recipe = options.recipe()?;
    let device = find_device(device, recipe.needs_cuda)?;
    let mut split = Split::read(&recipe.data)?;
    split.warn_if_tested_on(&split.training);
    let backbone = load_backbone(&recipe, device)?;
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

fn label_stage(options: &RunOptions, device: DeviceChoice) -> Result<()> {
    let recipe = options.stage_recipe(&[])?;
    let device = find_device(device, recipe.needs_cuda)?;
    let mut training = Split::read(&recipe.data)?.training;
    let backbone = load_backbone(&recipe, device)?;
    let folder = RunFolder::open(&options.folder(), &recipe)?;
    label::annotate(&backbone, &mut folder.memo("samples")?, &recipe, &mut training, "training")?;
    folder.save_recipe(&recipe)?;
    folder.save_labelled(&training)
}

fn label_file(options: &RunOptions, data: &str, device: DeviceChoice) -> Result<()> {
    let (recipe, out) = (options.recipe()?, options.out_file(data)?);
    let device = find_device(device, recipe.needs_cuda)?;
    let mut records = read_records(data, Answers::Required)?;
    let backbone = load_backbone(&recipe, device)?;
    let partial = out.map(|out| files::with_suffix(out, ".partial"));
    let mut memo = partial.as_deref().map_or(Ok(Memo::unsaved()), Memo::open)?;
    label::annotate(&backbone, &mut memo, &recipe, &mut records, "given")?;
    write_records(out, &records)?;
    partial.map(fs::remove_file);
    Ok(())
}

fn pairs_stage(options: &RunOptions) -> Result<()> {
    let recipe = options.stage_recipe(&[LABEL])?;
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

fn train_stage(mut options: RunOptions, pairs: Option<String>, device: DeviceChoice) -> Result<()> {
    let given = pairs.is_some();
    if given {
        options.set.insert(0, "train.epochs=1".into());
    }
    let recipe = options.stage_recipe(if given { &[] } else { &[LABEL, PAIRING] })?;
    let device = find_device(device, recipe.needs_cuda)?;
    let source = pairs.map_or_else(|| earlier_output(&options, PAIRS, "pairs"), Ok)?;
    let records = read_records(&source, Answers::Optional)?;
    let preferences = train::preferences(&records, &recipe)?;
    let backbone = load_backbone(&recipe, device)?;
    let tokenised = train::tokenise(&backbone, &recipe, &records, &preferences)?;
    let folder = RunFolder::open(&options.folder(), &recipe)?;
    folder.save_recipe(&recipe)?;
    if !files::is_same(source, folder.path(PAIRS)) {
        folder.save_pairs(&records)?;
    }
    train::run(&backbone, &recipe, &tokenised, &folder).map(drop)
}

fn eval_stage(mut options: RunOptions, adapter: Option<PathBuf>, device: DeviceChoice) -> Result<()> {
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
    let device = find_device(device, recipe.needs_cuda)?;
    let split = Split::read(&recipe.data)?;
    if let Some(pairs) = of_its_run(PAIRS) {
        split.warn_if_tested_on(&read_records(&pairs.to_string_lossy(), Answers::Optional)?);
    }
    if recipe.data.train.starts_with(BUILT_IN_PREFIX) && !recipe.data.test.starts_with(BUILT_IN_PREFIX) {
        note!(
            "warning: the backbone is tuned on the built-in sample. For a fair comparison, give --train questions like the test's"
        );
    }
    let backbone = adapter.load_backbone(options.model.as_deref(), device)?;
    eval::run(&backbone, &adapter, &recipe, &split, &RunFolder::open(&options.folder(), &recipe)?)
}

fn ask_command(options: AskOptions, device: DeviceChoice) -> Result<()> {
    let device = find_device(device, false)?;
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
    let backbone = adapter.load_backbone(options.model.as_deref(), device)?;
    // This names the line of a question that cannot fit, before anything is printed.
    backbone.show(&records, 0)?;
    ask::run(&backbone, &adapter, &queries, options.json)
}

fn find_device(choice: DeviceChoice, needs_cuda: bool) -> Result<Device> {
    match choice {
        DeviceChoice::Auto if needs_cuda => Device::find(DeviceChoice::Cuda(0)).map_err(|cause| {
            let remedy = format!("Or use the recipe {}, which runs on a CPU", recipe::DEFAULT);
            Error::Input(format!("this recipe needs CUDA, but {cause}. {remedy}"))
        }),
        _ => Device::find(choice)
            .map_err(|cause| Error::Input(format!("cannot use that device: {cause}. Or use --device cpu"))),
    }
}

fn load_backbone(recipe: &Recipe, device: Device) -> Result<Backbone> {
    let base = Base::find(&recipe.model)?;
    let template = base.template(&recipe.prompt)?;
    Backbone::load(base, template, device)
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
