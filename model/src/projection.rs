//! A block's linear layers, as checkpoints name and shape them.

use crate::Config;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Projection {
    Query,
    Key,
    Value,
    Output,
    Gate,
    Up,
    Down,
    /// Those three, stored as one.
    QueryKeyValue,
    GateUp,
}

use Projection::{Down, Gate, GateUp, Key, Output, Query, QueryKeyValue, Up, Value};

impl Projection {
    pub fn all(config: &Config) -> &'static [Self] {
        if config.fused {
            &[QueryKeyValue, Output, GateUp, Down]
        } else {
            &[Query, Key, Value, Output, Gate, Up, Down]
        }
    }

    pub fn has_bias(self, config: &Config) -> bool {
        config.attention_bias && matches!(self, Query | Key | Value)
    }

    /// The checkpoint's names for the module that holds it, and for itself.
    pub fn names(self) -> [&'static str; 2] {
        match self {
            Query => ["self_attn", "q_proj"],
            Key => ["self_attn", "k_proj"],
            Value => ["self_attn", "v_proj"],
            Output => ["self_attn", "o_proj"],
            Gate => ["mlp", "gate_proj"],
            Up => ["mlp", "up_proj"],
            Down => ["mlp", "down_proj"],
            QueryKeyValue => ["self_attn", "qkv_proj"],
            GateUp => ["mlp", "gate_up_proj"],
        }
    }

    pub fn path(self, layer: usize) -> String {
        format!("model.layers.{layer}.{}", self.names().join("."))
    }

    /// `[outputs, inputs]`
    pub fn shape(self, config: &Config) -> [usize; 2] {
        match self {
            Query => [config.heads * config.head_dim, config.hidden],
            Key | Value => [config.kv_heads * config.head_dim, config.hidden],
            Output => [config.hidden, config.heads * config.head_dim],
            Gate | Up => [config.intermediate, config.hidden],
            Down => [config.hidden, config.intermediate],
            QueryKeyValue => [(config.heads + 2 * config.kv_heads) * config.head_dim, config.hidden],
            GateUp => [2 * config.intermediate, config.hidden],
        }
    }
}
