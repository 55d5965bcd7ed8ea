//! Mistral: a Llama whose layers may see only the last tokens.

use super::{Architecture, size_or};

pub const ARCHITECTURE: Architecture = Architecture {
    model_type: "mistral",
    gguf_name: "llama",
    describe: |json, config| {
        config.slide(size_or(json, "sliding_window", Some(4096)), |_| true);
        Ok(())
    },
};
