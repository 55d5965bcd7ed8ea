//! Gives the crate the commit that it is built from, for a run's history.

use std::{path::Path, process::Command};

fn git(arguments: &[&str]) -> Option<String> {
    let output =
        Command::new("git").args(arguments).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Unpacked inside another repository, the sources must not take its commit.
    if !Path::new("../.git").exists() {
        return;
    }
    let log = git(&["rev-parse", "--git-path", "logs/HEAD"]).filter(|log| Path::new(log).exists());
    for watched in ["../shared", "../model", "../trainer"].into_iter().chain(log.as_deref()) {
        println!("cargo::rerun-if-changed={watched}");
    }
    if let Some(commit) = git(&["describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]) {
        println!("cargo::rustc-env=ERA_COMMIT={commit}");
    }
}
