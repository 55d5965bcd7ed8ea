//! The output layer in chunks of the vocabulary, so that no pass holds every logit or the whole
//! layer in full precision.

use burn::tensor::{Int, Tensor, TensorData, backend::ExecutionError};

use crate::{Arithmetic, Kernels, Rows};

/// An output layer, `[vocabulary, hidden]`.
pub struct Vocabulary<B: Kernels> {
    whole: B::Matrix,
    parts: Vec<B::Matrix>,
    chunk: usize,
}

/// The log-probability of a target token in each row.
pub struct TokenLogProbs<B: Kernels> {
    pub values: Vec<f64>,
    /// The output layer's rows at the targets. A value's gradient is that row minus the expected row.
    target_rows: Option<Rows<B>>,
    /// For each chunk, the expected row given that the token is in it, and the chance that it is.
    expected_rows: Vec<(Rows<B>, Vec<f64>)>,
}

impl<B: Kernels> Vocabulary<B> {
    /// `chunk` is a multiple of 32.
    pub fn new(whole: B::Matrix, size: usize, chunk: usize) -> Self {
        let parts = (0..size).step_by(chunk).map(|start| B::part(&whole, start..size.min(start + chunk)));
        Self { parts: parts.collect(), whole, chunk }
    }

    /// `[rows, hidden]` to `[rows, vocabulary]`.
    pub fn logits(&self, states: &Rows<B>, arithmetic: Arithmetic) -> Rows<B> {
        Tensor::cat(self.parts.iter().map(|part| B::logits(states.clone(), part, arithmetic)).collect(), 1)
    }

    /// `backward` keeps what [`TokenLogProbs::backward`] needs, which is no logit.
    pub async fn log_probs(
        &self,
        states: &Rows<B>,
        targets: &[u32],
        backward: bool,
        arithmetic: Arithmetic,
    ) -> Result<TokenLogProbs<B>, ExecutionError> {
        let (mut columns, mut expected) = (Vec::new(), Vec::new());
        for (start, part) in (0..).step_by(self.chunk).zip(&self.parts) {
            let logits = B::logits(states.clone(), part, arithmetic);
            let last = logits.dims()[1] - 1;
            let nearest =
                targets.iter().map(|&target| (target as usize).saturating_sub(start).min(last) as i32);
            let nearest = TensorData::new(nearest.collect(), [targets.len(), 1]);
            let at_target =
                logits.clone().gather(1, Tensor::<B, 2, Int>::from_data(nearest, &states.device()));
            let [probabilities, log_sums] = B::probabilities(logits);
            columns.extend([at_target, log_sums]);
            expected.extend(backward.then(|| B::logits_backward(probabilities, part, arithmetic)));
        }
        let chunks = columns.len() / 2;
        let read: Vec<f64> = Tensor::cat(columns, 1).into_data_async().await?.iter().collect();

        let (mut values, mut shares) = (Vec::new(), vec![Vec::new(); chunks]);
        for (row, &target) in read.as_chunks::<2>().0.chunks(chunks).zip(targets) {
            let highest = row.iter().map(|[_, log_sum]| *log_sum).fold(f64::MIN, f64::max);
            let total = highest + row.iter().map(|[_, log_sum]| (log_sum - highest).exp()).sum::<f64>().ln();
            values.push(row[target as usize / self.chunk][0] - total);
            shares
                .iter_mut()
                .zip(row)
                .for_each(|(shares, [_, log_sum])| shares.push((log_sum - total).exp()));
        }
        let target_rows = backward.then(|| B::embed(&self.whole, targets));
        Ok(TokenLogProbs { values, target_rows, expected_rows: expected.into_iter().zip(shares).collect() })
    }
}

impl<B: Kernels> TokenLogProbs<B> {
    /// The gradient of the states, from that of each value.
    pub fn backward(self, grad: &[f64]) -> Rows<B> {
        let scaled = |rows: Rows<B>, factors: Vec<f32>| {
            let factors = Tensor::from_data(TensorData::new(factors, [grad.len(), 1]), &rows.device());
            rows * factors
        };
        let target_rows = self.target_rows.expect("the forward pass was told of this one");
        let start = scaled(target_rows, grad.iter().map(|&grad| grad as f32).collect());
        self.expected_rows.into_iter().fold(start, |sum, (rows, shares)| {
            sum + scaled(rows, grad.iter().zip(shares).map(|(grad, share)| (-grad * share) as f32).collect())
        })
    }
}
