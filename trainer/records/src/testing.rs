//! What the property tests share.

use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::Value;

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, cases: 500, ..Config::default() }
}

/// With the keys and the characters that readers treat specially.
pub fn json_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        r#"([\[\]{}"',\\\n é😀a]|NaN){0,8}"#.prop_map(Value::from),
    ];
    let key =
        "question|answers?|ctxs|context 1|text|title|contents|output|provenance|qas|positive_ctxs|score|0";
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            vec((key, inner), 0..5).prop_map(|fields| Value::Object(fields.into_iter().collect())),
        ]
    })
}
