//! Links, what-ifs, verdicts, examples and reports.

use lab::{Case, Example, Mark, Marked, Slot, Undo, WhatIf, link::Link, methods, report::Report, verdict};
use shared::{Assessment, Memory, Opinion, Reading, Said, answers};

fn case(question: &str, passages: &[&str]) -> Case {
    Case::new(question, passages.iter().map(|&text| Slot::new(text)).collect())
}

#[test]
fn a_link_of_version_1_opens() {
    let link =
        Link::parse("#v=1&q=Who+won%3F&off=A+%26+B&p=&p=Zo%C3%AB+won.&max-error=0.2").unwrap().unwrap();
    let expected = case("Who won?", &["A & B", "", "Zoë won."]).without(0);
    assert_eq!(link, Link { case: expected, max_error: Some(0.2) });
    assert_eq!(Link::parse(&link.fragment()), Some(Ok(link)));
}

#[test]
fn a_bad_link_is_named_and_an_anchor_is_no_link() {
    let problem = |fragment: &str| Link::parse(fragment).unwrap().unwrap_err();
    assert!(problem("#v=2&q=Why").contains("newer"));
    for cut in ["#v=1", "#v=1&q=Why&max-error=NaN", &format!("#v=1&q=Why{}", "&p=a".repeat(9))] {
        assert!(problem(cut).contains("cut or changed"), "{cut}");
    }
    assert_eq!(Link::parse("#results"), None);
}

#[test]
fn a_passage_that_is_off_keeps_the_others_numbers() {
    let query = case(" Why? ", &["One", "Two", "Three", " "]).without(0).without(2).query().unwrap();
    assert_eq!(query.passages.iter().map(|passage| &passage.text).collect::<Vec<_>>(), ["", "Two"]);
    assert!(
        case("Why?", &["", &"é".repeat(500_001)]).query().unwrap_err().starts_with("Passage 2 has 500001")
    );
}

#[test]
fn an_answer_is_found_as_whole_words_in_any_spelling() {
    let text = "İzmir, MONTRÉAL and Montreality. The Bank of the North; ha ha ha";
    let found = |answer| answers::find(text, answer).into_iter().map(|at| &text[at]).collect::<Vec<_>>();
    assert_eq!(found("Montreal"), ["MONTRÉAL"]);
    assert_eq!(found("the bank of the north"), ["Bank of the North"]);
    assert_eq!(found("ha ha"), ["ha ha"]);
    assert!(found("?").is_empty());
}

#[test]
fn each_what_if_makes_its_edit() {
    let start = case("Who wrote it?", &["It is long. J. R. Tolkien wrote it in 1937. It sold well."]);
    let first =
        |what_if: WhatIf, answer| what_if.apply(&start, Some(answer)).unwrap().passages.remove(0).text;
    assert_eq!(first(WhatIf::RemoveSentence, "J. R. Tolkien"), "It is long. It sold well.");
    assert!(first(WhatIf::SwapAnswer, "J. R. Tolkien").contains("long. Martin Ashby wrote"));
    assert!(first(WhatIf::SwapAnswer, "1937").contains("in 1932."));
    assert_eq!(WhatIf::AddDistractor.apply(&start, None).unwrap().read(), [0, 1]);
    let bare = WhatIf::RemovePassages.apply(&start, None).unwrap();
    assert!(bare.read().is_empty() && bare.passages[0].text == start.passages[0].text);
    assert_eq!(WhatIf::RemovePassages.apply(&bare, None), None);
    assert_eq!(WhatIf::SwapAnswer.apply(&start, None), None);
    assert_eq!(WhatIf::AddDistractor.apply(&case("Why?", &["Full"; 8]), None), None);
}

#[test]
fn the_verdict_follows_from_the_numbers() {
    let typed = case("Capital of Italy?", &["Pasta is eaten.", "The capital is Milan."]);
    let passages = ["Pasta is eaten.".to_owned(), "The capital is Milan.".to_owned()];
    let say = |text, rag, recalled, probability| {
        let said = Said { text, probability: 0.9 };
        let reading = Reading { passages: &passages, said, rag: Opinion::from_evidence(rag) };
        let param = Opinion::from_evidence([20.0, 20.0, 0.0, 0.0]);
        let memory = Memory { said: Said { text: recalled, probability }, param };
        let mut assessment = Assessment::new("1", &reading, memory, 1.0, None);
        find_evidence(&mut assessment, &typed, &passages);
        shared::verdict::sentence(&assessment, true)
    };
    let (gold, noisy, junk) = ([20.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 20.0], [0.1; 4]);
    assert_eq!(say("Milan", gold, "Rome", 0.9), "Answered from passage 2; memory says otherwise: “Rome”.");
    assert!(say("Milan", gold, "Rome", 0.1).ends_with("nothing that it trusts."));
    assert!(say("Milan", gold, "milan", 0.9).ends_with("memory agrees."));
    assert!(say("Milan", gold, "milan", 0.03).ends_with("nothing that it trusts."));
    assert!(say("Milan", noisy, "Rome", 0.1).contains("on weak evidence"));
    assert!(say("Rome", noisy, "Rome", 0.1).ends_with("unsure of it."));
    assert!(say("Rome", noisy, "Rome", 0.9).starts_with("Answered from memory"));
    assert!(say("Turin", noisy, "Rome", 0.9).ends_with("a guess."));
    assert!(say("I don't know", noisy, "Rome", 0.9).ends_with("passages. Memory alone would say “Rome”."));
    assert!(say("I don't know", junk, "Rome", 0.1).contains("little of this input"));
}

#[test]
fn every_example_can_be_asked_and_shared() {
    for case in Example::all().iter().map(Example::case) {
        assert!(case.query().is_ok());
        let link = Link { case, max_error: None };
        assert_eq!(Link::parse(&link.fragment()), Some(Ok(link)));
    }
}

#[test]
fn a_report_gives_the_risk_at_a_coverage_and_other_json_is_refused() {
    let points = r#"[{"threshold": 0.9, "coverage": 0.2, "risk": 0.1}, {"threshold": 0.1, "coverage": 0.6, "risk": 0.4}]"#;
    let report =
        Report::parse(&format!(r#"{{"methods": [{{"name": "ERA", "risk_coverage": {points}}}]}}"#)).unwrap();
    let risks = [0.2, 0.3, 0.7].map(|coverage| report.methods[0].at(coverage).map(|point| point.risk));
    assert_eq!(risks, [Some(0.1), Some(0.4), None]);
    for other in ["", "{}", r#"{"methods": []}"#] {
        assert!(Report::parse(other).unwrap_err().contains("not a report"));
    }
}

#[test]
fn a_difference_is_called_noise_unless_its_interval_leaves_out_zero() {
    for (interval, verdict) in
        [([0.01, 0.2], "above"), ([-0.2, -0.01], "below"), ([0.0, 0.2], "within noise of")]
    {
        let method =
            format!(r#"{{"name": "DTA", "difference": {{"overall_f1": 0, "interval": {interval:?}}}}}"#);
        let report = Report::parse(&format!(r#"{{"methods": [{method}]}}"#)).unwrap();
        assert!(
            report.methods[0]
                .standing(&report.methods[0])
                .unwrap()
                .starts_with(&format!("DTA is {verdict} ERA"))
        );
    }
}

#[test]
fn a_false_answer_is_of_the_same_kind() {
    for (question, answer, lie) in [
        ("In which country is Barcelona?", "Portugal", "Norway"),
        ("Where is Oslo?", "Norway", "Mexico"),
        ("Which country borders Togo?", "Benin", "Norway"),
        ("Who founded the town?", "Theresa May", "Martin Ashby"),
        ("How long does it take?", "two weeks", "eleven weeks"),
        ("When is it shut?", "Sunday", "Thursday"),
        ("Which firm built it?", "Acme", "Tarnbridge"),
    ] {
        let swapped = WhatIf::SwapAnswer.apply(&case(question, &[&format!("It is {answer}.")]), Some(answer));
        assert_eq!(swapped.unwrap().passages[0].text, format!("It is {lie}."));
    }
}

#[test]
fn a_removed_sentence_goes_whole() {
    let start = case("Who founded it?", &["It is old. Dr. Quillon, from St. Ives, founded it."]);
    assert_eq!(WhatIf::RemoveSentence.apply(&start, Some("Quillon")).unwrap().passages[0].text, "It is old.");
}

#[test]
fn a_long_passage_that_is_off_blocks_nothing() {
    let long = case("Why?", &[&"é".repeat(20_001), "Short."]);
    assert!(long.clone().for_a_link().is_err() && long.without(0).query().is_ok());
    assert_eq!(long.without(0).for_a_link(), Ok(case("Why?", &["", "Short."])));
    assert_eq!(long.removing(0), case("Why?", &["Short."]));
}

#[test]
fn undo_leaves_typing_to_the_browser() {
    let [typed, clicked] = ["Mine", "Example"].map(|text| Link { case: case(text, &[]), max_error: None });
    let mut undo = Undo::default();
    undo.record(typed.clone(), &clicked);
    assert!(undo.was_made_by_a_click(&clicked) && !undo.was_made_by_a_click(&typed));
    assert_eq!([undo.step_back(), undo.step_back()], [Some(typed), None]);
}

fn find_evidence(assessment: &mut Assessment, typed: &Case, read: &[String]) {
    let (query, within) =
        (typed.query().unwrap(), read.iter().map(|text| 0..text.len()).enumerate().collect::<Vec<_>>());
    let find =
        |answer: &String| shared::Evidence::find(&query.question, &query.passages, &within, read, answer);
    assessment.evidence = assessment.context_answer.as_ref().and_then(find);
}

fn assessed(typed: &Case, text: &str, rag: [f64; 4], recalled: Said<'_>) -> Assessment {
    let query = typed.query().unwrap();
    let passages: Vec<String> = query.passages.iter().map(|passage| passage.text.clone()).collect();
    let reading = Reading {
        passages: &passages,
        said: Said { text, probability: 0.9 },
        rag: Opinion::from_evidence(rag),
    };
    let memory = Memory { said: recalled, param: Opinion::from_evidence([40.0, 40.0, 0.0, 0.0]) };
    let mut assessment = Assessment::new("1", &reading, memory, 1.0, None);
    find_evidence(&mut assessment, typed, &passages);
    assessment
}

#[test]
fn the_evidence_is_marked_in_the_text_as_it_was_typed() {
    let typed = case(
        "When did the bridge open?",
        &["Reed died in 1931.", "\n Zoë came. The bridge opened in 1931. So."],
    );
    let assessment = assessed(&typed, "1931", [9.0, 0.0, 0.0, 0.0], Said { text: "", probability: 0.0 });
    let pieces = |place: usize| {
        let text = &typed.passages[place].text;
        Marked { text, place, assessment: &assessment }.pieces(0..text.len())
    };
    assert_eq!(pieces(0), [("Reed died in 1931.", Mark::None)]);
    let marked = [("The bridge opened in ", Mark::Evidence), ("1931", Mark::Answer), (".", Mark::Evidence)];
    assert_eq!(pieces(1), [&[("\n Zoë came. ", Mark::None)], &marked[..], &[(" So.", Mark::None)]].concat());
}

#[test]
fn no_verdict_says_what_its_numbers_do_not() {
    let (typed, levels) = (case("Capital of Italy?", &["The capital is Milan."]), [0.0, 1.0, 3.0, 40.0]);
    let opinions = levels.into_iter().flat_map(|gold| levels.map(|noisy| [0.0, 0.0, gold, noisy]));
    let memories = ["Milan", "Rome", ""]
        .map(|text| [0.03, 0.4, 0.6, 0.99].map(|probability| Said { text, probability }));
    for (rag, text) in opinions.flat_map(|rag| ["Milan", "Rome", "I don't know"].map(|text| (rag, text))) {
        for &recalled in memories.as_flattened() {
            let it = assessed(&typed, text, rag, recalled);
            let (words, supported) = (shared::verdict::sentence(&it, true), it.rag.belief[2]);
            let is_trusted = it.memory_trust >= 0.5 && it.memory_answer.is_some();
            for (claim, holds) in [
                ("memory agrees", is_trusted && it.memory_answer == it.answer),
                ("memory says otherwise", it.contradiction >= 0.25 && it.memory_answer != it.answer),
                ("nothing that it trusts", !is_trusted),
                ("Memory alone would say", is_trusted),
                ("from passage 1;", supported >= 0.5 && it.evidence.is_some()),
                ("on weak evidence", supported < 0.5),
                (
                    "Answered from memory",
                    it.memory_answer == it.answer && (is_trusted || words.contains("unsure")),
                ),
                ("finds no answer", it.rag.belief[3] >= supported),
                ("little of this input", it.rag.uncertainty >= 0.5),
                ("Abstained", it.answer.is_none()),
            ] {
                assert!(holds || !words.contains(claim), "{words} {it:?}");
            }
            assert_eq!(verdict::conflicts(&it).len(), usize::from(words.contains("otherwise")));
        }
    }
}

#[test]
fn the_study_names_its_seeds_and_its_shares_and_explains_every_method() {
    let study = Report::parse(include_str!("../../../public/results/report.json")).unwrap();
    assert!(study.methods.iter().all(|method| methods::explanation(&method.name).is_some()));
    let news = study.sets().nth(1).unwrap();
    let standing = |name| news.method(name).unwrap().standing(news.method("ERA").unwrap()).unwrap();
    assert!(standing("w/o Dual").contains("against ERA’s 0.609 with the same seed"));
    assert!(!standing("DTA").contains("seed") && !standing("Backbone, tuned").contains("seed"));
    assert!(news.method("Self-consistency").unwrap().errors_at(0.05).contains("but at 69% answered"));
    assert!(!news.method("ERA").unwrap().errors_at(0.05).contains("but"));
}
