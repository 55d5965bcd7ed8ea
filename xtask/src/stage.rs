//! Trunk's hook: what goes beside the page in `dist/`.

use std::{env, path::PathBuf};

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell};

use crate::tasks::{cargo, root_shell};

const UNFILLED_LIST: &str = "const FILES = [];";

/// ERA_BINARY is unset when Trunk is run by itself.
fn era<'a>(shell: &'a Shell, command: &str) -> Cmd<'a> {
    let era = match env::var_os("ERA_BINARY") {
        Some(binary) => shell.cmd(binary),
        None => cargo(shell, "run -p trainer --"),
    };
    era.args([command, "--adapter"]).arg(env::var_os("ERA_ADAPTER").unwrap_or("public/adapter".into()))
}

pub fn stage() -> Result<()> {
    let (shell, site) = (root_shell()?, PathBuf::from(env::var("TRUNK_STAGING_DIR")?));
    era(&shell, "export").arg("--out").arg(site.join("model")).run()?;

    let options = ["--data", "public/examples.jsonl", "--json", "--compare-passages", "--compare-backbone"];
    shell.write_file(site.join("recorded.jsonl"), era(&shell, "ask").args(options).read()?)?;

    let files = shell.read_dir(&site)?.into_iter().filter(|path| path.is_file());
    let mut names: Vec<String> = files.filter_map(|path| Some(path.file_name()?.to_str()?.into())).collect();
    names.extend(
        ["model/manifest.json", "model/era.json", "study/report.json", "study/report.html"].map(String::from),
    );
    let script = shell.read_file("web/offline.js")?;
    ensure!(script.contains(UNFILLED_LIST), "web/offline.js has lost its line `{UNFILLED_LIST}`");
    let script = script.replace(UNFILLED_LIST, &format!("const FILES = {names:?};"));
    Ok(shell.write_file(site.join("offline.js"), script)?)
}
