//! The commands that turn questions into other questions: `mix`, `label` and `pairs`.

use std::{fs, path::Path};

use serde::Serialize;

use super::earlier_output;
use crate::{
    adapter_folder::StoredAdapter,
    backbone::Backbone,
    cli::{DeviceOptions, MixOptions, RunOptions},
    corpus::Supplier,
    data::{Answers, Record, read_records},
    error::{Result, refuse},
    files,
    machine::Machine,
    matching,
    memo::Memo,
    mix,
    options::LABEL,
    run_folder::{LABELLED, RECIPE, RunFolder, has_label_shards},
    setup::{self, Setup},
    shard::Shard,
    stages::{label::Labeller, pairs},
};

pub fn mix_file(options: &RunOptions, sets: &MixOptions, devices: &DeviceOptions) -> Result<()> {
    let (recipe, out) = (options.recipe()?, options.out_file(&sets.short)?);
    let read = |source: Option<&String>| {
        source.map_or(Ok(Vec::new()), |source| {
            options.out_file(source)?;
            let mut records = recipe.reader()?.records(source, Answers::Required)?;
            records.retain(|record| !record.unanswerable && matching::polarity(record).is_none());
            Supplier::complete(&recipe, records)
        })
    };
    let [short, retrieved, conflict] =
        [Some(&sets.short), sets.retrieved.as_ref(), sets.conflict.as_ref()].map(read);
    let ingredients = mix::Ingredients::new(short?, retrieved?, conflict?, recipe.seed)?;
    let backbone = Backbone::for_recipe(&recipe, &Machine::find(devices, recipe.needs_cuda)?)?;
    let probed = Labeller::new(&backbone, &recipe)?.quadrants(&ingredients.facts_to_probe(), "fact")?;
    let known: Vec<bool> = probed.iter().map(|one| one.quadrant.is_known()).collect();
    write_lines(out, ingredients.mix(&known, sets.records))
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

pub fn label_stage(options: &RunOptions, shard: Option<Shard>, devices: &DeviceOptions) -> Result<()> {
    let recipe = options.stage_recipe(&[])?;
    let machine = Machine::find(devices, recipe.needs_cuda)?;
    let Setup { recipe, backbone, split } = Setup::read(recipe, Answers::Required, Some(&machine))?;
    let (mut training, mut labeller) = (split.training, Labeller::new(&backbone, &recipe)?);
    let folder = RunFolder::open_shared(&options.folder(), &recipe, shard.map(|shard| ("label", shard)))?;
    if let Some(shard) = shard {
        training = shard.of(&training).to_vec();
        folder.mark_label_shard(shard, false)?;
    }
    labeller.keeping(&folder)?.annotate(&mut training, "training")?;
    folder.save_recipe(&recipe)?;
    shard.map_or_else(|| folder.save_labelled(&training), |shard| folder.mark_label_shard(shard, true))
}

/// Labels as if anew. Every sample is there already, so the weights are not loaded.
fn merge_label_shards(options: &RunOptions) -> Result<()> {
    let recipe = RunOptions::default().recipe_or(Some(options.folder().join(RECIPE)))?;
    let Setup { recipe, backbone, split } = Setup::read(recipe, Answers::Required, None)?;
    let (mut training, folder) = (split.training, RunFolder::open(&options.folder(), &recipe)?);
    Labeller::new(&backbone, &recipe)?.keeping(&folder)?.annotate(&mut training, "training")?;
    folder.save_labelled(&training)
}

pub fn label_file(
    options: &RunOptions,
    data: &str,
    shard: Option<Shard>,
    devices: &DeviceOptions,
) -> Result<()> {
    let (mut recipe, out) = (options.recipe()?, options.out_file(data)?);
    let machine = Machine::find(devices, recipe.needs_cuda)?;
    let mut records = Supplier::complete(&recipe, recipe.reader()?.records(data, Answers::Required)?)?;
    let mut backbone = Backbone::for_recipe(&recipe, &machine)?;
    setup::make_room(&mut backbone, &mut recipe, &records)?;
    setup::settle(&mut records, "given", &backbone, &recipe)?;
    let mut records = shard.map_or(&records[..], |shard| shard.of(&records)).to_vec();
    let partial = out.map(|out| files::with_suffix(out, ".partial"));
    let mut labeller = Labeller::new(&backbone, &recipe)?;
    if let Some(path) = &partial {
        labeller.samples = Memo::open(path, &[])?;
    }
    labeller.annotate(&mut records, "given")?;
    if let (Some(shard), Some(out)) = (shard, out) {
        let first = |records: &[Record]| records.first().map(|record| record.query.question.clone());
        if read_records(&out.to_string_lossy()).is_ok_and(|old| first(&old) != first(&records)) {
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

pub fn pairs_stage(options: &RunOptions) -> Result<()> {
    let recipe = options.stage_recipe(&[LABEL])?;
    if has_label_shards(&options.folder())? {
        merge_label_shards(options)?;
    }
    let labelled = read_records(&earlier_output(options, LABELLED, "label")?)?;
    let paired = pairs::build(&labelled, &recipe.pairs, recipe.seed)?;
    let folder = RunFolder::open(&options.folder(), &recipe)?;
    folder.save_recipe(&recipe)?;
    folder.save_pairs(&paired)
}

pub fn pairs_file(options: &RunOptions, data: &str) -> Result<()> {
    let (recipe, out) = (options.recipe()?, options.out_file(data)?);
    write_records(
        out,
        &pairs::build(&recipe.reader()?.records(data, Answers::Required)?, &recipe.pairs, recipe.seed)?,
    )
}

fn write_records(path: Option<&Path>, records: &[Record]) -> Result<()> {
    write_lines(path, records.iter().map(|record| &record.line.fields))
}

/// With no path, to standard output.
fn write_lines(path: Option<&Path>, lines: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
    match path {
        Some(path) => files::write_lines(path, lines).inspect(|()| note!("Wrote {}", path.display())),
        None => lines.into_iter().try_for_each(|line| files::print(&files::json_line(&line))),
    }
}
