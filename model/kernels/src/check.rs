//! Each operation of a backend against its plain-tensor reference on the CPU, on random shapes.

use std::{array, collections::BTreeMap, ops::Range};

use burn::tensor::{IndexingUpdateOp, Int, Tensor, TensorData, activation::log_softmax, backend::Backend};
use burn_flex::{Flex, FlexDevice};

use crate::{
    Arithmetic, Compute, Dropout, Heads, Kernels, Linear, LoraPair, Mask, Operands, Precision, Qkv, Rotation,
    Rows, Vocabulary, Weights, mix, reference,
};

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

/// An error as a share of the largest value that the operation should give, and how much it may be.
#[derive(Clone, Copy, Debug)]
pub struct Deviation {
    pub error: f32,
    pub tolerance: f32,
}

impl Deviation {
    /// `floor` is the least that the largest value is taken to be.
    pub fn between(found: &[f32], expected: &[f32], floor: f32, tolerance: f32) -> Self {
        let largest = expected.iter().fold(floor, |largest, value| largest.max(value.abs()));
        let gaps = found.iter().zip(expected).map(|(found, expected)| ((found - expected) / largest).abs());
        let misshapen = (found.len() != expected.len()).then_some(f32::INFINITY);
        // In this order a NaN is the worst of all.
        Self { error: gaps.chain(misshapen).max_by(f32::total_cmp).unwrap_or(0.0), tolerance }
    }

    pub fn passes(self) -> bool {
        self.error <= self.tolerance
    }
}

/// Each operation's worst deviation in `cases` tries, apart for each kind of operand that it multiplies.
/// `large` adds a layer of the size that CUDA tunes.
pub fn against_reference<B: Kernels>(
    device: &B::Device,
    compute: Compute,
    cases: u32,
    large: bool,
) -> BTreeMap<String, Deviation> {
    let mut check = Check::<B> { device, random: Random::new(0), deviations: BTreeMap::new() };
    let (inference, training) = (compute.for_inference(), compute.for_training(true));
    if large {
        check.linears::<1>("large NF4 linear", Precision::Nf4, crate::LARGE_PRODUCT, training);
    }
    for _ in 0..cases {
        let dense = [Precision::BF16, Precision::F32, Precision::F16][check.random.within(0..3)];
        for (name, precision) in [("NF4 linear", Precision::Nf4), ("dense linear", dense)] {
            let [shape, other_shape] = [(); 2].map(|()| [(); 3].map(|()| check.random.size()));
            check.linears::<3>(name, precision, shape, training);
            check.linears::<2>(name, precision, other_shape, inference);
        }
        check.products_of_views();
        check.row_operations();
        check.highest();
        check.attention(training);
        check.log_probs(training);
    }
    check.deviations
}

struct Check<'a, B: Kernels> {
    device: &'a B::Device,
    random: Random,
    deviations: BTreeMap<String, Deviation>,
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

    fn input(&self, rows: &Rows<Flex>) -> B::Activations {
        B::activations(self.up(rows))
    }

    fn note(&mut self, operation: &str, operands: Operands, found: &[f32], expected: &[f32]) {
        let deviation = Deviation::between(found, expected, 1.0, operands.tolerance());
        let name =
            if operands == Operands::F32 { operation.into() } else { format!("{operation} in {operands}") };
        let worst = self.deviations.entry(name).or_insert(deviation);
        worst.error = std::cmp::max_by(worst.error, deviation.error, f32::total_cmp);
    }

    fn compare_product(&mut self, operation: &str, operands: Operands, found: Rows<B>, expected: Rows<Flex>) {
        self.note(operation, operands, &values(found), &values(expected));
    }

    /// An operation that multiplies no matrices, and so rounds nothing on any path.
    fn compare(&mut self, operation: &str, found: B::Activations, expected: Rows<Flex>) {
        self.compare_product(operation, Operands::F32, B::rows(found), expected);
    }

    /// `N` layers on one input: the first with LoRA and dropout, the second with LoRA, and the third bare.
    fn linears<const N: usize>(
        &mut self,
        name: &str,
        precision: Precision,
        [tokens, outputs, inputs]: [usize; 3],
        arithmetic: Arithmetic,
    ) {
        let (x, keys) = (self.rows(tokens, inputs), (0..tokens as u32).collect::<Vec<_>>());
        let layers: [_; N] = array::from_fn(|at| {
            let (outputs, rank) = (outputs.div_ceil(at + 1), self.random.within(1..12));
            let weights = self.random.weights([outputs, inputs], precision);
            let pair = LoraPair { a: self.rows(rank, inputs), b: self.rows(outputs, rank) };
            let plain = reference::Linear {
                matrix: reference::matrix::<Flex>(&weights, &FlexDevice),
                lora: (at < 2).then_some((pair, 0.75)),
                dropout: (at == 0).then_some(Dropout { rate: 0.3, keys: &keys, salt: 7 }),
            };
            let lora = (plain.lora.as_ref())
                .map(|(pair, scale)| B::lora(LoraPair { a: self.up(&pair.a), b: self.up(&pair.b) }, *scale));
            (plain, B::matrix(weights, self.device), lora, self.rows(tokens, outputs))
        });
        let linears = || {
            layers.each_ref().map(|(plain, matrix, lora, _)| Linear {
                matrix,
                lora: lora.as_ref(),
                dropout: plain.dropout,
            })
        };
        let (operands, ids) = (B::path(arithmetic, precision).operands, [outputs as u32 - 1, 0]);
        let embedded = B::activations(B::embed(&layers[0].1, &ids));
        self.compare("embedding", embedded, reference::embed(&layers[0].0.matrix, &ids));
        for (found, (plain, ..)) in
            B::project(&self.input(&x), linears(), arithmetic).into_iter().zip(&layers)
        {
            self.compare_product(name, operands, B::rows(found), plain.forward(x.clone()));
        }
        if arithmetic == Arithmetic::Int8 {
            return;
        }

        let grads = layers.each_ref().map(|(.., grad)| self.input(grad));
        let ((found, pairs), mut sum) =
            (B::project_backward(grads, &self.input(&x), linears(), arithmetic), x.zeros_like());
        for (found, (plain, .., grad)) in pairs.into_iter().zip(&layers) {
            let (share, expected) = plain.backward(grad.clone(), x.clone());
            sum = sum + share;
            let found: Vec<f32> =
                found.into_iter().flat_map(|pair| [pair.a, pair.b]).flat_map(values).collect();
            let expected: Vec<f32> =
                expected.into_iter().flat_map(|pair| [pair.a, pair.b]).flat_map(values).collect();
            self.note("LoRA's gradients", Self::of_trainable(), &found, &expected);
        }
        self.compare_product(&format!("{name}, backward"), operands, B::rows(found), sum);
    }

    /// The trainable weights are rounded only by a backend that has no other product.
    fn of_trainable() -> Operands {
        B::path(Arithmetic::F32, Precision::F32).operands
    }

    fn products_of_views(&mut self) {
        let [rows, depth, width] = [(); 3].map(|()| self.random.size());
        let [left, right] = [[rows, depth], [depth, width]].map(|[rows, width]| {
            let flipped = self.random.within(0..2) == 1;
            let stored = if flipped { self.rows(width, rows) } else { self.rows(rows, width) };
            if flipped {
                (self.up(&stored).transpose(), stored.transpose())
            } else {
                (self.up(&stored), stored)
            }
        });
        self.compare_product(
            "a head's product",
            Self::of_trainable(),
            B::product(left.0, right.0),
            left.1.matmul(right.1),
        );
    }

    fn row_operations(&mut self) {
        let (tokens, heads, half) = (self.random.size(), self.random.within(1..5), self.random.within(1..70));
        let [x, up, grad] = [(); 3].map(|()| self.rows(tokens, heads * 2 * half));
        self.compare("residual", B::add(self.input(&x), &self.input(&up)), x.clone() + up.clone());

        let norm_weight: Tensor<Flex, 1> = self.rows(1, 2 * half).flatten(0, 1);
        let found = B::rms_norm(self.input(&x), self.up(&norm_weight), 1e-2);
        self.compare("RMS norm", found, reference::rms_norm(x.clone(), norm_weight.clone(), 1e-2));
        let found = B::rms_norm_backward(self.input(&grad), self.input(&x), self.up(&norm_weight), 1e-2);
        self.compare(
            "RMS norm, backward",
            found,
            reference::rms_norm_backward(grad.clone(), x.clone(), norm_weight, 1e-2),
        );

        let rotation = Rotation { cos: self.rows(tokens, half), sin: self.rows(tokens, half) };
        let found =
            B::rope(self.input(&x), &Rotation { cos: self.up(&rotation.cos), sin: self.up(&rotation.sin) });
        self.compare("RoPE", found, reference::rope(x.clone(), &rotation));

        let squares = values(B::sums_of_squares(self.up(&x).flatten(0, 1))).into_iter().sum();
        let expected = values(x.clone()).iter().map(|&x| f64::from(x * x)).sum::<f64>() as f32;
        self.note("gradient norm", Operands::F32, &[squares], &[expected]);

        // Only near 0 is SiLU unlike ReLU, and only far from it can eˣ overflow.
        for gate in [x.clone() * 3.0, x.powi_scalar(5) * 120.0] {
            let found = B::swiglu(self.input(&gate), self.input(&up));
            self.compare("SwiGLU", found, reference::swiglu(gate.clone(), up.clone()));
            let found = B::swiglu_backward(self.input(&grad), self.input(&gate), self.input(&up));
            for (found, expected) in
                found.into_iter().zip(reference::swiglu_backward(grad.clone(), gate, up.clone()))
            {
                self.compare("SwiGLU, backward", found, expected);
            }
        }
    }

    fn highest(&mut self) {
        let (rows, width) = (self.random.within(1..5), self.random.size());
        // Rounding makes ties.
        let (x, count) = ((self.rows(rows, width) * 20.0).round(), width.min(self.random.within(1..40)));
        let Some(found) = B::highest(&self.up(&x), count) else { return };
        let expected = |row: &[f32]| {
            let mut order: Vec<usize> = (0..width).collect();
            order.sort_by(|&a, &b| row[b].partial_cmp(&row[a]).expect("they are finite"));
            order[..count]
                .iter()
                .map(|&at| row[at])
                .chain(order[..count].iter().map(|&at| at as f32))
                .collect::<Vec<_>>()
        };
        let expected: Vec<f32> = values(x).chunks(width).flat_map(expected).collect();
        self.note("likeliest tokens", Operands::F32, &values(found), &expected);
    }

    fn attention(&mut self, arithmetic: Arithmetic) {
        // Sometimes more than a GPU's tile.
        let most = [90, 90, 90, 300][self.random.within(0..4)];
        let (tokens, keys, group) =
            (self.random.within(1..most), self.random.within(1..4), self.random.within(1..4));
        let size = [self.random.within(2..20), 64, 72, 128][self.random.within(0..4)];
        let runs = |token: usize| {
            let cut = self.random.within(0..token + 1);
            vec![0..cut / 2, cut..token + 1]
        };
        let (mask, heads) =
            (Mask((0..tokens).map(runs).collect()), Heads { queries: keys * group, keys, size });
        let [queries, grad] = [(); 2].map(|()| self.rows(tokens, heads.queries * size) * 3.0);
        let [keys, values] = [(); 2].map(|()| self.rows(tokens, heads.keys * size));
        let inputs =
            Qkv { queries: self.input(&queries), keys: self.input(&keys), values: self.input(&values) };
        let plain = reference::Attention::new(Qkv { queries, keys, values }, &mask, heads);
        let (plan, operands) =
            (B::attention_plan(&mask, heads, self.device), B::path(arithmetic, Precision::F32).operands);

        let found = B::attend(inputs.clone(), &plan, arithmetic);
        self.compare_product("attention", operands, B::rows(found), plain.forward());
        let (found, expected) =
            (B::attend_backward(self.input(&grad), inputs, &plan, arithmetic), plain.backward(grad));
        for (found, expected) in
            [(found.queries, expected.queries), (found.keys, expected.keys), (found.values, expected.values)]
        {
            self.compare_product("attention, backward", operands, B::rows(found), expected);
        }
    }

    fn log_probs(&mut self, arithmetic: Arithmetic) {
        let (tokens, size, hidden) =
            (self.random.within(1..20), self.random.within(1..300), self.random.within(1..90));
        let weights = self.random.weights([size, hidden], Precision::Nf4);
        let (plain, operands) =
            (reference::matrix::<Flex>(&weights, &FlexDevice), B::path(arithmetic, Precision::Nf4).operands);
        let vocabulary = Vocabulary::<B>::new(B::matrix(weights, self.device), size, 96);
        let (states, grad) = (self.rows(tokens, hidden), self.rows(tokens, 1));
        let targets: Vec<u32> = (0..tokens).map(|_| self.random.within(0..size) as u32).collect();

        let logits = states.clone().matmul(plain.clone().transpose());
        let found = vocabulary.logits(&self.up(&states), arithmetic);
        self.compare_product("logits in chunks", operands, found, logits.clone());
        let (expected, at) = (log_softmax(logits, 1), TensorData::new(targets.clone(), [tokens, 1]));
        let at = Tensor::<Flex, 2, Int>::from_data(at, &FlexDevice);
        let found = pollster::block_on(vocabulary.log_probs(&self.up(&states), &targets, true, arithmetic));
        let Ok(found) = found else { return self.note("log-probabilities", operands, &[], &[0.0]) };
        let in_f32: Vec<f32> = found.values.iter().map(|&value| value as f32).collect();
        self.note("log-probabilities", operands, &in_f32, &values(expected.clone().gather(1, at.clone())));

        let found = found.backward(&values(grad.clone()).into_iter().map(f64::from).collect::<Vec<_>>());
        let logit_grads = (expected.exp() * grad.clone().neg()).scatter(1, at, grad, IndexingUpdateOp::Add);
        self.compare_product("log-probabilities, backward", operands, found, logit_grads.matmul(plain));
    }
}
