use std::{fs, path::Path};

use backbone::{Machine, free_host_bytes, gib};
use clap::Args;
use engine::Finding;
use pipeline::{
    memory,
    options::RunOptions,
    recipe::{self, RecipeDraft},
};
use serde_json::json;
use study::benchmark::shapes;
use support::{Result, files};
use sysinfo::Disks;

use crate::terminal;

#[derive(Args)]
pub struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn execute(arguments: Arguments, global: RunOptions) -> Result<()> {
    let machine = &global.machine(false)?;
    let mut findings = engine::findings(global.compute.unwrap_or_default());
    findings.push((
        "memory".into(),
        free_host_bytes().map(|bytes| format!("{:.1} GiB free", gib(bytes))).ok_or("unknown".into()),
    ));
    for (what, folder) in [("downloads", hub::cache()), ("ERA's cache", files::cache()), ("runs", ".".into())]
    {
        findings.push((format!("disk for {what}"), free_space(&folder)));
    }
    findings.push(("hub".into(), hub::reach(&RecipeDraft::load(recipe::DEFAULT)?.finish()?.model)));
    for name in recipe::built_in_names() {
        findings.push((format!("recipe {name}"), fit(machine, name)?));
    }

    let entry = |(name, found): &Finding| json!({"name": name, "ok": found.is_ok(), "detail": found.as_ref().unwrap_or_else(|cause| cause)});
    let width = findings.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let line = |(name, found): &Finding| match found {
        Ok(detail) => format!("yes  {name:<width$}  {detail}\n"),
        Err(cause) => format!("no   {name:<width$}  {cause}\n"),
    };
    terminal::print(&match arguments.json {
        true => files::json_line(&json!({"findings": findings.iter().map(entry).collect::<Vec<_>>()})),
        false => findings.iter().map(line).collect(),
    })
}

fn free_space(folder: &Path) -> std::result::Result<String, String> {
    let existing = folder.ancestors().find_map(|folder| fs::canonicalize(folder).ok()).unwrap_or_default();
    let disks = Disks::new_with_refreshed_list();
    let holding = disks.iter().filter(|disk| existing.starts_with(disk.mount_point()));
    let disk = holding
        .max_by_key(|disk| disk.mount_point().as_os_str().len())
        .ok_or(format!("unknown for {}", folder.display()))?;
    Ok(format!("{:.0} GiB free in {}", gib(disk.available_space()), folder.display()))
}

fn fit(machine: &Machine, name: &str) -> Result<std::result::Result<String, String>> {
    let recipe = RecipeDraft::load(name)?.finish()?;
    let config = shapes::of(&recipe.model)?;
    let needs = format!("needs about {:.1} GiB", gib(memory::least_bytes(machine, &recipe, &config)));
    Ok(match machine.free_bytes {
        _ if recipe.needs_cuda && machine.devices[0].cuda_index().is_none() => {
            Err(format!("{needs}, on a CUDA card"))
        }
        None => Ok(format!("{needs}; {} does not tell how much it has", machine.name())),
        Some(_) if memory::require_room(machine, &recipe, &config).is_ok() => {
            Ok(format!("{needs}, and fits on {}", machine.name()))
        }
        Some(free) => Err(format!("{needs}, and {} has {:.1} GiB free", machine.name(), gib(free))),
    })
}
