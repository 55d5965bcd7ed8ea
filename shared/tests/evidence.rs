//! The evidential maths against SciPy, finite differences, and its own laws.

use proptest::{prelude::*, test_runner::RngSeed};
use shared::{
    Opinion, PerQuadrant, Quadrant,
    dempster::{self, Masses, TotalConflict},
    edl,
    objective::{HeadKind, Junk, LogProbs, Objective, Outputs, Target},
};

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not within {tolerance} of {expected}");
}

#[test]
fn the_density_and_softmax_match_scipy() {
    // scipy.stats.beta.pdf([0.1, 0.7], 9.5, 4.25)
    let opinion = Opinion::from_evidence([1.5, 2.0, 6.0, 0.25]);
    assert_near(opinion.density(Quadrant::is_gold, 0.1), 7.397097808236401e-6, 1e-15);
    assert_near(opinion.density(Quadrant::is_gold, 0.7), 3.1750503993911017, 1e-10);
    // scipy.special.softmax([1, -2, 0.5, 3])
    assert_near(shared::softmax([1.0, -2.0, 0.5, 3.0])[0], 0.11055375036173921, 1e-15);
    assert_eq!(shared::softmax([1e4, -1e4, 0.0, 0.0]), [1.0, 0.0, 0.0, 0.0]);
}

#[test]
fn the_terms_match_scipy() {
    #[derive(serde::Deserialize)]
    struct Case {
        logits: PerQuadrant,
        label: usize,
        alpha: PerQuadrant,
        fit: f64,
        kl: f64,
    }
    let cases: Vec<Case> = serde_json::from_str(include_str!("scipy.json")).unwrap();
    assert_eq!(cases.len(), 16);
    for case in cases {
        let (alpha, label) = (Opinion::from_logits(case.logits).alpha, Quadrant::ALL[case.label]);
        alpha.into_iter().zip(case.alpha).for_each(|(found, expected)| assert_near(found, expected, 1e-12));
        assert_near(edl::fit(alpha, label).value, case.fit, 1e-8);
        assert_near(edl::kl(alpha, label).value, case.kl, 1e-10);
        assert_near(edl::loss(alpha, label, 0.3).value, case.fit + 0.3 * case.kl, 1e-8);
    }
}

#[test]
fn conflict_and_combination_match_a_worked_case() {
    // S = 10 for both: rag is (0.5, 0.1, 0.4) and param is (0.2, 0.4, 0.4).
    let (rag, param) =
        (Opinion::from_evidence([2.0, 1.0, 3.0, 0.0]), Opinion::from_evidence([1.0, 1.0, 1.0, 3.0]));
    assert_near(dempster::kappa(&rag, &param), 0.5 * 0.4 + 0.1 * 0.2, 1e-12);
    assert_near(dempster::conflict_weight(&rag, &param, 2.0), 1.0 + 2.0 * 0.22 * 0.6, 1e-12);
    let combined = Masses::from(&rag).combine(&Masses::from(&param)).unwrap();
    assert_near(combined.supported, 0.38 / 0.78, 1e-12);
    assert_near(combined.unsupported, 0.24 / 0.78, 1e-12);
    assert_near(combined.either, 0.16 / 0.78, 1e-12);
}

#[test]
fn total_conflict_is_an_error() {
    let yes = Masses { supported: 1.0, unsupported: 0.0, either: 0.0 };
    assert_eq!(yes.combine(&Masses { supported: 0.0, unsupported: 1.0, either: 0.0 }), Err(TotalConflict));
}

#[test]
fn lambda_rises_to_its_cap() {
    assert_eq!([0, 500, 2000, 9000].map(|step| edl::annealed_lambda(step, 2000, 1.0)), [0.0, 0.25, 1.0, 1.0]);
    assert_eq!(edl::annealed_lambda(0, 0, 0.1), 0.1);
}

fn outputs(values: [f64; 12]) -> Outputs {
    let logits = |start: usize| std::array::from_fn(|k| values[start + k]);
    Outputs {
        policy: LogProbs { chosen: values[0], rejected: values[1] },
        rag_logits: logits(2),
        param_logits: logits(6),
        taught: values[10],
        gate: values[11],
    }
}

fn values(Outputs { policy, rag_logits, param_logits, taught, gate }: Outputs) -> Vec<f64> {
    [&[policy.chosen, policy.rejected][..], &rag_logits, &param_logits, &[taught, gate]].concat()
}

fn target(label: usize) -> Target {
    Target {
        quadrant: Quadrant::ALL[label],
        junk: None,
        reference: LogProbs { chosen: -7.0, rejected: -2.0 },
        chosen_tokens: 4,
        teacher: None,
    }
}

#[test]
fn dpo_and_sft_match_a_worked_case() {
    let mut point = [0.0; 12];
    (point[0], point[1]) = (-3.0, -8.0);
    let (terms, _) = Objective::default().evaluate(&outputs(point), &target(0), 0.0);
    // The margin is 0.1 · ((−3 + 7) − (−8 + 2)) = 1.
    assert_near(terms.dpo, (1.0 + (-1.0f64).exp()).ln(), 1e-12);
    assert_near(terms.sft, 0.75, 1e-12);
    assert_near(terms.loss, terms.w_ds * terms.dpo + 0.1 * (terms.edl_rag + terms.edl_param) + 0.75, 1e-12);
}

#[test]
fn junk_takes_the_evidence_from_each_head_that_reads_it() {
    let pushes = |junk| {
        let (_, gradient) =
            Objective::default().evaluate(&outputs([3.0; 12]), &Target { junk, ..target(0) }, 0.1);
        [gradient.rag_logits, gradient.param_logits].map(|logits| logits.iter().all(|&slope| slope > 0.0))
    };
    assert_eq!(
        [None, Some(Junk::Passages), Some(Junk::Question)].map(pushes),
        [[false; 2], [true, false], [true; 2]]
    );
    // Dir(2, 1, 1, 1) has the density 24p, so its KL from Dir(1) is ln 4 + ψ(2) − ψ(5).
    assert_near(
        edl::vacuity([2.0, 1.0, 1.0, 1.0]).value,
        4f64.ln() - (1.0 / 2.0 + 1.0 / 3.0 + 1.0 / 4.0),
        1e-12,
    );
}

/// The terms at a margin of 1 and an SFT loss of 0.75, with heads that are sure of KG and of KN.
fn variant(change: impl FnOnce(&mut Objective)) -> shared::objective::Terms {
    let (mut objective, high) = (Objective::default(), 27f64.ln());
    change(&mut objective);
    let point = [-3.0, -8.0, high, 0.0, 0.0, 0.0, 0.0, high, 0.0, 0.0, 0.0, 3f64.ln()];
    objective.evaluate(&outputs(point), &target(0), 1.0).0
}

#[test]
fn each_ablation_and_dta_match_a_worked_case() {
    let (dpo, softmax) = ((1.0 + (-1.0f64).exp()).ln(), |it: &mut Objective| it.heads = HeadKind::Softmax);
    // The heads give (27, 1, 1, 1) / 30 and (1, 27, 1, 1) / 30.
    let (kappa, losses) = ((28.0 * 28.0 + 2.0 * 2.0) / 900.0, [-0.9f64.ln(), 30f64.ln()]);
    assert_near(variant(softmax).loss, (1.0 + kappa) * dpo + 0.1 * (losses[0] + losses[1]) + 0.75, 1e-12);
    let dta = variant(|it| (it.heads, it.param_head, it.edl_weight) = (HeadKind::Softmax, false, 0.5));
    assert_near(dta.loss, dpo + 0.75 + 0.5 * losses[0], 1e-12);
    let single = variant(|it| it.param_head = false);
    assert_near(single.loss, dpo + 0.1 * variant(|_| {}).edl_rag + 0.75, 1e-12);
    assert_near(variant(|it| it.learned_weight = true).w_ds, 1.75, 1e-12);
    assert_near(variant(|it| (it.dpo_weight, it.edl_weight) = (0.0, 0.0)).loss, 0.75, 1e-12);
}

#[test]
fn a_teacher_passes_on_support_and_not_what_it_knows() {
    // Beta(3, 2) has the density 12p²(1 − p) and Beta(2, 2) has 6p(1 − p), so the KL is ln 2 + ψ(3) − ψ(5).
    assert_near(edl::distillation([1.0; 4], [3.0, 2.0]).value, 2f64.ln() - 1.0 / 3.0 - 1.0 / 4.0, 1e-12);
    let knowing = edl::reduced([9.0, 2.0, 1.0, 1.0]);
    assert_near(edl::distillation([1.0, 1.0, 9.0, 2.0], knowing).value, 0.0, 1e-12);
}

fn any_logits() -> impl Strategy<Value = PerQuadrant> {
    prop::array::uniform4(prop_oneof![4 => -30.0..30.0, 1 => Just(1e4), 1 => Just(-1e4)])
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn gradients_match_finite_differences(point in prop::array::uniform12(-8.0..8.0), label in 0..4usize, switches: [bool; 5], junk in 0..3usize) {
        let [detach, softmax, param_head, learned, taught] = switches;
        let (detach, teacher) = (detach || softmax, taught.then_some([9.0, 2.5]));
        let target = |label| Target { junk: [None, Some(Junk::Question), Some(Junk::Passages)][junk], teacher, ..target(label) };
        let mut objective = Objective::default();
        (objective.detach_weight, objective.gamma) = (detach, 1.5);
        (objective.param_head, objective.learned_weight, objective.teacher_opinion_weight) = (param_head, learned, 0.3);
        objective.heads = if softmax { HeadKind::Softmax } else { HeadKind::Evidential };
        let (here, gradient) = objective.evaluate(&outputs(point), &target(label), 0.7);
        let loss_at = |index: usize, shift: f64| {
            let mut moved = point;
            moved[index] += shift;
            let (terms, _) = objective.evaluate(&outputs(moved), &target(label), 0.7);
            if detach && !learned { terms.loss + (here.w_ds - terms.w_ds) * terms.dpo } else { terms.loss }
        };
        for (index, analytic) in values(gradient).into_iter().enumerate() {
            assert_near(analytic, (loss_at(index, 1e-5) - loss_at(index, -1e-5)) / 2e-5, 1e-7);
        }
    }

    #[test]
    fn opinions_and_their_combination_obey_the_laws(first in any_logits(), second in any_logits()) {
        let (rag, param) = (Opinion::from_logits(first), Opinion::from_logits(second));
        assert_near(rag.belief.iter().sum::<f64>() + rag.uncertainty, 1.0, 1e-12);
        prop_assert!((0.0..=1.0).contains(&dempster::kappa(&rag, &param)));
        let (rag, param) = (Masses::from(&rag), Masses::from(&param));
        let combined = rag.combine(&param).unwrap();
        prop_assert_eq!(combined, param.combine(&rag).unwrap());
        assert_near(combined.supported + combined.unsupported + combined.either, 1.0, 1e-12);
        assert_near(combined.either * (1.0 - rag.conflict(&param)), rag.either * param.either, 1e-12);
    }

    #[test]
    fn extreme_logits_stay_finite(rag_logits in any_logits(), param_logits in any_logits(), scores in any_logits(), label in 0..4usize) {
        let mut objective = Objective::default();
        objective.detach_weight = false;
        let policy = LogProbs { chosen: scores[0], rejected: scores[1] };
        let (terms, gradient) = objective.evaluate(&Outputs { policy, rag_logits, param_logits, ..Outputs::default() }, &target(label), 1.0);
        prop_assert!(terms.loss.is_finite() && values(gradient).into_iter().all(f64::is_finite));
    }
}

#[test]
fn each_measure_of_conflict_and_a_given_weight_match_a_worked_case() {
    use shared::{
        conflict::{Conflict, Sources},
        objective::Weighting,
    };

    // Their masses on KG, KN, UG, UN and Ω are (0, 0, ½, 0, ½) and (0, ¾, 0, 0, ¼).
    let [rag, param] = [[0.0, 0.0, 4.0, 0.0], [0.0, 12.0, 0.0, 0.0]].map(Opinion::from_evidence);
    let of = |measure: Conflict, answers_differ| {
        measure.between(Sources { rag: &rag, param: &param, answers_differ })
    };
    assert_near(of(Conflict::Kappa, false), 0.375, 1e-12);
    // ΔᵀDΔ = 9/16 + 4/16 + 1/16 + 2 · ¼ · (−¼ · ¼).
    assert_near(of(Conflict::Jousselme, false), (27.0f64 / 64.0).sqrt(), 1e-12);
    assert_eq!([true, false].map(|differ| of(Conflict::Contradiction, differ)), [0.375, 0.0]);
    assert_eq!(Conflict::Jousselme.between(Sources { rag: &rag, param: &rag, answers_differ: true }), 0.0);

    let mut objective = Objective::default();
    objective.conflict = Conflict::Contradiction;
    let weighted = |given, answers_differ| {
        objective.evaluate_weighted(&outputs([3.0; 12]), &target(0), 0.0, Weighting { given, answers_differ })
    };
    let ((plain, slope), (given, given_slope)) = (weighted(None, false), weighted(Some(3.0), true));
    assert_eq!([plain.w_ds, given.w_ds], [1.0, 3.0]);
    assert_near(given.loss - plain.loss, 2.0 * plain.dpo, 1e-12);
    assert_near(given_slope.policy.rejected, 3.0 * slope.policy.rejected, 1e-12);
    assert!(weighted(None, true).0.w_ds > 1.0);
}
