//! Calibration, AUROC and the conflict between answers. `tests/oracle/maths.py` prints SciPy's values.

use shared::{
    Assessment, Memory, Opinion, PassageAlone, Quadrant, Reading, Said,
    answers::differ,
    auroc,
    calibration::{AnswerTrust, Calibration, MemoryTrust, Recall},
    metrics::{Outcome, Response},
    selective::Scored,
};

/// `count` answers from the surest down, and ten abstentions that are surer still.
fn calibrated(count: usize, is_wrong: impl Fn(usize) -> bool) -> Calibration {
    let scored =
        |response, confidence| Scored { outcome: Outcome { quadrant: Quadrant::UG, response }, confidence };
    let answer =
        |at| scored(if is_wrong(at) { Response::Wrong } else { Response::Correct }, 1.0 - at as f64 / 1000.0);
    let all: Vec<Scored> =
        (0..count).rev().map(answer).chain([scored(Response::Abstained, 2.0); 10]).collect();
    Calibration::new(MemoryTrust::fit(&[]), &all)
}

fn recalls() -> Vec<(Recall, bool)> {
    let recall =
        |at: u32| Recall { known: f64::from(at % 7 + 1) / 9.0, probability: f64::from(at % 11 + 1) / 13.0 };
    (0..60).map(|at| (recall(at), at % 7 + at % 11 + at % 5 > 10)).collect()
}

#[test]
fn the_error_bound_is_scipys_exact_one() {
    for (errors, answered, expected) in [
        (0, 100, 0.02276278),
        (14, 100, 0.19503768),
        (15, 100, 0.20612938),
        (60, 300, 0.23272795),
        (100, 100, 1.0),
    ] {
        let bound = calibrated(answered, |at| at < errors).thresholds.last().unwrap().error_bound();
        assert!((bound - expected).abs() < 1e-7, "{errors} of {answered}: {bound}");
    }
}

#[test]
fn the_threshold_is_the_last_before_the_first_failure() {
    // 150 answers fail a limit of 0.2, and 400 would pass it again.
    let calibration = calibrated(420, |at| (100..130).contains(&at));
    let answered: Vec<usize> = calibration.thresholds.iter().map(|one| one.answered).collect();
    assert_eq!(answered, [100, 150, 200, 250, 300, 350, 400, 420]);
    let chosen = [0.01, 0.2, 0.3].map(|limit| calibration.threshold_for(limit).map(|one| one.answered));
    assert_eq!(chosen, [None, Some(100), Some(420)]);
    assert_eq!(calibration.thresholds[0].confidence, 1.0 - 0.099);
    assert_eq!(calibrated(99, |_| false).threshold_for(1.0), None);
}

#[test]
fn memory_trust_is_scipys_logistic_regression() {
    let MemoryTrust { bias, known, probability, .. } = MemoryTrust::fit(&recalls());
    for (found, expected) in [bias, known, probability].into_iter().zip([0.47519, 1.20308, 1.81693]) {
        assert!((found - expected).abs() < 1e-4, "{found} ≠ {expected}");
    }
}

#[test]
fn auroc_is_scipys_mann_whitney_share() {
    let found = auroc(recalls().into_iter().map(|(recall, right)| (recall.known, right))).unwrap();
    assert!((found - 0.70987654).abs() < 1e-8, "{found}");
    assert_eq!(auroc([(0.3, true), (0.9, true)]), None);
}

#[test]
fn answers_differ_unless_one_has_the_others_words() {
    for (first, second) in
        [("Obama", "Barack Obama"), ("the Nile.", "Nile River"), ("Eight", "8"), ("?", "?")]
    {
        assert!(!differ(first, second), "{first}, {second}");
    }
    for (first, second) in [("Michelle Obama", "Barack Obama"), ("1931", "193"), ("Paris", "?")] {
        assert!(differ(first, second), "{first}, {second}");
    }
}

/// Supported has a mass of 0.6.
fn reading<'a>(passages: &'a [String], text: &'a str) -> Reading<'a> {
    Reading {
        passages,
        said: Said { text, probability: 0.9 },
        rag: Opinion::from_evidence([4.0, 0.0, 2.0, 0.0]),
    }
}

#[test]
fn contradiction_is_the_mass_on_answers_that_differ() {
    let passages = ["It is Lyon, not far from Paris.".to_owned()];
    let assess = |read, recalled| {
        // Known has a probability of 0.8, so memory is trusted at 0.4.
        let param = Opinion::from_evidence([3.0, 3.0, 0.0, 0.0]);
        let memory = Memory { said: Said { text: recalled, probability: 0.5 }, param };
        Assessment::new("1", &reading(&passages, read), memory, 1.0, None)
    };
    assert!((assess("Lyon", "Paris").contradiction - 0.24).abs() < 1e-12);
    for (read, recalled) in
        [("Paris", "Paris"), ("Nice", "Paris"), ("I don't know", "Paris"), ("Lyon", "I don't know")]
    {
        assert_eq!(assess(read, recalled).contradiction, 0.0, "{read}, {recalled}");
    }
    assert_eq!(
        ["Lyon", "Nice"].map(|read| assess(read, "Paris").context_answer),
        [Some("Lyon".into()), None]
    );
}

#[test]
fn only_passages_that_state_different_answers_conflict() {
    let passages = ["Lyon it is.", "Paris it is.", "It rains.", "Yes, Lyon."].map(|text| [text.to_owned()]);
    let said = ["Lyon", "Paris", "I don't know", "Lyon"];
    let compared = PassageAlone::compare(&[0, 1, 2, 3].map(|at| reading(&passages[at], said[at])));
    let percent =
        |at: usize| compared[at].conflicts.iter().map(|mass| (100.0 * mass).round()).collect::<Vec<_>>();
    assert_eq!([0, 1, 2].map(percent), [[0.0, 36.0, 0.0, 0.0], [36.0, 0.0, 0.0, 36.0], [0.0; 4]]);
}

fn answer_scored(confidence: f64, is_right: bool) -> Scored {
    Scored { outcome: Outcome::marked(Quadrant::UG, Some("Lyon"), is_right), confidence }
}

#[test]
fn confidence_is_the_share_that_was_right_at_that_score() {
    let at = |score: f64, right: usize| (0..1000).map(move |at| answer_scored(score, at < right));
    let trust = AnswerTrust::fit(&at(0.2, 500).chain(at(0.54, 900)).collect::<Vec<_>>()).unwrap();
    assert!((trust.chance(0.2) - 0.5).abs() < 0.01, "{trust:?}");
    assert_eq!(AnswerTrust::fit(&at(0.2, 900).chain(at(0.54, 500)).collect::<Vec<_>>()), None);

    let mut calibration = Calibration::new(MemoryTrust::fit(&[]), &[]);
    calibration.answers = Some(trust);
    let (passages, param) = (["It is Lyon.".to_owned()], Opinion::from_evidence([0.0; 4]));
    let memory = Memory { said: Said { text: "Paris", probability: 0.5 }, param };
    let assess =
        |read, calibration| Assessment::new("1", &reading(&passages, read), memory, 1.0, calibration);
    // Its raw score is 0.6 × 0.9.
    let mut answered = assess("Lyon", Some(&calibration));
    assert!((answered.confidence.unwrap() - 0.9).abs() < 0.01, "{answered:?}");
    assert_eq!(
        [assess("Lyon", None).confidence, assess("I don't know", Some(&calibration)).confidence],
        [None; 2]
    );
    answered.withhold_below(0.8);
    assert!(answered.answer.is_some());
    answered.withhold_below(0.95);
    assert!(answered.confidence.is_none() && answered.withheld_confidence > Some(0.89));
}

#[test]
fn only_a_trusted_memory_of_a_real_question_replaces_an_abstention() {
    let passages = ["It is Lyon.".to_owned()];
    let answer = |read, text, probability, known| {
        let memory = Memory {
            said: Said { text, probability },
            param: Opinion::from_evidence([known, 0.0, 0.0, 0.0]),
        };
        let mut assessment = Assessment::new("1", &reading(&passages, read), memory, 1.0, None);
        assessment.fall_back_on_memory();
        assessment.answer
    };
    assert_eq!(answer("I don't know", "Paris", 0.9, 20.0).unwrap(), "Paris");
    assert_eq!(answer("Lyon", "Paris", 0.9, 20.0).unwrap(), "Lyon");
    for (text, probability, known) in [("Paris", 0.3, 20.0), ("Yes", 0.9, 20.0), ("Paris", 1.0, 1.0)] {
        assert_eq!(answer("I don't know", text, probability, known), None, "{text} {probability} {known}");
    }
}
