//! Phi-3 and 4: the matrices that share an input are stored as one, and only a part of each head may rotate.

use super::{Architecture, size_or};

pub const ARCHITECTURE: Architecture = Architecture {
    model_type: "phi3",
    gguf_name: "phi3",
    describe: |json, config| {
        config.fused = true;
        config.epsilon = json["rms_norm_eps"].as_f64().unwrap_or(1e-5) as f32;
        config.slide(size_or(json, "sliding_window", None), |_| true);
        Ok(())
    },
};
