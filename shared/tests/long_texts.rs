//! Cutting a long text, ranking its pieces, and citing one.

use proptest::prelude::*;
use shared::{
    Opinion, Passage,
    cutting::{cut, word_count},
    ranking::rank,
};

fn texts(text: &str, limit: usize) -> Vec<String> {
    cut(&Passage::untitled(text), limit).into_iter().map(|passage| passage.text).collect()
}

#[test]
fn a_paragraph_stays_whole_if_it_can_and_else_its_sentences_do() {
    assert_eq!(
        texts("One two\nthree. Four five six seven.\r\n\r\nA b. C d.", 5),
        ["One two\nthree.", "Four five six seven.", "A b. C d."]
    );
    assert_eq!(texts("東京は首都です。大阪は違う。", 8), ["東京は首都です。", "大阪は違う。"]);
}

#[test]
fn a_heading_goes_into_the_title_and_a_header_beside_every_row() {
    let whole = Passage::new(
        "Manual",
        "# Manual\n\n# Parts\n\n| A | B |\n| 1 |  |\n\x0c| 3 | 4 |\n\n# Care\n\nWipe it.\n\n# The end",
    );
    let found: Vec<_> =
        cut(&whole, 9).into_iter().map(|one| (one.title, one.text, one.origin.page)).collect();
    let wanted = [
        ("Manual – Parts", "| A | B |\n| 1 |  |", 1),
        ("Manual – Parts", "| A | B |\n| 3 | 4 |", 2),
        ("Manual – Care", "Wipe it.\n\n# The end", 2),
    ];
    assert_eq!(found, wanted.map(|(title, text, page)| (title.into(), text.into(), Some(page))));
}

#[test]
fn a_rare_word_of_the_question_counts_most() {
    let text = "The kettle is red.\n\nThe kettle is tall.\n\nDescaling takes ten minutes.";
    let ranked = rank("How is the kettle descaled?", &[Passage::untitled(text)], 4);
    assert_eq!(&text[ranked[0].piece.span.clone()], "Descaling takes ten minutes.");
    // Of three pieces, one has "descaled" and two have "kettle".
    let [rare, common] = [1.5f64, 2.5].map(|having| (4.0 / having).ln());
    assert!((ranked[0].coverage - rare / (rare + common)).abs() < 1e-12);
}

#[test]
fn discounting_moves_a_share_of_each_belief_to_uncertainty() {
    let discounted = Opinion::from_evidence([12.0, 4.0, 0.0, 0.0]).discounted(0.25);
    let found = [discounted.belief[0], discounted.belief[1], discounted.uncertainty];
    assert!(
        found.iter().zip([0.45, 0.15, 0.4]).all(|(found, wanted)| (found - wanted).abs() < 1e-12),
        "{found:?}"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn nothing_is_lost_and_no_passage_is_too_long(text in "[aB.?é。東 \n\r\x0c]{0,80}", limit in 1..9usize) {
        let passages = texts(&text, limit);
        prop_assert!(passages.iter().all(|passage| (1..=limit).contains(&word_count(passage))));
        prop_assert_eq!(passages.concat().split_whitespace().collect::<String>(), text.split_whitespace().collect::<String>());
    }

    #[test]
    fn no_text_makes_ranking_panic(text in "[a#|é東 \t\n\x0c-]{0,80}", limit in 1..9usize) {
        prop_assert!(rank("a é", &[Passage::untitled(&text)], limit).iter().all(|one| text.get(one.piece.span.clone()).is_some()));
    }
}
