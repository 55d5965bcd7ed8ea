//! Qwen3: each head's queries and keys are normalised.

use super::{Architecture, qwen2};

pub const ARCHITECTURE: Architecture = Architecture {
    model_type: "qwen3",
    gguf_name: "qwen3",
    describe: |json, config| {
        config.head_norms = true;
        qwen2::slide_late_layers(json, config);
        Ok(())
    },
};
