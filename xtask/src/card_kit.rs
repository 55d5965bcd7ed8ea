//! One archive for a machine that has a card, and no network or Rust.

use anyhow::Result;
use serde_json::json;
use xshell::cmd;

use crate::{
    dist::build_era,
    tasks::{Features, root_shell, target_folder},
    tools,
};

const NAME: &str = "card-kit";

pub fn card_kit(profile: &str) -> Result<()> {
    let shell = root_shell()?;
    let (era, dist) =
        (build_era(&shell, profile, Features { cpu_only: false })?, target_folder(&shell).join("dist"));
    shell.remove_path(dist.join(NAME))?;
    let kit = shell.create_dir(dist.join(NAME))?;
    cmd!(shell, "strip {era} -o {kit}/era").run()?;
    cmd!(shell, "cp trainer/peers/card.py trainer/peers/card_peft.py {kit}").run()?;
    cmd!(shell, "cp -r tests/fixtures/qwen3 {kit}/tiny").run()?;
    let shape = json!({
        "model_type": "qwen3", "num_hidden_layers": 36, "hidden_size": 4096, "intermediate_size": 12_288,
        "num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128, "vocab_size": 151_936,
        "tie_word_embeddings": false, "dtype": "bfloat16", "max_position_embeddings": 8192,
    });
    shell.write_file(kit.join("qwen3-8b/config.json"), shape.to_string())?;

    tools::nvidia_wheels(&shell)?;
    let script = "import nvidia; print(nvidia.__path__[0])";
    let wheels = cmd!(shell, "python3 -c {script}").read()?;
    for wheel in ["runtime", "nvcc", "cccl"] {
        cmd!(shell, "cp -r {wheels}/cuda_{wheel}/include {kit}").run()?;
    }
    shell.change_dir(&dist);
    cmd!(shell, "tar -czf {NAME}.tar.gz {NAME}").run()?;
    println!("{}.tar.gz", dist.join(NAME).display());
    Ok(shell.remove_path(NAME)?)
}
