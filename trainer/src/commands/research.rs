//! The commands that reproduce the paper: `study` and `events`.

use std::{collections::HashSet, path::Path};

use crate::{
    cli::{DeviceOptions, EventsOptions, RunOptions, StudyOptions},
    data::{identity, read_records},
    error::{Result, refuse},
    events, files,
    llm::Llm,
    machine::Machine,
    run_folder::{RECIPE, TEST_QUESTIONS},
    study,
};

pub fn study_command(mut options: RunOptions, study: &StudyOptions, devices: &DeviceOptions) -> Result<()> {
    let lists = [("study.rows", &study.rows), ("study.sweeps", &study.sweep)]
        .into_iter()
        .filter(|(_, list)| !list.is_empty());
    options.inherited.extend(lists.map(|(key, list)| (key.into(), list.clone().into())));
    options.inherited.extend(study.seeds.map(|seeds| ("study.seeds".into(), seeds.into())));
    let out = options.out.clone().unwrap_or_else(|| files::with_suffix(&options.folder(), "-study"));
    let saved = Some(out.join(RECIPE)).filter(|path| path.is_file() && options.recipe.is_none());
    if saved.is_none() && options.recipe.is_none() && options.train.is_none() && is_of_other_questions(&out) {
        refuse!(
            "{} does not record its settings. Give the recipe and the options that made it",
            out.display()
        );
    }
    // --rows chooses for one command.
    if saved.is_some() && study.rows.is_empty() && !study.estimate {
        options.inherited.push(("study.rows".into(), Vec::<String>::new().into()));
    }
    let recipe = if saved.is_some() { options.recipe_or(saved)? } else { options.recipe_in(&out)? };
    let machine = Machine::find(devices, recipe.needs_cuda)?;
    study::run(recipe, study, &machine, &out)
}

/// Whether the folder has a study that the default recipe cannot have made.
fn is_of_other_questions(out: &Path) -> bool {
    let questions =
        |source: &str| Some(read_records(source).ok()?.iter().map(identity).collect::<HashSet<_>>());
    let tested = questions(&out.join(TEST_QUESTIONS).to_string_lossy());
    tested.zip(questions("built-in:test")).is_some_and(|(tested, built_in)| !tested.is_subset(&built_in))
}

pub fn events_command(options: &EventsOptions, devices: &DeviceOptions) -> Result<()> {
    let named = [
        ("writer.model", options.writer.as_str()),
        ("writer.url", options.url.as_deref().unwrap_or_default()),
    ];
    let inherited = named.map(|(key, value)| (key.into(), value.into())).into();
    let recipe = RunOptions { inherited, set: options.set.clone(), ..devices.run_options() }.recipe()?;
    let writer = Llm::new("writer", &recipe.writer, recipe.compute, Some(&Machine::find(devices, false)?))?;
    events::run(options, &recipe, &writer, &options.out)
}
