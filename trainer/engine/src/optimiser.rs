//! ERA's one optimiser: Burn's AdamW, on a flat vector of weights.

use burn::{
    optim::{AdamW, AdamWConfig, AdamWState, SimpleOptimizer},
    tensor::Tensor,
};
use burn_flex::{Flex, FlexDevice};

/// With PyTorch's ε. Burn's own is 1e-5.
pub(crate) fn adamw(weight_decay: f32) -> AdamWConfig {
    AdamWConfig::new().with_epsilon(1e-8).with_weight_decay(weight_decay)
}

/// For a fit that is small enough for the CPU, and has its penalty in its gradient.
pub struct HostOptimiser {
    optimiser: AdamW,
    state: Option<AdamWState<Flex, 1>>,
}

impl HostOptimiser {
    pub fn new(second_moment_decay: f32) -> Self {
        Self { optimiser: adamw(0.0).with_beta_2(second_moment_decay).build(), state: None }
    }

    /// The weights after one step.
    pub fn step(&mut self, weights: &[f32], gradient: &[f32], learning_rate: f64) -> Vec<f32> {
        let [weights, gradient] = [weights, gradient].map(|values| Tensor::from_floats(values, &FlexDevice));
        let (weights, state) = self.optimiser.step(learning_rate, weights, gradient, self.state.take());
        self.state = state;
        weights.into_data().into_vec().expect("the weights are f32")
    }
}
