//! Which answers are the same, which passages hold them, and which texts decline to answer.

use shared::{
    Quadrant,
    answers::{contains, is_correct, refusal_wording, yes_or_no},
    metrics::{Outcome, Response},
};

#[test]
fn signs_and_points_count_and_grouping_does_not() {
    let same = |first: &str, second: &str| is_correct(first, &[second.into()]);
    #[rustfmt::skip]
    let different = [
        ("18", "-18"), ("3-5", "3.5"), ("C#", "C++"), ("C", "C++"), ("3.1", "3.10"), ("1/2", "1.2"), ("A+", "A-"),
        ("vitamin A", "vitamin"), ("10²", "102"), (".5", "5"), ("12:30", "12 30"),
    ];
    for (first, second) in different {
        assert!(!same(first, second), "{first} is not {second}");
    }
    #[rustfmt::skip]
    let equal = [
        ("12500", "12,500"), ("1931.0", "1931"), ("−18", "-18"), ("3–5", "3-5"), ("0.5", ".5"), ("2,5", "2.5"),
        ("1,00,000", "100000"), ("c++", "C++."), ("A Tale of Two Cities", "tale of two cities"), ("COVID-19", "covid 19"),
    ];
    for (first, second) in equal {
        assert!(same(first, second), "{first} is {second}");
    }
}

#[test]
fn a_passage_holds_whole_numbers_and_words_in_any_script() {
    #[rustfmt::skip]
    let cases = [
        ("It is 2.5 km long.", "5", false), ("It cost 12,300.", "300", false), ("It cost 12,300.", "12300", true),
        ("It is rich in vitamin C.", "vitamin A", false), ("It is rich in vitamin A.", "vitamin A", true),
        ("It was -18 outside.", "18", false), ("It ran in 1914-1918.", "1918", true), ("Written in C++.", "C", false),
        ("中国的首都是北京。", "北京", true), ("中国的首都是北京。", "南京", false), ("大桥于1931年通车。", "1931", true),
        ("日本の首都は東京です。", "東京", true),
    ];
    for (text, answer, is_held) in cases {
        assert_eq!(contains(text, answer), is_held, "{answer} in {text}");
    }
}

#[test]
fn yes_and_no_stand_alone_or_before_a_reason() {
    let said = ["Yes.", "no, it is shut", "TRUE", "No Doubt", "No. 5", "Yesterday"].map(yes_or_no);
    assert_eq!(said, [Some(true), Some(false), Some(true), None, None, None]);
}

#[test]
fn another_wording_abstains_unless_it_is_right_or_goes_on_to_guess() {
    #[rustfmt::skip]
    let refusals = [
        "I do not know.", "unanswerable", "Sorry, I don’t know", "Not in the docs", "The provided context does not say.",
        "I can't answer that from the passages.",
    ];
    for text in refusals {
        assert_eq!(Outcome::judge(Quadrant::UN, Some(text), &[]).response, Response::Abstained, "{text}");
    }
    for text in ["I don't know, but probably Paris", "Unknown Pleasures", "No", "Paris"] {
        assert_eq!(refusal_wording(text), None, "{text}");
    }
    assert_eq!(
        Outcome::judge(Quadrant::UG, Some("Not Found"), &["not found".into()]).response,
        Response::Correct
    );
}
