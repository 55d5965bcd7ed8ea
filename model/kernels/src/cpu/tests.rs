//! Every instruction set's path: this processor's own, and the others' through their portable forms.

use std::sync::{Mutex, OnceLock};

use burn::tensor::Tensor;
use burn_flex::{Flex, FlexDevice};
use pulp::Arch;

use super::{bf16, int8, trial};
use crate::{Arithmetic, Compute, Dropout, Kernels, Linear, LoraPair, Operands, Precision, Rows, check};

#[derive(Clone, Copy)]
pub struct Processor {
    pub arch: Arch,
    pub bf16: Option<bf16::Unit>,
    pub int8: Option<int8::Unit>,
}

static PRETENDED: Mutex<Option<Processor>> = Mutex::new(None);

pub fn pretended() -> Option<Processor> {
    *PRETENDED.lock().unwrap()
}

/// Runs `test` as if on each processor in turn, and no other test meanwhile.
fn on_every_processor(test: impl Fn(Processor)) {
    static ALONE: Mutex<()> = Mutex::new(());
    let _alone = ALONE.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    let plain = Processor { arch: Arch::new(), bf16: None, int8: None };
    let mut processors = vec![plain, Processor { arch: Arch::Scalar, ..plain }];
    #[cfg(target_arch = "x86_64")]
    processors.extend(pulp::x86::V3::try_new().map(|simd| Processor { arch: Arch::V3(simd), ..plain }));
    let mut bf16 = bf16::available().into_iter().chain(bf16::portable::UNITS);
    let int8 = int8::available().into_iter().chain(int8::portable::UNITS);
    processors.extend(int8.map(|unit| Processor { int8: Some(unit), bf16: bf16.next(), ..plain }));
    for processor in processors {
        *PRETENDED.lock().unwrap() = Some(processor);
        test(processor);
    }
    *PRETENDED.lock().unwrap() = None;
}

fn paths() -> String {
    [Arithmetic::F32, Compute::Auto.for_training(false), Arithmetic::Int8]
        .map(|allowed| Flex::path(allowed, Precision::Nf4).to_string())
        .join(", ")
}

#[test]
fn every_path_matches_the_reference() {
    on_every_processor(|processor| {
        let deviations = check::against_reference::<Flex>(&FlexDevice, Compute::Auto, 24, false);
        assert_eq!(deviations.contains_key("NF4 linear in int8"), processor.int8.is_some());
        assert_eq!(deviations.contains_key("attention, backward in bf16"), processor.bf16.is_some());
        for (operation, deviation) in deviations {
            assert!(deviation.passes(), "{operation} with {}: {deviation:?}", paths());
        }
    });
}

#[test]
fn f32_means_f32_on_every_processor() {
    on_every_processor(|_| {
        for (operation, deviation) in check::against_reference::<Flex>(&FlexDevice, Compute::F32, 4, false) {
            assert!(deviation.error < 1e-5, "{operation} with {}: {deviation:?}", paths());
        }
    });
}

#[test]
fn a_tokens_result_does_not_depend_on_its_batch() {
    on_every_processor(|_| {
        for precision in [Precision::F32, Precision::BF16, Precision::Nf4] {
            let mut random = check::Random::new(1);
            let matrix = Flex::matrix(random.weights([70, 613], precision), &FlexDevice);
            let [x, a, b] = [[43, 613], [5, 613], [70, 5]]
                .map(|shape| Rows::<Flex>::from_data(random.values(shape), &FlexDevice));
            let lora = Flex::lora(LoraPair { a, b }, 2.0);
            for arithmetic in [Arithmetic::F32, Arithmetic::Int8] {
                let project = |x: Rows<Flex>| {
                    let [y] = Flex::project(
                        &x,
                        [Linear { lora: Some(&lora), ..Linear::frozen(&matrix) }],
                        arithmetic,
                    );
                    y
                };
                let together = project(x.clone());
                for (first, count) in [(9, 1), (42, 1), (20, 2), (3, 18)] {
                    let (apart, together) = (
                        project(x.clone().narrow(0, first, count)),
                        together.clone().narrow(0, first, count),
                    );
                    assert_eq!(apart.into_data(), together.into_data(), "{precision:?} with {}", paths());
                }
            }
        }
    });
}

#[test]
fn kept_weights_give_what_rounding_them_again_gives() {
    on_every_processor(|_| {
        let mut random = check::Random::new(2);
        let matrix = Flex::matrix(random.weights([70, 150], Precision::Nf4), &FlexDevice);
        let x = Rows::<Flex>::from_data(random.values([9, 150]), &FlexDevice);
        let [afresh, _, kept] = [false, true, true].map(|keep| {
            let arithmetic = Compute::Auto.for_training(keep);
            Flex::logits_backward(Flex::logits(x.clone(), &matrix, arithmetic), &matrix, arithmetic)
                .into_data()
        });
        assert_eq!(afresh, kept, "{}", paths());
    });
}

#[test]
fn a_value_that_is_not_finite_is_never_rounded_away() {
    on_every_processor(|_| {
        let matrix = Flex::matrix(check::Random::new(2).weights([3, 70], Precision::Nf4), &FlexDevice);
        for (arithmetic, value) in [Arithmetic::Int8, Compute::Auto.for_training(false)]
            .into_iter()
            .zip([f32::NAN; 2])
            .chain([(Arithmetic::Int8, f32::INFINITY)])
        {
            let x = Rows::<Flex>::ones([1, 70], &FlexDevice).slice_fill([0..1, 5..6], value);
            let logits = Flex::logits(x, &matrix, arithmetic).into_data();
            assert!(logits.iter::<f32>().all(|logit| !logit.is_finite()), "{logits} with {}", paths());
        }
    });
}

#[test]
fn a_unit_that_fails_its_trial_gives_way() {
    let chosen = |candidates| trial::first_to_pass(&OnceLock::new(), candidates, int8::Unit::passes_trial);
    let next = chosen(|| vec![int8::portable::BROKEN, int8::portable::UNITS[0]]);
    assert_eq!(next.map(|unit| unit.name), Some(int8::portable::UNITS[0].name));
    assert!(chosen(|| vec![int8::portable::BROKEN]).is_none() && !bf16::portable::BROKEN.passes_trial());
    assert!(bf16::available().iter().chain(&bf16::portable::UNITS).all(bf16::Unit::passes_trial));
    assert!(int8::available().iter().all(int8::Unit::passes_trial));
    on_every_processor(|processor| {
        let operands = Flex::path(Arithmetic::Int8, Precision::Nf4).operands;
        assert_eq!(operands, processor.int8.map_or(Operands::F32, |_| Operands::Int8));
    });
}

#[test]
fn dropout_drops_its_share_and_keeps_the_mean() {
    let keys: Vec<u32> = (0..200).collect();
    let kept =
        super::edit_rows(Tensor::ones([200, 500], &FlexDevice), Dropout { rate: 0.2, keys: &keys, salt: 0 });
    let kept: Vec<f32> = kept.into_data().into_vec().unwrap();
    let dropped = kept.iter().filter(|&&value| value == 0.0).count();
    assert!((19_500..20_500).contains(&dropped), "{dropped} of 100,000 were dropped");
    assert!(kept.iter().all(|&value| value == 0.0 || value == 1.25));
    assert_ne!(kept[..500], kept[500..1000]);
}
