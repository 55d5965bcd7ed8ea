//! The commands that make an adapter: `run`, `distill` and `train`.

use std::path::{Path, PathBuf};

use super::earlier_output;
use crate::{
    backbone::Backbone,
    cli::{DeviceOptions, RunOptions},
    data::{Answers, Record, Split, read_records},
    error::{Result, refuse},
    files,
    machine::Machine,
    options::{DATA_KEYS, LABEL, PAIRING, RUNS},
    recipe::Recipe,
    run_folder::{LABELLED, PAIRS, RECIPE, RunFolder, has_label_shards},
    stages::{
        calibrate, eval,
        label::Labeller,
        pairs,
        teacher::{Outputs, Teacher},
        train,
    },
};

pub fn run(options: &RunOptions, devices: &DeviceOptions) -> Result<()> {
    let recipe = options.recipe_in(&options.folder())?;
    let machine = Machine::find(devices, recipe.needs_cuda)?;
    let split = Split::read(&recipe)?;
    split.check(&recipe)?;
    let backbone = Backbone::for_recipe(&recipe, &machine)?;
    let mut labeller = Labeller::new(&backbone, &recipe)?;
    require_trainable(&labeller, &split)?;
    let folder = RunFolder::open(&options.folder(), &recipe)?;
    every_stage(labeller.keeping(&folder)?, split, &folder, None)
}

/// What would stop a run should do so now, and not after training.
fn require_trainable(labeller: &Labeller<'_>, split: &Split) -> Result<()> {
    let Labeller { backbone, recipe, matcher, .. } = labeller;
    let gold = matcher.gold(&split.training, &backbone.show(&split.training, recipe.data.passages)?)?;
    pairs::require_noisy(gold.iter().map(Option::is_some), &recipe.pairs)?;
    [&split.held_out, &split.calibration, &split.test]
        .into_iter()
        .try_for_each(|part| backbone.show(part, 0).map(drop))
}

fn every_stage(
    labeller: &mut Labeller<'_>,
    mut split: Split,
    folder: &RunFolder,
    teacher: Option<&Outputs>,
) -> Result<()> {
    let Labeller { backbone, recipe, .. } = *labeller;
    labeller.annotate(&mut split.training, "training")?;
    let mut paired = pairs::build(&split.training, &recipe.pairs, recipe.seed)?;
    teacher.map(|teacher| teacher.teach(&mut paired, labeller)).transpose()?;
    let tokenised = train::tokenise(backbone, recipe, &paired, &train::preferences(&paired, recipe)?)?;
    folder.save_recipe(recipe)?;
    folder.save_labelled(&split.training)?;
    folder.save_pairs(&paired)?;
    let mut adapter = train::run(backbone, recipe, &tokenised, folder)?;
    adapter.card.teacher = teacher.map(|teacher| teacher.base().clone());
    calibrate::run(labeller, &mut adapter, [&split.held_out, &split.calibration], folder)?;
    eval::run(labeller, &adapter, &split, folder, eval::Options::default())
}

pub fn distill(
    mut options: RunOptions,
    teacher: &Path,
    student: Option<String>,
    devices: &DeviceOptions,
) -> Result<()> {
    options.model = student.or(options.model);
    if options.recipe.is_none() {
        options.out.get_or_insert_with(|| Path::new(RUNS).join("student"));
    }
    if files::is_same(teacher, options.folder())
        || teacher.is_dir() && files::is_same(teacher.join(".."), options.folder())
    {
        refuse!("the student would replace its teacher. Choose another --out");
    }
    let recipe = student_recipe(options.clone(), teacher)?;
    let (machine, passages) = (Machine::find(devices, recipe.needs_cuda)?, recipe.data.passages);
    let (teacher, mut split) =
        (Teacher::open(teacher, passages)?, Split::read_with(&recipe, Answers::Optional)?);
    split.check(&recipe)?;
    let backbone = Backbone::for_recipe(&recipe, &machine)?;
    let mut labeller = Labeller::new(&backbone, &recipe)?;

    let folder = RunFolder::open(&options.folder(), &recipe)?;
    let unlabelled = split.held_out.iter().chain(&split.test).filter(|record| record.lacks_answers());
    let read: Vec<&Record> = split.training.iter().chain(unlabelled).collect();
    let outputs = teacher.outputs(&read, &recipe, &machine, &folder)?;
    outputs.answer(&mut split.training)?;
    outputs.answer(&mut split.held_out)?;
    let borrowed = outputs.answer(&mut split.test)?;
    if borrowed > 0 {
        note!(
            "warning: {borrowed} test questions have no answer, so their scores measure agreement with the teacher"
        );
    }
    require_trainable(&labeller, &split)?;
    every_stage(labeller.keeping(&folder)?, split, &folder, Some(&outputs))
}

/// Unless it is given other questions, a student takes those of its teacher's run.
fn student_recipe(mut options: RunOptions, teacher: &Path) -> Result<Recipe> {
    let saved: Option<PathBuf> =
        teacher.ancestors().take(2).map(|folder| folder.join(RECIPE)).find(|path| path.is_file());
    if let (None, None, Some(saved)) = (&options.recipe, &options.train, saved) {
        options.inherited = RunOptions::default().recipe_or(Some(saved))?.settings(DATA_KEYS);
    }
    options.recipe_in(&options.folder())
}

pub fn train_stage(mut options: RunOptions, pairs: Option<String>, devices: &DeviceOptions) -> Result<()> {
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
    let records = if given {
        recipe.reader()?.records(&source, Answers::Optional)?
    } else {
        read_records(&source, Answers::Optional)?
    };
    let preferences = train::preferences(&records, &recipe)?;
    // Only of pairs that the folder made itself is it known what was held out.
    let made_here = !given && options.folder().join(LABELLED).is_file();
    let mut held_out =
        if made_here { Split::read_with(&recipe, Answers::Optional)?.held_out } else { Vec::new() };
    held_out.retain(|record| !record.lacks_answers());
    let calibration = Split::calibration(&recipe, &records)?;
    let backbone = Backbone::for_recipe(&recipe, &machine)?;
    let mut labeller = Labeller::new(&backbone, &recipe)?;
    let tokenised = train::tokenise(&backbone, &recipe, &records, &preferences)?;
    let folder = RunFolder::open(&options.folder(), &recipe)?;
    folder.save_recipe(&recipe)?;
    if !files::is_same(source, folder.path(PAIRS)) {
        folder.save_pairs(&records)?;
    }
    let mut adapter = train::run(&backbone, &recipe, &tokenised, &folder)?;
    calibrate::run(labeller.keeping(&folder)?, &mut adapter, [&held_out, &calibration], &folder)
}
