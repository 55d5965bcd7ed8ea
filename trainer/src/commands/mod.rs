//! Each command as a sequence of stages. All input is checked before a run folder is touched.

mod adapter;
mod questions;

use crate::{
    backbone::Backbone,
    cli::{Cli, Command, DeviceOptions, RunOptions},
    data::{Answers, Split, read_records},
    diagnostics::{bench, check, doctor, offer},
    error::{Result, refuse},
    files,
    machine::Machine,
    options::{LABEL, PAIRING},
    run_folder::{LABELLED, PAIRS, RunFolder, has_label_shards},
    stages::{calibrate, eval, label, pairs, score, train},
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
        Some(Command::Mix { options, mix }) => questions::mix_file(&options, &mix, devices),
        Some(Command::Label { mut options, data, like_shipped, shard }) => {
            if like_shipped {
                questions::like_shipped(&mut options)?;
            }
            match data {
                None => questions::label_stage(&options, shard, devices),
                Some(data) => questions::label_file(&options, &data, shard, devices),
            }
        }
        Some(Command::Pairs { options, data: None }) => questions::pairs_stage(&options),
        Some(Command::Pairs { options, data: Some(data) }) => questions::pairs_file(&options, &data),
        Some(Command::Train { options, pairs }) => train_stage(options, pairs, devices),
        Some(Command::Eval { options, eval }) => adapter::eval_stage(options, eval, devices),
        Some(Command::Export(options)) => adapter::export_command(options),
        Some(Command::Score { predictions, json }) => {
            let metrics = score::read(&predictions)?;
            files::print(&if json { files::json_line(&metrics) } else { score::table(&[("", metrics)]) })
        }
        Some(Command::Ask(options)) => adapter::ask_command(options, devices),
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
    for part in [&split.held_out, &split.calibration, &split.test] {
        backbone.show(part, 0)?;
    }

    let folder = RunFolder::open(&options.folder(), &recipe)?;
    label::annotate(&backbone, &mut folder.memo("samples")?, &recipe, &mut split.training, "training")?;
    let paired = pairs::build(&split.training, &recipe.pairs, recipe.seed)?;
    let tokenised = train::tokenise(&backbone, &recipe, &paired, &train::preferences(&paired, &recipe)?)?;
    folder.save_recipe(&recipe)?;
    folder.save_labelled(&split.training)?;
    folder.save_pairs(&paired)?;
    let mut adapter = train::run(&backbone, &recipe, &tokenised, &folder)?;
    calibrate::run(&backbone, &mut adapter, &recipe, [&split.held_out, &split.calibration], &folder)?;
    eval::run(&backbone, &adapter, &recipe, &split, &folder, None)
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
    // Only of pairs that the folder made itself is it known what was held out.
    let made_here = !given && options.folder().join(LABELLED).is_file();
    let held_out = if made_here { Split::read(&recipe.data)?.held_out } else { Vec::new() };
    let calibration = Split::calibration(&recipe.data, &records)?;
    let backbone = Backbone::for_recipe(&recipe, &machine)?;
    let tokenised = train::tokenise(&backbone, &recipe, &records, &preferences)?;
    let folder = RunFolder::open(&options.folder(), &recipe)?;
    folder.save_recipe(&recipe)?;
    if !files::is_same(source, folder.path(PAIRS)) {
        folder.save_pairs(&records)?;
    }
    let mut adapter = train::run(&backbone, &recipe, &tokenised, &folder)?;
    calibrate::run(&backbone, &mut adapter, &recipe, [&held_out, &calibration], &folder)
}

/// The file `name` of the run folder, which `command` makes.
fn earlier_output(options: &RunOptions, name: &str, command: &str) -> Result<String> {
    let (folder, path) = (options.folder(), options.folder().join(name));
    if !path.is_file() {
        refuse!("there is no {}. Run `era {command} --out {}` first", path.display(), folder.display());
    }
    Ok(path.display().to_string())
}
