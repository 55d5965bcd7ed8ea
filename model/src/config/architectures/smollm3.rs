//! SmolLM3: a Llama in which some layers do not rotate, and so know no positions.

use super::{Architecture, size_or, slides};

pub const ARCHITECTURE: Architecture = Architecture {
    model_type: "smollm3",
    gguf_name: "smollm3",
    describe: |json, config| {
        let period = size_or(json, "no_rope_layer_interval", None).unwrap_or(4);
        // Despite its name, the list has a 1 where a layer rotates.
        let rotates = |layer: usize| {
            json["no_rope_layers"][layer]
                .as_u64()
                .map_or(!(layer + 1).is_multiple_of(period), |flag| flag != 0)
        };
        for (layer, attention) in config.attention.iter_mut().enumerate() {
            attention.rope.take_if(|_| !rotates(layer));
        }
        config.slide(size_or(json, "sliding_window", None), |layer| {
            slides(json, layer, json["use_sliding_window"] == true && !rotates(layer))
        });
        config.tied_embedding = json["tie_word_embeddings"] != false;
        Ok(())
    },
};
