//! The jobs that make questions, or turn them into others: `questions`, `mix`, `label` and `pairs`.
//!
//! One that makes a file returns its lines instead, if the options name no output.

use std::{fs, path::Path};

use backbone::StoredAdapter;
use records::{Answers, Record, corpus::Corpus, matching, read_records};
use serde::Serialize;
use support::{Memo, Result, files, refuse};
use tracing::info;

use crate::{
    authoring,
    label::Labeller,
    labelled::LabelledRecord,
    llm::Llm,
    mix,
    options::{LABEL, RunOptions},
    pairs,
    preference::PreferencePair,
    reading,
    recipe::Recipe,
    retriever::Retriever,
    run_folder::{LABELLED, RECIPE, has_label_shards},
    setup::{self, Setup},
    shard::Shard,
    start,
};

/// The files that a mix is made from.
pub struct MixOptions {
    pub short: String,
    pub retrieved: Option<String>,
    pub conflict: Option<String>,
    /// About how many records to make.
    pub records: usize,
}

pub fn mix_file(options: &RunOptions, sets: &MixOptions) -> Result<Option<String>> {
    let (recipe, out) = (options.recipe()?, options.out_file(&sets.short)?);
    let read = |source: Option<&String>| {
        source.map_or(Ok(Vec::new()), |source| {
            options.out_file(source)?;
            let mut records = recipe.reader()?.records(source, Answers::Required)?;
            records.retain(|record| !record.unanswerable && matching::polarity(record).is_none());
            Retriever::complete(&recipe, records)
        })
    };
    let [short, retrieved, conflict] =
        [Some(&sets.short), sets.retrieved.as_ref(), sets.conflict.as_ref()].map(read);
    let ingredients = mix::Ingredients::new(short?, retrieved?, conflict?, recipe.seed)?;
    for source in recipe.reading.train.all() {
        options.out_file(source)?;
    }
    let lessons = reading::lessons(&recipe, start::adapter(&recipe)?.as_ref())?;
    let backbone = setup::backbone(&recipe, &options.machine(recipe.needs_cuda)?)?;
    let probed = Labeller::new(&backbone, &recipe)?.quadrants(&ingredients.facts_to_probe(), "fact")?;
    let known: Vec<bool> = probed.iter().map(|one| one.quadrant.is_known()).collect();
    write_lines(out, ingredients.mix(&known, lessons, sets.records))
}

pub fn questions_file(options: &RunOptions, most_passages: usize) -> Result<Option<String>> {
    let recipe = options.recipe()?;
    let out = options.out_file(&recipe.corpus.path)?;

    let corpus = Corpus::find(&recipe.corpus.path)?;
    corpus.files.iter().try_for_each(|file| options.out_file(&file.to_string_lossy()).map(drop))?;
    let writer = Llm::new("writer", &recipe.writer, recipe.compute, Some(&options.machine(false)?))?;
    write_lines(out, authoring::write(&corpus, &recipe, &writer, most_passages)?)
}

/// Sets the model and its quantisation to the shipped adapter's.
pub fn like_shipped(options: &mut RunOptions) -> Result<()> {
    let card = StoredAdapter::shipped()?.card;
    options.model = Some(card.base.model);
    for (key, held) in [("blocks", card.quantisation.blocks), ("embedding", card.quantisation.embedding)] {
        options.set.push(format!("quantisation.{key}={}", files::json_line(&held)));
    }
    Ok(())
}

pub fn label_stage(options: &RunOptions, shard: Option<Shard>) -> Result<()> {
    let recipe = options.stage_recipe(&[])?;
    let machine = options.machine(recipe.needs_cuda)?;
    let Setup { recipe, backbone, split } = Setup::read(recipe, Answers::Required, Some(&machine))?;
    let (mut training, mut labeller) = (split.training, Labeller::new(&backbone, &recipe)?);
    let folder = options.open(&recipe, shard.map(|shard| ("label", shard)), Some(&machine))?;
    if let Some(shard) = shard {
        training = shard.of(&training).to_vec();
        folder.mark_label_shard(shard, false)?;
    }
    let labelled = labeller.keeping(&folder)?.label(&training, "training")?;
    folder.save_recipe(&recipe)?;
    shard.map_or_else(|| folder.save_labelled(&labelled), |shard| folder.mark_label_shard(shard, true))
}

/// Labels as if anew. Every sample is there already, so the weights are not loaded.
fn merge_label_shards(options: &RunOptions) -> Result<()> {
    let recipe = RunOptions::default().recipe_or(Some(options.folder().join(RECIPE)))?;
    let Setup { recipe, backbone, split } = Setup::read(recipe, Answers::Required, None)?;
    let folder = options.open(&recipe, None, None)?;
    folder.save_labelled(
        &Labeller::new(&backbone, &recipe)?.keeping(&folder)?.label(&split.training, "training")?,
    )
}

pub fn label_file(options: &RunOptions, data: &str, shard: Option<Shard>) -> Result<Option<String>> {
    let (mut recipe, out) = (options.recipe()?, options.out_file(data)?);
    let machine = options.machine(recipe.needs_cuda)?;
    let mut records = Retriever::complete(&recipe, recipe.reader()?.records(data, Answers::Required)?)?;
    let mut backbone = setup::backbone(&recipe, &machine)?;
    setup::make_room(&mut backbone, &mut recipe, &records)?;
    setup::keep_labellable(&mut records, "given", &backbone, &recipe)?;
    let records = shard.map_or(&records[..], |shard| shard.of(&records));
    let partial = out.map(|out| files::with_suffix(out, ".partial"));
    let mut labeller = Labeller::new(&backbone, &recipe)?;
    if let Some(path) = &partial {
        labeller.samples = Memo::open(path, &[])?;
    }
    let labelled = labeller.label(records, "given")?;
    if let (Some(shard), Some(out)) = (shard, out) {
        let first = |records: &[Record]| records.first().map(|record| record.query.question.clone());
        if read_records(&out.to_string_lossy()).is_ok_and(|old| first(&old) != first(records)) {
            refuse!(
                "{} holds other questions than shard {shard}. Give each shard its own --out",
                out.display()
            );
        }
    }
    let unwritten = write_lines(out, labelled)?;
    partial.map(fs::remove_file);
    Ok(unwritten)
}

pub fn pairs_stage(options: &RunOptions) -> Result<()> {
    let recipe = options.stage_recipe(&[LABEL])?;
    if has_label_shards(&options.folder())? {
        merge_label_shards(options)?;
    }
    let paired = pair_up(read_records(&options.earlier_output(LABELLED, "label")?)?, &recipe)?;
    let folder = options.open(&recipe, None, None)?;
    folder.save_recipe(&recipe)?;
    folder.save_pairs(&paired)
}

pub fn pairs_file(options: &RunOptions, data: &str) -> Result<Option<String>> {
    let (recipe, out) = (options.recipe()?, options.out_file(data)?);
    write_lines(out, pair_up(recipe.reader()?.records(data, Answers::Required)?, &recipe)?)
}

fn pair_up(records: Vec<Record>, recipe: &Recipe) -> Result<Vec<PreferencePair>> {
    let labelled = records.into_iter().map(LabelledRecord::parse).collect::<Result<Vec<_>>>()?;
    pairs::build(&labelled, &recipe.pairs, recipe.seed)
}

fn write_lines(
    path: Option<&Path>,
    lines: impl IntoIterator<Item = impl Serialize>,
) -> Result<Option<String>> {
    let Some(path) = path else { return Ok(Some(files::json_lines(lines))) };
    files::write_lines(path, lines)?;
    info!("Wrote {}", path.display());
    Ok(None)
}
