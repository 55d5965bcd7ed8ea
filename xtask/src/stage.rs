//! Trunk's hook: what goes beside the page in `dist/`.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
};

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;
use sha2::{Digest, Sha256};
use xshell::{Cmd, Shell};

use crate::tasks::{cargo, root_shell};

/// ERA_BINARY is unset when Trunk is run by itself.
fn era<'a>(shell: &'a Shell, command: &str, adapter: &OsStr) -> Cmd<'a> {
    let era = match env::var_os("ERA_BINARY") {
        Some(binary) => shell.cmd(binary),
        None => cargo(shell, "run -p trainer --"),
    };
    era.args([command, "--adapter"]).arg(adapter)
}

pub fn stage() -> Result<()> {
    let (shell, site) = (root_shell()?, PathBuf::from(env::var("TRUNK_STAGING_DIR")?));
    let own = env::var_os("ERA_ADAPTER");
    let adapter = own.as_deref().unwrap_or("public/adapter".as_ref());
    era(&shell, "export", adapter).arg("--out").arg(site.join("model")).run()?;
    if own.is_none() {
        era(&shell, "export", "public/large".as_ref()).arg("--out").arg(site.join("model/large")).run()?;
    }

    let extras = ["--compare-passages", "--compare-backbone", "--by-sentence"];
    let recorded = era(&shell, "ask", adapter)
        .args(["--data", "public/examples.jsonl", "--json"])
        .args(extras)
        .read()?;
    shell.write_file(site.join("recorded.jsonl"), recorded)?;
    // The recordings keep their own calibration, whichever model a visitor has stored.
    shell.copy_file(site.join("model/era.json"), site.join("recorded-by.json"))?;
    Ok(shell.write_file(site.join("offline.json"), files_to_keep(&shell, &site)?)?)
}

fn integrity(bytes: &[u8]) -> String {
    format!("sha256-{}", STANDARD.encode(Sha256::digest(bytes)))
}

/// What `web/offline.js` reads: the version, and each file's hash.
fn files_to_keep(shell: &Shell, site: &Path) -> Result<String> {
    let (mut files, mut all) = (BTreeMap::new(), String::new());
    for path in
        [shell.read_dir(site)?, shell.read_dir(site.join("study"))?].concat().iter().filter(|it| it.is_file())
    {
        let name = path.strip_prefix(site)?.to_string_lossy().replace('\\', "/").replace("index.html", "./");
        let hash = integrity(&shell.read_binary_file(path)?);
        all += &hash;
        // Some hosts rewrite HTML.
        let is_html = path.extension().is_some_and(|end| end == "html");
        // The reader of documents is fetched only when a visitor needs it.
        if !name.starts_with("era-reader") {
            files.insert(name, if is_html { String::new() } else { hash });
        }
    }
    Ok(json!({"version": integrity(all.as_bytes()), "files": files}).to_string())
}
