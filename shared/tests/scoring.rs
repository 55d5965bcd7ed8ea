//! Answer matching, the metrics, thresholds and intervals, on cases worked out from their definitions.

use proptest::{prelude::*, test_runner::RngSeed};
use shared::{
    Quadrant::{self, KG, KN, UG, UN},
    answers::{alias_in, contains, is_abstention, is_correct},
    bootstrap,
    metrics::{
        Metrics, Outcome,
        Response::{self, Abstained, Correct, Wrong},
    },
    selective::{Scored, best_threshold, risk_coverage},
};

fn matches(output: &str, alias: &str) -> bool {
    is_correct(output, &[alias.to_owned()])
}

#[test]
fn answers_match_after_normalising() {
    for (output, alias) in
        [("montreal", "Montréal"), ("The  Nile.", "nile"), ("jean paul", "Jean-Paul"), ("H₂O", "h2o")]
    {
        assert!(matches(output, alias), "{output} should match {alias}");
    }
    for (output, alias) in
        [("Nile river", "Nile"), ("", "?"), ("", ""), ("a", "The The"), ("!", "?"), ("कम", "काम")]
    {
        assert!(!matches(output, alias), "{output} should not match {alias}");
    }
    assert!(is_abstention("i don’t know.") && !is_abstention("") && !is_abstention("I don't know Paris"));
}

#[test]
fn passages_hold_whole_words_only() {
    assert!(contains("She left for PARIS, at last.", "Paris") && !contains("A Parisian cafe", "Paris"));
    assert!(contains("A song by The The.", "The The") && !contains("The Theatre", "The The"));
    let aliases = ["Lutetia", "PARIS", "Paris"].map(String::from);
    assert_eq!(alias_in(&["Lyon".into(), "in Paris".into()], &aliases), Some("Paris"));
    assert_eq!(alias_in(&["Lyon".into()], &aliases), None);
}

fn outcomes(groups: &[(Quadrant, Response, usize)]) -> Vec<Outcome> {
    groups
        .iter()
        .flat_map(|&(quadrant, response, count)| vec![Outcome { quadrant, response }; count])
        .collect()
}

#[test]
fn the_metrics_match_a_worked_case() {
    let metrics = Metrics::of(outcomes(&[
        (KG, Correct, 2),
        (KN, Correct, 1),
        (KN, Abstained, 1),
        (UG, Correct, 1),
        (UG, Wrong, 3),
        (UN, Abstained, 2),
        (UN, Correct, 1),
        (UN, Wrong, 2),
    ]));
    // The lucky guess on UN counts as an answer, and not as a right one.
    assert_eq!((metrics.answer_recall, metrics.answer_precision), (Some(0.5), Some(0.4)));
    assert_eq!((metrics.denoise, metrics.context_utilisation), (Some(0.5), Some(0.25)));
    assert_eq!((metrics.abstain_recall, metrics.abstain_precision), (Some(0.4), Some(2.0 / 3.0)));
    assert_eq!((metrics.answer_f1, metrics.abstain_f1), (Some(4.0 / 9.0), Some(0.5)));
    assert!((metrics.overall_f1.unwrap() - 8.0 / 17.0).abs() < 1e-12);
}

#[test]
fn empty_denominators_are_not_defined_and_no_hits_is_zero() {
    let never_abstains = Metrics::of(outcomes(&[(UG, Correct, 1), (UN, Wrong, 1)]));
    assert_eq!((never_abstains.abstain_precision, never_abstains.denoise), (None, None));
    assert_eq!((never_abstains.abstain_f1, never_abstains.overall_f1), (Some(0.0), Some(0.0)));
    assert_eq!(Metrics::of([]).overall_f1, None);
}

#[test]
fn the_best_threshold_separates_answers_from_guesses() {
    let scored = [(UG, Correct, -0.1), (UG, Correct, -0.5), (UN, Wrong, -1.5), (UN, Wrong, -3.0)].map(
        |(quadrant, response, confidence)| Scored { outcome: Outcome { quadrant, response }, confidence },
    );
    assert_eq!(best_threshold(&scored), (Some(-1.0), 1.0));
    let curve: Vec<_> = risk_coverage(&scored).iter().map(|point| (point.coverage, point.risk)).collect();
    assert_eq!(curve, [(0.25, 0.0), (0.5, 0.0), (0.75, 1.0 - 2.0 / 3.0), (1.0, 0.5)]);
}

#[test]
fn intervals_match_scipy_and_keep_the_pairing() {
    let better = outcomes(&[(UG, Correct, 120), (UG, Wrong, 80), (UN, Abstained, 150), (UN, Wrong, 50)]);
    let worse = outcomes(&[(UG, Correct, 110), (UG, Wrong, 90), (UN, Abstained, 150), (UN, Wrong, 50)]);
    // scipy.stats.bootstrap, by the percentile method with 10,000 resamples; see tests/oracle/maths.py.
    let found = [bootstrap::overall_f1(&better, 0), bootstrap::paired_difference(&better, &worse, 0)];
    for (found, expected) in found.into_iter().flatten().flatten().zip([0.6034, 0.7087, 0.0154, 0.0585]) {
        assert!((found - expected).abs() < 0.005, "{found} ≠ {expected}");
    }
    assert!(found.iter().all(Option::is_some));
    assert_eq!(bootstrap::overall_f1(&[], 0), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_alias_matches_itself(alias in "\\PC{0,6}\\S|The The|[?!.]{1,3}") {
        let passage = format!("x {alias} y");
        prop_assert!(matches(&alias, &alias) && contains(&passage, &alias));
    }
}

#[test]
fn token_overlap_counts_a_word_as_often_as_both_have_it() {
    use shared::answers::{token_f1, token_recall};
    assert_eq!(token_f1("New York, New York", "the city of new york"), 0.5);
    assert_eq!([token_recall("It is in York.", "New York"), token_f1("", "The")], [0.5, 0.0]);
}

#[test]
fn calibration_error_and_divergence_match_worked_cases() {
    use shared::reliability::{expected_calibration_error, jensen_shannon};
    // One bin is 0.95 sure and half right, and the other 0.35 sure and right.
    let error = expected_calibration_error([(0.9, true), (1.0, false), (0.35, true)]).unwrap();
    assert!((error - (2.0 * 0.45 + 0.65) / 3.0).abs() < 1e-12);
    assert_eq!(expected_calibration_error([]), None);
    assert!((jensen_shannon([0.5, 0.5, 0.0, 0.0], [0.0, 0.5, 0.5, 0.0]) - 0.5 * 2f64.ln()).abs() < 1e-12);
}
