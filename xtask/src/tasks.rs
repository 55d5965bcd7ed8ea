use std::{
    env,
    path::{self, Path, PathBuf},
};

use anyhow::Result;
use xshell::{Cmd, Shell, cmd};

use crate::{
    imports,
    tools::{self, WASM},
};

pub(crate) fn root_shell() -> Result<Shell> {
    let shell = Shell::new()?;
    shell.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    Ok(shell)
}

pub(crate) fn target_folder(shell: &Shell) -> PathBuf {
    env::var_os("CARGO_TARGET_DIR").map_or_else(|| shell.current_dir().join("target"), PathBuf::from)
}

fn native_binary(shell: &Shell) -> PathBuf {
    target_folder(shell).join("debug/era").with_extension(env::consts::EXE_EXTENSION)
}

/// Without the variables that describe this package: ring's build script watches them, so a plain
/// `cargo run` would compile it again after each task.
pub(crate) fn cargo<'a>(shell: &'a Shell, arguments: &str) -> Cmd<'a> {
    let is_ours = |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    let ours = env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(is_ours);
    ours.fold(cmd!(shell, "cargo").args(arguments.split(' ')), Cmd::env_remove)
}

fn web_shell() -> Result<Shell> {
    let shell = root_shell()?;
    tools::web(&shell)?;
    // The wasm compiler may be another version than the native one, and they would evict each other's work.
    shell.set_var("CARGO_TARGET_DIR", target_folder(&shell).join("web"));
    Ok(shell)
}

/// The cheapest checks go first.
pub fn test() -> Result<()> {
    let shell = root_shell()?;
    tools::rust_linters(&shell)?;
    cmd!(shell, "cargo fmt --all --check").run()?;
    check_imports()?;
    lint_python()?;
    lint_javascript()?;
    cargo(&shell, "clippy --locked --all-targets -- -D warnings").run()?;
    let web = web_shell()?;
    cmd!(
        web,
        "cargo clippy --locked --target {WASM} -p web -p reader -p worker --features worker/runtime -- -D warnings"
    )
    .run()?;

    tools::browsers_and_vulkan(&shell)?;
    cargo(&shell, "test --locked").run()?;
    dry_run_on_cuda()?;
    cmd!(web, "trunk build --release").env("ERA_BINARY", native_binary(&shell)).run()?;
    Ok(cargo(&shell, "test --locked --test page -- --ignored --test-threads 1 --skip soak_").run()?)
}

fn dry_run_on_cuda() -> Result<()> {
    if cfg!(not(target_os = "linux")) {
        return Ok(());
    }
    let shell = root_shell()?;
    tools::nvidia_wheels(&shell)?;
    Ok(cargo(&shell, "test --locked --test dry_run -- --ignored").run()?)
}

pub fn check_imports() -> Result<()> {
    imports::require_no_circle(&root_shell()?)
}

fn lint_python() -> Result<()> {
    let shell = root_shell()?;
    let python = tools::python(&shell, "linters", &["ruff==0.17.8", "mypy==2.5.0"])?;
    cmd!(shell, "{python} -m ruff format --check").run()?;
    cmd!(shell, "{python} -m ruff check").run()?;
    Ok(cmd!(shell, "{python} -m mypy tests/oracle trainer/peers").run()?)
}

fn lint_javascript() -> Result<()> {
    let shell = root_shell()?;
    tools::node_packages(&shell)?;
    cmd!(shell, "npx eslint").run()?;
    Ok(cmd!(shell, "npx tsc").run()?)
}

/// Whether `era` is built for GPUs too, which takes twice as long.
#[derive(Clone, Copy, clap::Args)]
pub struct Features {
    /// Build `era` without CUDA and wgpu, in half the time
    #[arg(long)]
    pub(crate) cpu_only: bool,
}

impl Features {
    pub(crate) fn cargo<'a>(self, shell: &'a Shell, command: &str) -> Cmd<'a> {
        cargo(shell, command).args(self.cpu_only.then_some("--no-default-features"))
    }
}

/// For Trunk, whose hook gets the same `era` that `cargo run -p trainer` builds.
fn page_shell(adapter: Option<&Path>, features: Features) -> Result<Shell> {
    let shell = web_shell()?;
    if let Some(folder) = adapter {
        shell.set_var("ERA_ADAPTER", path::absolute(folder)?);
    }
    let native = root_shell()?;
    features.cargo(&native, "build -p trainer").run()?;
    shell.set_var("ERA_BINARY", native_binary(&native));
    Ok(shell)
}

pub fn build(adapter: Option<&Path>, features: Features) -> Result<()> {
    let shell = page_shell(adapter, features)?;
    Ok(cmd!(shell, "trunk build --release").run()?)
}

pub fn demo(adapter: Option<&Path>, port: u16, features: Features) -> Result<()> {
    let (shell, port) = (page_shell(adapter, features)?, port.to_string());
    Ok(cmd!(shell, "trunk serve --release --no-autoreload --port {port}").run()?)
}

/// ERA_PYTHON names a Python that already has the oracle's requirements.
pub fn soak(features: Features) -> Result<()> {
    let shell = root_shell()?;
    if env::var_os("ERA_PYTHON").is_none() {
        shell.set_var(
            "ERA_PYTHON",
            tools::python(&shell, "oracle", &["-r", "tests/oracle/requirements.txt"])?,
        );
    }
    tools::browsers_and_vulkan(&shell)?;
    build(None, features)?;
    let only_soaks = ["--", "--ignored", "--show-output", "--test-threads", "1", "soak_"];
    Ok(features.cargo(&shell, "test --locked --tests").args(only_soaks).run()?)
}
