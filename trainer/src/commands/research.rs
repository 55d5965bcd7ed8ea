//! The commands that reproduce the paper: `study` and `events`.

use crate::{
    cli::{DeviceOptions, EventsOptions, RunOptions, StudyOptions},
    error::Result,
    events, files,
    llm::Llm,
    machine::Machine,
    study,
};

pub fn study_command(mut options: RunOptions, study: &StudyOptions, devices: &DeviceOptions) -> Result<()> {
    let lists = [("study.rows", &study.rows), ("study.sweeps", &study.sweep)]
        .into_iter()
        .filter(|(_, list)| !list.is_empty());
    options.inherited.extend(lists.map(|(key, list)| (key.into(), list.clone().into())));
    options.inherited.extend(study.seeds.map(|seeds| ("study.seeds".into(), seeds.into())));
    let out = options.out.clone().unwrap_or_else(|| files::with_suffix(&options.folder(), "-study"));
    let recipe = options.recipe_in(&out)?;
    study::run(&recipe, study, &Machine::find(devices, recipe.needs_cuda)?, &out)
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
