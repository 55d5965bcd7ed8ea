//! Rotary positions, as `config.json` describes them.

use std::f64::consts::TAU;

use serde_json::Value;

use crate::{Error, bundle::CONFIG_FILE};

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rope {
    pub theta: f64,
    /// How many times more slowly than `theta` alone says each pair of features turns. Features beyond these pairs stay.
    pub slowing: Vec<f64>,
    /// What the turned features are multiplied by.
    pub amplitude: f32,
    /// Beyond this many tokens, the model would turn them otherwise.
    pub(crate) reach: usize,
}

impl Rope {
    pub(crate) fn read(config: &Value, head_dim: usize) -> Result<Self, Error> {
        let rope = Some(&config["rope_scaling"])
            .filter(|rope| rope.is_object())
            .unwrap_or(&config["rope_parameters"]);
        let given = |key: &str| rope[key].as_f64().or(config[key].as_f64()).filter(|&value| value > 0.0);
        let number =
            |key: &str| given(key).ok_or_else(|| Error::damaged(CONFIG_FILE, format!("RoPE has no {key:?}")));
        let pairs = (head_dim as f64 * given("partial_rotary_factor").unwrap_or(1.0).min(1.0)) as usize / 2;
        let theta = given("rope_theta").unwrap_or(10_000.0);
        let plain = Self { theta, slowing: vec![1.0; pairs], amplitude: 1.0, reach: usize::MAX };
        match rope["rope_type"].as_str().or(rope["type"].as_str()).unwrap_or("default") {
            "default" => Ok(plain),
            "linear" => Ok(Self { slowing: vec![number("factor")?; pairs], ..plain }),
            "llama3" => {
                let (factor, window) = (number("factor")?, number("original_max_position_embeddings")?);
                let (low, high) = (number("low_freq_factor")?, number("high_freq_factor")?);
                // Pairs that turn fewer than `low` times in the original window slow by `factor`, those
                // that turn more than `high` times stay, and the rest blend.
                let slowing = |frequency: f64| {
                    let kept = ((window * frequency / TAU - low) / (high - low)).clamp(0.0, 1.0);
                    (kept + (1.0 - kept) / factor).recip()
                };
                Ok(Self { slowing: plain.frequencies().map(slowing).collect(), ..plain })
            }
            "longrope" | "su" => {
                let window = number("original_max_position_embeddings")?;
                let factor = given("factor")
                    .map_or_else(|| number("max_position_embeddings").map(|most| most / window), Ok)?;
                let amplitude =
                    given("attention_factor").unwrap_or((1.0 + factor.max(1.0).ln() / window.ln()).sqrt());
                let slowing: Vec<f64> =
                    rope["short_factor"].as_array().into_iter().flatten().filter_map(Value::as_f64).collect();
                if slowing.len() != pairs {
                    return Err(Error::damaged(
                        CONFIG_FILE,
                        format!("RoPE's \"short_factor\" is not {pairs} numbers"),
                    ));
                }
                Ok(Self { theta, slowing, amplitude: amplitude as f32, reach: window as usize })
            }
            other => Err(Error::Unsupported(format!("RoPE scaling of the kind {other:?}"))),
        }
    }

    /// Radians for each position, for each pair that turns.
    pub(crate) fn frequencies(&self) -> impl Iterator<Item = f64> {
        let pairs = self.slowing.len() as f64;
        self.slowing
            .iter()
            .enumerate()
            .map(move |(pair, slowing)| self.theta.powf(-(pair as f64) / pairs) / slowing)
    }

    /// The kernels pair a head's two halves. This order of its features puts the pairs that turn where they expect them.
    pub(crate) fn order(&self, head_dim: usize) -> Option<Vec<usize>> {
        let (pairs, half) = (self.slowing.len(), head_dim / 2);
        let still = 2 * pairs..half + pairs;
        (pairs < half).then(|| {
            (0..pairs).chain(still.clone()).chain(pairs..2 * pairs).chain(still.end..head_dim).collect()
        })
    }
}
