//! The trainable weights on the host: one flat vector, and the names and shapes of its parts.

use std::ops::Range;

use kernels::{Precision, Weights};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

use crate::{Config, projection::Projection};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    /// Of a layer's projection.
    LoraA(usize, Projection),
    LoraB(usize, Projection),
    /// Of one of [`HEADS`].
    HeadWeight(&'static str),
    HeadBias(&'static str),
}

pub(crate) const HEADS: [&str; 2] = ["rag", "param"];

impl Role {
    pub fn is_head(self) -> bool {
        matches!(self, Self::HeadWeight(_) | Self::HeadBias(_))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Part {
    /// Its key in the safetensors file.
    pub name: String,
    pub role: Role,
    pub shape: Vec<usize>,
    pub range: Range<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AdapterShape {
    pub(crate) layers: usize,
    pub(crate) projections: &'static [Projection],
    pub(crate) rank: usize,
    pub(crate) alpha: f32,
    pub(crate) parts: Vec<Part>,
}

impl AdapterShape {
    pub fn new(config: &Config, rank: usize, alpha: f32) -> Self {
        let mut parts: Vec<Part> = Vec::new();
        let mut add = |name: String, role: Role, shape: Vec<usize>| {
            let start = parts.last().map_or(0, |part| part.range.end);
            parts.push(Part { name, role, range: start..start + shape.iter().product::<usize>(), shape });
        };
        for layer in 0..config.layers {
            for &projection in Projection::all(config) {
                let ([outputs, inputs], path) = (projection.shape(config), projection.path(layer));
                add(
                    format!("base_model.model.{path}.lora_A.weight"),
                    Role::LoraA(layer, projection),
                    vec![rank, inputs],
                );
                add(
                    format!("base_model.model.{path}.lora_B.weight"),
                    Role::LoraB(layer, projection),
                    vec![outputs, rank],
                );
            }
        }
        for head in HEADS {
            add(format!("{head}.weight"), Role::HeadWeight(head), vec![4, config.hidden]);
            add(format!("{head}.bias"), Role::HeadBias(head), vec![4]);
        }
        Self { layers: config.layers, projections: Projection::all(config), rank, alpha, parts }
    }

    pub fn rank(&self) -> usize {
        self.rank
    }

    pub fn alpha(&self) -> f32 {
        self.alpha
    }

    pub(crate) fn scale(&self) -> f32 {
        self.alpha / self.rank as f32
    }

    pub fn parameters(&self) -> usize {
        self.parts.last().map_or(0, |part| part.range.end)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct AdapterWeights {
    shape: AdapterShape,
    values: Vec<f32>,
}

impl AdapterWeights {
    /// `None` unless there is one value for each parameter.
    pub fn new(shape: AdapterShape, values: Vec<f32>) -> Option<Self> {
        (values.len() == shape.parameters()).then_some(Self { shape, values })
    }

    /// A is uniform in ±1/√inputs, as in PEFT. The rest is zero, so the model starts as its backbone.
    pub fn untrained(shape: AdapterShape, seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut values = vec![0.0; shape.parameters()];
        for part in shape.parts.iter().filter(|part| matches!(part.role, Role::LoraA(..))) {
            let bound = (part.shape[1] as f32).sqrt().recip();
            values[part.range.clone()].fill_with(|| rng.random_range(-bound..bound));
        }
        Self { shape, values }
    }

    pub fn shape(&self) -> &AdapterShape {
        &self.shape
    }

    /// Each block's A and B for each linear layer, then each head's weight and bias.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// Whether it has a `rag` head, and a `param` head. One that its method never trained is still all zeros.
    pub fn trained_heads(&self) -> [bool; 2] {
        HEADS.map(|head| {
            let mut weights = self.shape.parts.iter().filter(|part| part.role == Role::HeadWeight(head));
            weights.any(|part| self.values[part.range.clone()].iter().any(|&value| value != 0.0))
        })
    }

    /// W + BA, for the checkpoint's tensor `name`. `None` if no LoRA changes it.
    pub fn merged(&self, name: &str, base: &Weights, precision: Precision) -> Option<Weights> {
        let of_it = |suffix: &str| {
            let key = format!("base_model.model.{}.{suffix}.weight", name.strip_suffix(".weight")?);
            self.shape.parts.iter().find(|part| part.name == key).map(|part| &self.values[part.range.clone()])
        };
        let (a, b, rank) = (of_it("lora_A")?, of_it("lora_B")?, self.shape.rank);
        Some(Weights::from_rows(base.shape, precision, |output| {
            let mut row = base.row(output);
            for (a, b) in a.chunks(base.shape[1]).zip(&b[output * rank..]) {
                let factor = b * self.shape.scale();
                row.iter_mut().zip(a).for_each(|(value, a)| *value += factor * a);
            }
            row
        }))
    }

    /// For training that would leave that head behind.
    pub fn without_param_head(mut self) -> Self {
        let is_of_it =
            |part: &&Part| [Role::HeadWeight(HEADS[1]), Role::HeadBias(HEADS[1])].contains(&part.role);
        self.shape.parts.iter().filter(is_of_it).for_each(|part| self.values[part.range.clone()].fill(0.0));
        self
    }

    /// The same LoRA with other heads: `rag` and `param`, each as its weight followed by its bias.
    /// `None` if they have another size.
    pub fn with_heads(&self, heads: &[f32]) -> Option<Self> {
        let start = self.shape.parts.iter().find(|part| part.role.is_head())?.range.start;
        Self::new(self.shape.clone(), [&self.values[..start], heads].concat())
    }
}
