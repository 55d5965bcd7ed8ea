//! Llama 2 and 3, and SmolLM2.

use super::Architecture;

pub const ARCHITECTURE: Architecture =
    Architecture { model_type: "llama", gguf_name: "llama", describe: |_, _| Ok(()) };
