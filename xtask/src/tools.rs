//! Finds the tools that the tasks need, and installs those that are missing, outside `target/`.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail};
use xshell::{Shell, cmd};

pub const WASM: &str = "wasm32-unknown-unknown";
const TRUNK: &str = "0.21.14";
const GECKODRIVER: &str = "0.36.0";
const CONDA_RUST: &str = "1.96.0";

fn tools_folder(name: &str) -> Result<PathBuf> {
    Ok(env::home_dir()
        .context("there is no home folder to install tools in")?
        .join(".cache/era/tools")
        .join(name))
}

fn path_of(shell: &Shell) -> OsString {
    shell.var_os("PATH").unwrap_or_default()
}

fn has(shell: &Shell, program: &str) -> bool {
    which::which_in(program, Some(path_of(shell)), shell.current_dir()).is_ok()
}

fn prepend_to_path(shell: &Shell, folder: &Path) -> Result<()> {
    let path = path_of(shell);
    shell.set_var("PATH", env::join_paths([folder.join("bin")].into_iter().chain(env::split_paths(&path)))?);
    Ok(())
}

pub fn is_root() -> bool {
    Command::new("id").arg("-u").output().is_ok_and(|output| output.stdout.trim_ascii() == b"0")
}

pub fn rust_linters(shell: &Shell) -> Result<()> {
    if cmd!(shell, "cargo clippy --version")
        .quiet()
        .read()
        .and(cmd!(shell, "cargo fmt --version").read())
        .is_err()
    {
        cmd!(shell, "rustup component add rustfmt clippy").run().context("install rustfmt and clippy")?;
    }
    Ok(())
}

/// Puts a Rust with the wasm target, Trunk and wasm-bindgen on the shell's PATH.
pub fn web(shell: &Shell) -> Result<()> {
    wasm_target(shell)?;
    if !has(shell, "trunk") {
        // conda-forge's takes seconds, and a build many minutes.
        conda_install(shell, "trunk", &[format!("trunk={TRUNK}")])
            .or_else(|_| cargo_install(shell, "trunk", TRUNK, &["--locked"]))?;
    }
    // The command must be the very version of the library. Its own lock file does not always resolve.
    let version = &locked_version(shell, "wasm-bindgen")?;
    if !cmd!(shell, "wasm-bindgen --version").read().is_ok_and(|found| found.ends_with(version)) {
        cargo_install(shell, "wasm-bindgen-cli", version, &["--bin", "wasm-bindgen"])?;
    }
    Ok(())
}

fn locked_version(shell: &Shell, package: &str) -> Result<String> {
    let metadata =
        cmd!(shell, "cargo metadata --locked --format-version 1 --filter-platform {WASM}").read()?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let found = metadata["packages"].as_array().into_iter().flatten().find(|one| one["name"] == package);
    Ok(found
        .and_then(|one| one["version"].as_str())
        .with_context(|| format!("the page does not use {package}"))?
        .into())
}

/// What is installed, then rustup, then conda-forge.
fn wasm_target(shell: &Shell) -> Result<()> {
    let library = cmd!(shell, "rustc --print target-libdir --target {WASM}").read()?;
    let folder = tools_folder("rust-wasm")?;
    if Path::new(&library).is_dir() {
        return Ok(());
    }
    if !folder.join("bin").exists() && cmd!(shell, "rustup target add {WASM}").run().is_ok() {
        return Ok(());
    }
    conda_install(
        shell,
        "rust-wasm",
        &[format!("rust={CONDA_RUST}"), format!("rust-std-{WASM}={CONDA_RUST}")],
    )
    .with_context(|| format!("install Rust's {WASM} target, with rustup or with your package manager"))?;
    // `cargo xtask` names its own cargo here, and Trunk would use it.
    shell.set_var("CARGO", folder.join("bin/cargo"));
    Ok(())
}

fn conda_install(shell: &Shell, name: &str, packages: &[String]) -> Result<()> {
    let folder = tools_folder(name)?;
    if !folder.join("bin").exists() {
        cmd!(shell, "micromamba create -q -y -p {folder} -c conda-forge {packages...}").run()?;
    }
    prepend_to_path(shell, &folder)
}

fn cargo_install(shell: &Shell, package: &str, version: &str, options: &[&str]) -> Result<()> {
    let folder = tools_folder(&format!("{package}-{version}"))?;
    if !folder.join("bin").exists() {
        cmd!(shell, "cargo install --debug {package} --version {version} --root {folder} {options...}")
            .run()?;
    }
    prepend_to_path(shell, &folder)
}

pub fn node_packages(shell: &Shell) -> Result<()> {
    if !has(shell, "npm") {
        conda_install(shell, "node", &["nodejs=22".into()]).context("install Node.js 20 or newer")?;
    }
    Ok(cmd!(shell, "npm install --no-package-lock --no-audit --no-fund --ignore-scripts").run()?)
}

/// Chromium and Firefox with their drivers, and on Linux a software Vulkan device for the wgpu tests.
pub fn browsers_and_vulkan(shell: &Shell) -> Result<()> {
    if !has(shell, "geckodriver") {
        conda_install(shell, "geckodriver", &[format!("geckodriver={GECKODRIVER}")])
            .or_else(|_| cargo_install(shell, "geckodriver", GECKODRIVER, &[]))?;
    }
    let drivers = shell.read_dir("/usr/share/vulkan/icd.d").unwrap_or_default();
    let is_linux = cfg!(target_os = "linux");
    let mut packages = Vec::new();
    if !has(shell, "chromedriver") {
        packages.extend(["chromium", "chromium-driver"]);
    }
    if is_linux && !has(shell, "firefox") {
        packages.push("firefox-esr");
    }
    if is_linux && !drivers.iter().any(|path| path.to_string_lossy().contains("lvp_icd")) {
        packages.extend(["mesa-vulkan-drivers", "libvulkan1"]);
    }
    if packages.is_empty() {
        return Ok(());
    }
    if !has(shell, "apt-get") {
        bail!("install what Debian calls {}", packages.join(", "));
    }
    let as_root = if is_root() { "env" } else { "sudo" };
    cmd!(shell, "{as_root} apt-get update -q").run()?;
    Ok(cmd!(shell, "{as_root} apt-get install -q -y --no-install-recommends {packages...}").run()?)
}

/// The interpreter of a virtual environment that has what `pip install` makes of `requirements`.
pub fn python(shell: &Shell, name: &str, requirements: &[&str]) -> Result<PathBuf> {
    let folder = tools_folder(name)?;
    let python = folder.join("bin/python");
    if !folder.join("bin/pip").exists() {
        cmd!(shell, "python3 -m venv {folder}").run().context("install Python 3 with its venv module")?;
    }
    cmd!(shell, "{python} -m pip install --quiet --disable-pip-version-check {requirements...}").run()?;
    Ok(python)
}

/// Puts a Python on the PATH that has NVRTC and CUDA's headers.
pub fn nvidia_wheels(shell: &Shell) -> Result<()> {
    let wheels = ["nvrtc", "runtime", "nvcc", "cccl"].map(|name| format!("nvidia-cuda-{name}-cu12==12.8.*"));
    python(shell, "nvidia", &wheels.each_ref().map(String::as_str))?;
    prepend_to_path(shell, &tools_folder("nvidia")?)
}
