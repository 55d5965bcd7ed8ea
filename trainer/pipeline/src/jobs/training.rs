//! The jobs that make an adapter: `run`, `distill`, `read` and `train`.

use std::path::{Path, PathBuf};

use backbone::{Backbone, StoredAdapter, TrainedPassages};
use engine::Pair;
use records::{Answers, Record, groups::gold_passages, read_records};
use support::{Result, files, refuse};

use crate::{
    calibrate,
    evaluation::{self, Evaluation},
    label::Labeller,
    options::{DATA_KEYS, LABEL, PAIRING, RUNS, RunOptions},
    pairs,
    preference::PreferencePair,
    reading::Groundwork,
    recipe::Recipe,
    run_folder::{LABELLED, PAIRS, RECIPE, RunFolder, has_label_shards, require_apart},
    setup::{self, Setup},
    split::{Split, remove_questions_on},
    teacher::{Outputs, Teacher},
    training::{self, Course},
};

pub fn run(options: &RunOptions) -> Result<Evaluation> {
    let recipe = options.recipe_in(&options.folder())?;
    let machine = options.machine(recipe.needs_cuda)?;
    let Setup { recipe, backbone, split } = Setup::read(recipe, Answers::Required, Some(&machine))?;
    let mut labeller = Labeller::new(&backbone, &recipe)?;
    require_trainable(&labeller, &split)?;
    let groundwork = Groundwork::new(&backbone, &recipe, &options.folder())?;
    let folder = options.open(&recipe, None, Some(&machine))?;
    every_stage(labeller.keeping(&folder)?, split, &groundwork, &folder, None)
}

pub fn read_stage(options: &RunOptions) -> Result<()> {
    let mut recipe = options.stage_recipe(&[])?;
    if !recipe.reading.is_wanted() {
        refuse!(
            "there is nothing to read. Give --read a file of questions with their passages, or --set reading.documents=N"
        );
    }
    let machine = options.machine(recipe.needs_cuda)?;
    let split = Split::read(&recipe, Answers::Optional)?;
    let mut backbone = setup::backbone(&recipe, &machine)?;
    recipe.model = backbone.base.identity.pinned();
    // As the later stages will, so that they find this one done.
    setup::make_room(&mut backbone, &mut recipe, split.records())?;
    let groundwork = Groundwork::new(&backbone, &recipe, &options.folder())?;
    let folder = options.open(&recipe, None, Some(&machine))?;
    folder.save_recipe(&recipe)?;
    groundwork.finish(&backbone, &recipe, &folder).map(drop)
}

/// ERA's own training, after any reading.
fn align(
    backbone: &Backbone,
    recipe: &Recipe,
    groundwork: &Groundwork,
    (paired, pairs): (&[PreferencePair], &[Pair]),
    folder: &RunFolder,
) -> Result<StoredAdapter> {
    let start = groundwork.finish(backbone, recipe, folder)?;
    let paired = paired.iter().flat_map(|pair| gold_passages(&pair.record)).collect();
    let passages = TrainedPassages { paired, ..groundwork.passages.clone() };
    training::run(backbone, recipe, Course { pairs, lessons: None, start: start.as_ref(), passages }, folder)
}

/// What would stop a run should do so now, and not after training.
fn require_trainable(labeller: &Labeller<'_>, split: &Split) -> Result<()> {
    let Labeller { backbone, recipe, matcher, .. } = labeller;
    let gold =
        matcher.gold(&split.training, &backbone.prompt_texts(&split.training, recipe.data.passages)?)?;
    pairs::require_noisy(gold.iter().map(Option::is_some), &recipe.pairs)
}

fn every_stage(
    labeller: &mut Labeller<'_>,
    mut split: Split,
    groundwork: &Groundwork,
    folder: &RunFolder,
    teacher: Option<&Outputs>,
) -> Result<Evaluation> {
    let Labeller { backbone, recipe, .. } = *labeller;
    let labelled = labeller.label(&split.training, "training")?;
    let mut paired = pairs::build(&labelled, &recipe.pairs, recipe.seed)?;
    teacher.map(|teacher| teacher.teach(&mut paired, labeller)).transpose()?;
    let tokenised = training::tokenise(backbone, recipe, &paired)?;
    folder.save_recipe(recipe)?;
    folder.save_labelled(&labelled)?;
    folder.save_pairs(&paired)?;
    let mut adapter = align(backbone, recipe, groundwork, (&paired, &tokenised), folder)?;
    adapter.card.teacher = teacher.map(|teacher| teacher.base().clone());
    calibrate::run(labeller, &mut adapter, [&split.held_out, &split.calibration], folder)?;
    split.tune_fairly(recipe);
    evaluation::run(labeller, &adapter, &split, folder, evaluation::Options::default())
}

pub fn distill(mut options: RunOptions, teacher: &Path, student: Option<String>) -> Result<Evaluation> {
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
    let (machine, passages) = (options.machine(recipe.needs_cuda)?, recipe.data.passages);
    let teacher = Teacher::open(teacher, passages)?;
    let Setup { recipe, backbone, mut split } = Setup::read(recipe, Answers::Optional, Some(&machine))?;
    if !split.test.iter().all(Record::lacks_answers) {
        split.left_out.without_answers = split.test.extract_if(.., |record| record.lacks_answers()).count();
    }
    let mut labeller = Labeller::new(&backbone, &recipe)?;
    let groundwork = Groundwork::new(&backbone, &recipe, &options.folder())?;

    let folder = options.open(&recipe, None, Some(&machine))?;
    let unlabelled = split.held_out.iter().chain(&split.test).filter(|record| record.lacks_answers());
    let read: Vec<&Record> = split.training.iter().chain(unlabelled).collect();
    let outputs = teacher.outputs(&read, &recipe, &machine, &folder)?;
    outputs.answer(&mut split.training)?;
    outputs.answer(&mut split.held_out)?;
    split.is_scored_against_teacher = outputs.answer(&mut split.test)? > 0;
    require_trainable(&labeller, &split)?;
    every_stage(labeller.keeping(&folder)?, split, &groundwork, &folder, Some(&outputs))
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

pub fn train_stage(mut options: RunOptions, pairs: Option<String>) -> Result<()> {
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
    let mut recipe = options.stage_recipe(if given { &[] } else { &[LABEL, PAIRING] })?;
    let machine = options.machine(recipe.needs_cuda)?;
    let source = pairs.map_or_else(|| options.earlier_output(PAIRS, "pairs"), Ok)?;
    let mut records =
        if given { recipe.reader()?.records(&source, Answers::Unchecked)? } else { read_records(&source)? };
    // Only of pairs that the folder made itself is it known what was held out.
    let labelled = Some(options.folder().join(LABELLED)).filter(|path| !given && path.is_file());
    // Earlier releases copied a question's own column of this name to its pairs.
    let has_weights = |records: &[Record]| records.iter().any(|record| record.line.get("weight").is_some());
    if let Some(path) = labelled.as_ref().filter(|_| has_weights(&records))
        && has_weights(&read_records(&path.to_string_lossy())?)
    {
        records.iter_mut().for_each(|record| record.line.remove("weight"));
    }
    let paired = records.iter().cloned().map(PreferencePair::parse).collect::<Result<Vec<_>>>()?;
    pairs::require_unanswerable(paired.iter().map(|pair| pair.quadrant), &recipe.pairs)?;
    let mut held_out =
        if labelled.is_some() { Split::read(&recipe, Answers::Optional)?.held_out } else { Vec::new() };
    held_out.retain(|record| !record.lacks_answers());
    let mut calibration = Split::calibration(&recipe, &records)?;
    let mut backbone = setup::backbone(&recipe, &machine)?;
    recipe.model = backbone.base.identity.pinned();
    if given {
        recipe.prompt.max_answer_tokens =
            backbone.prompter.make_room_for(paired.iter().map(|pair| pair.preference.chosen.as_str()))?;
    }
    setup::keep_labellable(&mut held_out, "held-out", &backbone, &recipe)?;
    setup::keep_labellable(&mut calibration, "calibration", &backbone, &recipe)?;
    let mut labeller = Labeller::new(&backbone, &recipe)?;
    let tokenised = training::tokenise(&backbone, &recipe, &paired)?;
    let groundwork = Groundwork::new(&backbone, &recipe, &options.folder())?;
    remove_questions_on(&groundwork.passages.inherited, &mut calibration);
    let are_in_place = files::is_same(&source, options.folder().join(PAIRS));
    if !are_in_place {
        require_apart(&options.folder(), &source)?;
    }
    let folder = options.open(&recipe, None, Some(&machine))?;
    folder.save_recipe(&recipe)?;
    if !are_in_place {
        folder.save_pairs(&paired)?;
    }
    let mut adapter = align(&backbone, &recipe, &groundwork, (&paired, &tokenised), &folder)?;
    calibrate::run(labeller.keeping(&folder)?, &mut adapter, [&held_out, &calibration], &folder)
}
