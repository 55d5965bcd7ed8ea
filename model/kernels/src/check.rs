//! Each operation of a backend against its plain-tensor reference on the CPU, on random shapes.

use std::{collections::BTreeMap, ops::Range};

use burn::tensor::{IndexingUpdateOp, Int, Tensor, TensorData, activation::log_softmax, backend::Backend};
use burn_flex::{Flex, FlexDevice};

use crate::{Dropout, Kernels, Mask, Precision, Qkv, Rotation, Rows, Vocabulary, Weights, mix, reference};

/// Seeded numbers for checks and benchmarks.
pub struct Random(u32);

impl Random {
    pub fn new(seed: u32) -> Self {
        Self(seed)
    }

    fn next(&mut self) -> u32 {
        self.0 = mix(self.0, 0);
        self.0
    }

    pub fn within(&mut self, range: Range<usize>) -> usize {
        range.start + self.next() as usize % range.len()
    }

    /// Mostly small, sometimes 1, and sometimes past the edge of a block.
    fn size(&mut self) -> usize {
        match self.within(0..8) {
            0 => 1,
            1 => self.within(470..620),
            _ => self.within(2..70),
        }
    }

    /// Uniform in ±`bound`.
    pub fn spread(&mut self, shape: [usize; 2], bound: f32, precision: Precision) -> Weights {
        let seed = self.next();
        Weights::from_rows(shape, precision, |row| {
            let key = mix(seed, row as u32);
            (0..shape[1] as u32).map(|at| mix(key, at) as i32 as f32 * (bound / i32::MAX as f32)).collect()
        })
    }

    pub(crate) fn weights(&mut self, shape: [usize; 2], precision: Precision) -> Weights {
        self.spread(shape, 1.0, precision)
    }

    pub(crate) fn values(&mut self, shape: [usize; 2]) -> TensorData {
        TensorData::new(Precision::F32.decode(&self.weights(shape, Precision::F32).bytes), shape)
    }
}

/// Each operation's worst error in `cases` tries, as a share of the largest value that it should give.
/// `large` adds a layer of the size that CUDA tunes.
pub fn against_reference<B: Kernels>(
    device: &B::Device,
    cases: u32,
    large: bool,
) -> BTreeMap<&'static str, f32> {
    let mut check = Check::<B> { device, random: Random::new(0), errors: BTreeMap::new() };
    if large {
        check.linear(
            Precision::Nf4,
            crate::LARGE_PRODUCT,
            ["large NF4 linear", "large NF4 linear, backward"],
        );
    }
    for _ in 0..cases {
        let [shape, other_shape] = [(); 2].map(|()| [(); 3].map(|()| check.random.size()));
        check.linear(Precision::Nf4, shape, ["NF4 linear", "NF4 linear, backward"]);
        let dense = [Precision::BF16, Precision::F32, Precision::F16][check.random.within(0..3)];
        check.linear(dense, other_shape, ["dense linear", "dense linear, backward"]);
        check.products_of_views();
        check.row_operations();
        check.attention();
        check.log_probs();
    }
    check.errors
}

struct Check<'a, B: Kernels> {
    device: &'a B::Device,
    random: Random,
    errors: BTreeMap<&'static str, f32>,
}

fn values<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Vec<f32> {
    tensor.into_data().iter().collect()
}

impl<B: Kernels> Check<'_, B> {
    fn rows(&mut self, rows: usize, width: usize) -> Rows<Flex> {
        Tensor::from_data(self.random.values([rows, width]), &FlexDevice)
    }

    /// A copy on the device.
    fn up<const D: usize>(&self, tensor: &Tensor<Flex, D>) -> Tensor<B, D> {
        Tensor::from_data(tensor.to_data(), self.device)
    }

    fn note(&mut self, operation: &'static str, found: &[f32], expected: &[f32]) {
        let largest = expected.iter().fold(1.0f32, |largest, value| largest.max(value.abs()));
        let gaps = found.iter().zip(expected).map(|(found, expected)| (found - expected).abs() / largest);
        let misshapen = (found.len() != expected.len()).then_some(f32::INFINITY);
        let worst = self.errors.entry(operation).or_default();
        // In this order a NaN is the worst of all.
        *worst =
            gaps.chain(misshapen).map(f32::abs).fold(*worst, |a, b| std::cmp::max_by(a, b, f32::total_cmp));
    }

    fn compare(&mut self, operation: &'static str, found: Rows<B>, expected: Rows<Flex>) {
        self.note(operation, &values(found), &values(expected));
    }

    fn linear(
        &mut self,
        precision: Precision,
        [tokens, outputs, inputs]: [usize; 3],
        [forward, backward]: [&'static str; 2],
    ) {
        let weights = self.random.weights([outputs, inputs], precision);
        let (plain, matrix) =
            (reference::matrix::<Flex>(&weights, &FlexDevice), B::matrix(weights, self.device));
        let (x, grad, ids) = (self.rows(tokens, inputs), self.rows(tokens, outputs), [outputs as u32 - 1, 0]);
        self.compare("embedding", B::embed(&matrix, &ids), reference::embed(&plain, &ids));
        self.compare(forward, B::project(self.up(&x), &matrix), x.clone().matmul(plain.clone().transpose()));
        self.compare(
            backward,
            B::project_backward(Some(self.up(&x)), self.up(&grad), &matrix),
            x + grad.matmul(plain),
        );
    }

    fn products_of_views(&mut self) {
        let [rows, depth, width] = [(); 3].map(|()| self.random.size());
        let [left, right, sum] = [[rows, depth], [depth, width], [rows, width]].map(|[rows, width]| {
            let flipped = self.random.within(0..2) == 1;
            let stored = if flipped { self.rows(width, rows) } else { self.rows(rows, width) };
            if flipped {
                (self.up(&stored).transpose(), stored.transpose())
            } else {
                (self.up(&stored), stored)
            }
        });
        self.compare(
            "LoRA product",
            B::product(Some(sum.0), left.0, right.0),
            reference::product(Some(sum.1), left.1, right.1),
        );
    }

    fn row_operations(&mut self) {
        let (tokens, heads, half) = (self.random.size(), self.random.within(1..5), self.random.within(1..70));
        let [x, up, grad] = [(); 3].map(|()| self.rows(tokens, heads * 2 * half));
        let gain: Tensor<Flex, 1> = self.rows(1, 2 * half).flatten(0, 1);
        let found = B::rms_norm(self.up(&x), self.up(&gain), 1e-2);
        self.compare("RMS norm", found, reference::rms_norm(x.clone(), gain.clone(), 1e-2));
        let found = B::rms_norm_backward(self.up(&grad), self.up(&x), self.up(&gain), 1e-2);
        self.compare(
            "RMS norm, backward",
            found,
            reference::rms_norm_backward(grad.clone(), x.clone(), gain, 1e-2),
        );

        let rotation = Rotation { cos: self.rows(tokens, half), sin: self.rows(tokens, half) };
        let found =
            B::rope(self.up(&x), &Rotation { cos: self.up(&rotation.cos), sin: self.up(&rotation.sin) });
        self.compare("RoPE", found, reference::rope(x.clone(), &rotation));

        let keys: Vec<u32> = (0..tokens as u32).collect();
        let dropout = Dropout { rate: 0.3, keys: &keys, salt: 7 };
        self.compare("dropout", B::dropout(self.up(&x), dropout), reference::dropout(x.clone(), dropout));

        let squares = values(B::sums_of_squares(self.up(&x).flatten(0, 1))).into_iter().sum();
        self.note(
            "gradient norm",
            &[squares],
            &[values(x.clone()).iter().map(|&x| f64::from(x * x)).sum::<f64>() as f32],
        );

        let gate = x.powi_scalar(5) * 120.0;
        self.compare(
            "SwiGLU",
            B::swiglu(self.up(&gate), self.up(&up)),
            reference::swiglu(gate.clone(), up.clone()),
        );
        let found = B::swiglu_backward(self.up(&grad), self.up(&gate), self.up(&up));
        for (found, expected) in found.into_iter().zip(reference::swiglu_backward(grad, gate, up)) {
            self.compare("SwiGLU, backward", found, expected);
        }
    }

    fn attention(&mut self) {
        let (tokens, kv_heads, group) =
            (self.random.within(1..90), self.random.within(1..4), self.random.within(1..4));
        let head_dim = [self.random.within(2..20), 64, 72, 128][self.random.within(0..4)];
        let runs = |token: usize| {
            let cut = self.random.within(0..token + 1);
            vec![0..cut / 2, cut..token + 1]
        };
        let visible: Vec<_> = (0..tokens).map(runs).collect();
        let (mask, plain_mask) = (Mask::new(visible.clone()), Mask::new(visible));
        let [queries, grad] = [(); 2].map(|()| self.rows(tokens, kv_heads * group * head_dim) * 3.0);
        let [keys, values] = [(); 2].map(|()| self.rows(tokens, kv_heads * head_dim));
        let inputs = Qkv { queries: self.up(&queries), keys: self.up(&keys), values: self.up(&values) };
        let plain = Qkv { queries, keys, values };

        let found = B::attend(inputs.clone(), &mask, head_dim);
        self.compare("attention", found, reference::attend(plain.clone(), &plain_mask, head_dim));
        let found = B::attend_backward(self.up(&grad), inputs, &mask, head_dim);
        let expected = reference::attend_backward(grad, plain, &plain_mask, head_dim);
        self.compare("attention, backward", found.queries, expected.queries);
        self.compare("attention, backward", found.keys, expected.keys);
        self.compare("attention, backward", found.values, expected.values);
    }

    fn log_probs(&mut self) {
        let (tokens, size, hidden) =
            (self.random.within(1..20), self.random.within(1..300), self.random.within(1..90));
        let weights = self.random.weights([size, hidden], Precision::Nf4);
        let plain = reference::matrix::<Flex>(&weights, &FlexDevice);
        let vocabulary = Vocabulary::<B>::new(B::matrix(weights, self.device), size, 96);
        let (states, grad) = (self.rows(tokens, hidden), self.rows(tokens, 1));
        let targets: Vec<u32> = (0..tokens).map(|_| self.random.within(0..size) as u32).collect();

        let logits = states.clone().matmul(plain.clone().transpose());
        self.compare("logits in chunks", vocabulary.logits(&self.up(&states)), logits.clone());
        let (expected, at) = (log_softmax(logits, 1), TensorData::new(targets.clone(), [tokens, 1]));
        let at = Tensor::<Flex, 2, Int>::from_data(at, &FlexDevice);
        let found = pollster::block_on(vocabulary.log_probs(&self.up(&states), &targets, true));
        let Ok(found) = found else { return self.note("log-probabilities", &[], &[0.0]) };
        let narrowed: Vec<f32> = found.values.iter().map(|&value| value as f32).collect();
        self.note("log-probabilities", &narrowed, &values(expected.clone().gather(1, at.clone())));

        let found = found.backward(&values(grad.clone()).into_iter().map(f64::from).collect::<Vec<_>>());
        let logit_grads = (expected.exp() * grad.clone().neg()).scatter(1, at, grad, IndexingUpdateOp::Add);
        self.compare("log-probabilities, backward", found, logit_grads.matmul(plain));
    }
}
