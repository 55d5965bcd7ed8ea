//! A study's or a run's prompts and pairs, in the layout that TRL's trainers take.

use std::path::{Path, PathBuf};

use backbone::Backbone;
use pipeline::{
    history::Entry,
    options::{LABEL, PAIRING, RunOptions},
    preference::PreferencePair,
    recipe::Recipe,
    run_folder::{PAIRS, PROMPTS},
    training,
};
use records::{Record, Sources, read_records};
use serde_json::json;
use support::{Result, files};

use crate::{options::StudyOptions, questions::Questions, study::Study};

/// A study is labelled first, if it has not been. Returns the two files.
pub fn write_prompts(options: RunOptions) -> Result<[PathBuf; 2]> {
    if let Some(run) = options.out.as_ref().filter(|out| out.join(PAIRS).is_file()) {
        let mut recipe = options.stage_recipe(&[LABEL, PAIRING])?;
        recipe.study.shifted_test = Sources::Pooled(Vec::new());
        let pairs = read_records(&run.join(PAIRS).to_string_lossy())?.into_iter().map(PreferencePair::parse);
        let (recipe, backbone, questions) = Questions::read(recipe, None)?;
        return write(&pairs.collect::<Result<Vec<_>>>()?, &questions, &backbone, &recipe, run);
    }
    let (recipe, out) = StudyOptions::default().recipe_and_folder(options.clone())?;
    let machine = options.machine(recipe.needs_cuda)?;
    let entry = Entry::new(&options.program, Some(&machine));
    let study = Study::open(&out, Questions::read(recipe, Some(&machine))?, &entry)?;
    let pairs = study.experiment()?.pairs(&study.recipe.pairs)?;
    write(&pairs, &study.questions, &study.backbone, &study.recipe, &out)
}

/// The texts are spelt from the very tokens that ERA trains and tests on.
fn write(
    pairs: &[PreferencePair],
    questions: &Questions,
    backbone: &Backbone,
    recipe: &Recipe,
    out: &Path,
) -> Result<[PathBuf; 2]> {
    let (prompter, paths) = (&backbone.prompter, PROMPTS.map(|name| out.join(name)));
    let training = pairs.iter().zip(training::tokenise(backbone, recipe, pairs)?).map(|(pair, tokens)| {
        let [prompt, chosen, rejected] = [tokens.prompt, tokens.chosen, tokens.rejected].map(|part| prompter.spell(&part));
        json!({"id": pair.record.query.id, "quadrant": pair.quadrant, "prompt": prompt, "chosen": chosen, "rejected": rejected, "completion": chosen})
    });
    files::write_lines(&paths[0], training)?;
    let shown = backbone.prompt_texts(questions.tested(), recipe.data.passages)?;
    let test = |(Record { query, .. }, shown): (&Record, _)| {
        Ok(
            json!({"id": query.id, "question": query.question, "prompt": prompter.spell(&prompter.prompt(&[], shown)?)}),
        )
    };
    files::write_lines(&paths[1], questions.tested().zip(&shown).map(test).collect::<Result<Vec<_>>>()?)?;
    Ok(paths)
}
