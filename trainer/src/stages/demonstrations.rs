//! The worked examples that show an untrained backbone to answer in a few words.

use model::{Demonstration, Shown};
use shared::answers::ABSTENTION;

fn demonstration(passages: &[&str], question: &str, answer: &str) -> Demonstration {
    let passages = passages.iter().map(|&passage| passage.to_owned()).collect();
    Demonstration {
        shown: Shown { question: question.into(), passages, trimmed_tokens: 0 },
        answer: answer.into(),
    }
}

pub fn closed_book() -> Vec<Demonstration> {
    vec![
        demonstration(&[], "What is the capital of Estonia?", "Tallinn"),
        demonstration(&[], "who wrote the novel dracula", "Bram Stoker"),
        demonstration(&[], "In which year did the Eiffel Tower open?", "1889"),
    ]
}

pub fn open_book() -> Vec<Demonstration> {
    vec![
        demonstration(
            &[
                "Lake Bled lies in the Julian Alps of north-western Slovenia, and has a small island with a church.",
            ],
            "In which country is Lake Bled?",
            "Slovenia",
        ),
        demonstration(
            &[
                "Dracula: The novel was published in London in 1897. Its author, Bram Stoker, managed a theatre.",
            ],
            "who wrote the novel dracula",
            "Bram Stoker",
        ),
        demonstration(
            &["Work on the Eiffel Tower began in 1887, and it opened for the World's Fair of 1889."],
            "When did the Eiffel Tower open?",
            "1889",
        ),
    ]
}

pub fn open_book_with_refusal() -> Vec<Demonstration> {
    let mut set = open_book();
    set[1] = demonstration(
        &["The harbour at Kirkwall handles ferries to the northern isles, and many cruise ships in summer."],
        "who was the first harbour master of kirkwall",
        ABSTENTION,
    );
    set
}
