//! The archive of a release: the binary, its shell completions, and the terms that travel with it.

use std::{
    env::consts::{ARCH, EXE_EXTENSION, OS},
    path::PathBuf,
};

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::tasks::{Features, root_shell, target_folder};

const DOCUMENTS: [&str; 4] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT", "public/MODEL_CARD.md"];
const COMPLETIONS: [(&str, &str); 4] =
    [("bash", "era.bash"), ("zsh", "_era"), ("fish", "era.fish"), ("powershell", "_era.ps1")];

pub(crate) fn build_era(shell: &Shell, profile: &str, features: Features) -> Result<PathBuf> {
    features.cargo(shell, "build --locked -p trainer").args(["--profile", profile]).run()?;
    let folder = target_folder(shell).join(if profile == "dev" { "debug" } else { profile });
    Ok(folder.join("era").with_extension(EXE_EXTENSION))
}

pub fn dist(profile: &str, features: Features) -> Result<()> {
    let shell = root_shell()?;
    let (era, target) = (build_era(&shell, profile, features)?, target_folder(&shell));
    let name = format!(
        "era-{}-{ARCH}-{OS}{}",
        env!("CARGO_PKG_VERSION"),
        if features.cpu_only { "-cpu" } else { "" }
    );
    let (dist, archive) = (target.join("dist"), format!("{name}.tar.gz"));
    shell.remove_path(dist.join(&name))?;
    let folder = shell.create_dir(dist.join(&name))?;
    shell.copy_file(&era, &folder)?;
    DOCUMENTS.iter().try_for_each(|document| shell.copy_file(document, &folder))?;
    for (kind, file) in COMPLETIONS {
        shell.write_file(
            folder.join("completions").join(file),
            cmd!(shell, "{era} completions {kind}").read()?,
        )?;
    }
    shell.change_dir(&dist);
    cmd!(shell, "tar -czf {archive} {name}").run()?;
    println!("{}", dist.join(archive).display());
    Ok(shell.remove_path(name)?)
}
