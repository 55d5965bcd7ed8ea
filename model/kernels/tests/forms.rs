//! Each SIMD form against its plain-tensor reference, on random shapes.

use burn::tensor::{Tensor, TensorData};
use burn_flex::{Flex, FlexDevice};
use half::bf16;
use kernels::{Dropout, Kernels, Mask, Precision, Qkv, Rotation, Rows, Weights, reference};
use proptest::{prelude::*, test_runner::RngSeed};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

struct Random(ChaCha8Rng);

impl Random {
    fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    fn values(&mut self, count: usize) -> Vec<f32> {
        (0..count).map(|_| self.0.random_range(-1.0..1.0)).collect()
    }

    fn rows(&mut self, rows: usize, width: usize) -> Rows<Flex> {
        Tensor::from_data(TensorData::new(self.values(rows * width), [rows, width]), &FlexDevice)
    }
}

fn values(tensor: Rows<Flex>) -> Vec<f32> {
    tensor.into_data().into_vec().unwrap()
}

#[track_caller]
fn assert_same(found: Rows<Flex>, expected: Rows<Flex>) {
    assert_eq!(found.dims(), expected.dims());
    for (found, expected) in values(found).into_iter().zip(values(expected)) {
        assert!((found - expected).abs() <= 1e-4 * expected.abs().max(1.0), "{found} ≠ {expected}");
    }
}

/// Mostly small, and sometimes past the edge of a block.
fn size() -> impl Strategy<Value = usize> {
    prop_oneof![5 => 1..50usize, 1 => 470..620usize]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn frozen_matrices(seed: u64, tokens in size(), outputs in size(), inputs in size(), narrow: bool) {
        let mut random = Random::new(seed);
        let stored = random.values(outputs * inputs).into_iter();
        let (precision, bytes): (_, Vec<u8>) = match narrow {
            true => (Precision::BF16, stored.flat_map(|value| bf16::from_f32(value).to_le_bytes()).collect()),
            false => (Precision::F32, stored.flat_map(f32::to_le_bytes).collect()),
        };
        let weights = Weights { shape: [outputs, inputs], precision, bytes: &bytes };
        let (packed, plain) = (Flex::matrix(weights, &FlexDevice), reference::matrix::<Flex>(weights, &FlexDevice));
        let (x, grad) = (random.rows(tokens, inputs), random.rows(tokens, outputs));

        let projected = Flex::project(x.clone(), &packed);
        assert_same(projected.clone(), x.clone().matmul(plain.clone().transpose()));
        // To the bit, a row does not depend on its batch.
        let alone = Flex::project(x.clone().narrow(0, tokens - 1, 1), &packed);
        prop_assert_eq!(values(alone), values(projected.narrow(0, tokens - 1, 1)));
        let ids = [outputs as u32 - 1, 0];
        assert_same(Flex::embed(&packed, &ids), reference::embed(&plain, &ids));
        assert_same(Flex::project_backward(Some(x.clone()), grad.clone(), &packed), x + grad.matmul(plain));
    }

    #[test]
    fn products_of_views(seed: u64, rows in size(), depth in size(), width in size(), flips: [bool; 2]) {
        let mut random = Random::new(seed);
        let mut operand = |flip, rows, width| if flip { random.rows(width, rows).transpose() } else { random.rows(rows, width) };
        let (left, right, sum) = (operand(flips[0], rows, depth), operand(flips[1], depth, width), operand(flips[0], rows, width));
        assert_same(Flex::product(Some(sum.clone()), left.clone(), right.clone()), reference::product(Some(sum), left, right));
    }

    #[test]
    fn row_operations(seed: u64, tokens in size(), heads in 1..5usize, half in 1..40usize) {
        let mut random = Random::new(seed);
        let [x, up, grad] = [(); 3].map(|()| random.rows(tokens, heads * 2 * half));
        let gain: Tensor<Flex, 1> = random.rows(1, 2 * half).flatten(0, 1);
        assert_same(Flex::rms_norm(x.clone(), gain.clone(), 1e-2), reference::rms_norm(x.clone(), gain.clone(), 1e-2));
        assert_same(
            Flex::rms_norm_backward(grad.clone(), x.clone(), gain.clone(), 1e-2),
            reference::rms_norm_backward(grad.clone(), x.clone(), gain, 1e-2),
        );
        let rotation = Rotation { cos: random.rows(tokens, half), sin: random.rows(tokens, half) };
        assert_same(Flex::rope(x.clone(), &rotation), reference::rope(x.clone(), &rotation));
        let keys: Vec<u32> = (0..tokens as u32).collect();
        let dropout = Dropout { rate: 0.3, keys: &keys, salt: 7 };
        assert_same(Flex::dropout(x.clone(), dropout), reference::dropout(x.clone(), dropout));

        let gate = x.powi_scalar(5) * 120.0;
        assert_same(Flex::swiglu(gate.clone(), up.clone()), reference::swiglu(gate.clone(), up.clone()));
        let expected = reference::swiglu_backward(grad.clone(), gate.clone(), up.clone());
        Flex::swiglu_backward(grad, gate, up).into_iter().zip(expected).for_each(|(a, b)| assert_same(a, b));
    }

    #[test]
    fn attention(seed: u64, tokens in 1..30usize, kv_heads in 1..4usize, group in 1..4usize, head_dim in prop_oneof![2..20usize, Just(64), Just(72)]) {
        let mut random = Random::new(seed);
        let runs = |token: usize| {
            let cut = random.0.random_range(0..=token);
            vec![0..cut / 2, cut..token + 1]
        };
        let mask = Mask::new((0..tokens).map(runs).collect());
        let [queries, grad] = [(); 2].map(|()| random.rows(tokens, kv_heads * group * head_dim) * 3.0);
        let [keys, values] = [(); 2].map(|()| random.rows(tokens, kv_heads * head_dim));
        let inputs = Qkv { queries, keys, values };
        assert_same(Flex::attend(inputs.clone(), &mask, head_dim), reference::attend(inputs.clone(), &mask, head_dim));
        let found = Flex::attend_backward(grad.clone(), inputs.clone(), &mask, head_dim);
        let expected = reference::attend_backward(grad, inputs, &mask, head_dim);
        assert_same(found.queries, expected.queries);
        assert_same(found.keys, expected.keys);
        assert_same(found.values, expected.values);
    }
}

#[test]
fn dropout_drops_its_share_and_keeps_the_mean() {
    let keys: Vec<u32> = (0..200).collect();
    let kept = values(Flex::dropout(
        Tensor::ones([200, 500], &FlexDevice),
        Dropout { rate: 0.2, keys: &keys, salt: 0 },
    ));
    let dropped = kept.iter().filter(|&&value| value == 0.0).count();
    assert!((19_500..20_500).contains(&dropped), "{dropped} of 100,000 were dropped");
    assert!(kept.iter().all(|&value| value == 0.0 || value == 1.25));
    assert_ne!(kept[..500], kept[500..1000]);
}
