use std::{
    env,
    path::{self, Path, PathBuf},
};

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::tools::{self, WASM};

fn root_shell() -> Result<Shell> {
    let shell = Shell::new()?;
    shell.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    Ok(shell)
}

fn web_shell() -> Result<Shell> {
    let shell = root_shell()?;
    tools::web(&shell)?;
    // The wasm compiler may be another version than the native one, and they would evict each other's work.
    let target =
        env::var_os("CARGO_TARGET_DIR").map_or_else(|| shell.current_dir().join("target"), PathBuf::from);
    shell.set_var("CARGO_TARGET_DIR", target.join("web"));
    Ok(shell)
}

/// The cheapest checks go first.
pub fn test() -> Result<()> {
    let shell = root_shell()?;
    tools::rust_linters(&shell)?;
    cmd!(shell, "cargo fmt --all --check").run()?;
    lint_python()?;
    cmd!(shell, "cargo clippy --locked --all-targets -- -D warnings").run()?;
    let web = web_shell()?;
    cmd!(
        web,
        "cargo clippy --locked --target {WASM} -p web -p worker --features worker/runtime -- -D warnings"
    )
    .run()?;

    tools::browser_and_vulkan(&shell)?;
    cmd!(shell, "cargo test --locked").run()?;
    cmd!(web, "trunk build --release").run()?;
    Ok(cmd!(shell, "cargo test --locked --test page -- --ignored --test-threads 1").run()?)
}

fn lint_python() -> Result<()> {
    let shell = root_shell()?;
    let python = tools::python(&shell, "linters", &["ruff==0.17.8", "mypy==2.5.0"])?;
    cmd!(shell, "{python} -m ruff format --check").run()?;
    cmd!(shell, "{python} -m ruff check").run()?;
    Ok(cmd!(shell, "{python} -m mypy tests/oracle trainer/peers").run()?)
}

pub fn demo(adapter: Option<&Path>, port: u16) -> Result<()> {
    let shell = web_shell()?;
    if let Some(folder) = adapter {
        let inside_run = folder.join("adapter");
        shell.set_var("ERA_ADAPTER", path::absolute(if inside_run.is_dir() { &inside_run } else { folder })?);
    }
    let port = port.to_string();
    Ok(cmd!(shell, "trunk serve --release --no-autoreload --port {port}").run()?)
}

/// ERA_PYTHON names a Python that already has the oracle's requirements.
pub fn soak() -> Result<()> {
    let shell = root_shell()?;
    if env::var_os("ERA_PYTHON").is_none() {
        shell.set_var(
            "ERA_PYTHON",
            tools::python(&shell, "oracle", &["-r", "tests/oracle/requirements.txt"])?,
        );
    }
    Ok(cmd!(shell, "cargo test --locked --tests -- --ignored --show-output soak_").run()?)
}
