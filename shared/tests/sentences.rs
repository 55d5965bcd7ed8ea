//! Sentences, and the one that an answer was read from.

use proptest::prelude::*;
use shared::{Evidence, Passage, sentences};

fn split(text: &str) -> Vec<&str> {
    sentences::spans(text).into_iter().map(|span| text[span].trim()).collect()
}

fn find_in(question: &str, texts: &[&str], read: &[&str], answer: &str) -> Option<Evidence> {
    let passages: Vec<Passage> = texts.iter().copied().map(Passage::untitled).collect();
    let within: Vec<_> = texts.iter().map(|text| 0..text.len()).enumerate().collect();
    Evidence::find(
        question,
        &passages,
        &within,
        &read.iter().map(|&text| text.into()).collect::<Vec<String>>(),
        answer,
    )
}

fn find(question: &str, passages: &[&str], answer: &str) -> Option<Evidence> {
    find_in(question, passages, passages, answer)
}

#[test]
fn titles_initials_and_wrapped_lines_end_no_sentence_and_rows_do() {
    assert_eq!(
        split("Dr. Quillon, from St. Ives, founded it. J. R. Reed left."),
        ["Dr. Quillon, from St. Ives, founded it.", "J. R. Reed left."]
    );
    assert_eq!(split("It was built\r\nin 1931.\n\nPrices\nlamp\t4\ndesk\t9")[0], "It was built\r\nin 1931.");
    assert_eq!(
        split("lamp\t4\ndesk\t9\n| a | 1 |\n- Due: May\n- Paid: no"),
        ["lamp\t4", "desk\t9", "| a | 1 |", "- Due: May", "- Paid: no"]
    );
}

#[test]
fn of_the_sentences_with_the_answer_the_one_on_the_question_is_the_evidence() {
    let passages = ["Reed died in 1931.", "", "Café é. The bridge opened in 1931. It is red."];
    let found = find("When did the bridge open?", &passages, "1931").unwrap();
    assert_eq!(
        (found.passage, found.start, found.end, &*found.text),
        (3, 8, 34, "The bridge opened in 1931.")
    );
    assert_eq!(find("When did Reed die?", &passages, "1931").unwrap().passage, 1);
    assert_eq!(find("When?", &passages, "1931").unwrap().passage, 1);
    assert_eq!(find("When?", &passages, "193"), None);
}

#[test]
fn a_part_that_the_model_did_not_read_is_no_evidence() {
    let passages = ["Reed died in 1931. The bridge opened in 1931."];
    let found = find_in("When did the bridge open?", &passages, &["Reed died in 1931. The"], "1931");
    assert_eq!(found.unwrap().text, "Reed died in 1931.");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_offsets_give_the_text(passage in "[aAé东1ﬁ. \n\t|]{0,40}", answer in "[aé东1ﬁ. ]{0,3}") {
        if let Some(Evidence { start, end, text, .. }) = find("a é", &[&passage], &answer) {
            prop_assert_eq!(passage.chars().take(end).skip(start).collect::<String>(), text);
        }
    }
}
