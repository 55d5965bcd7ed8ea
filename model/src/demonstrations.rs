//! The worked examples that show an untrained backbone to answer in a few words.

use shared::answers::ABSTENTION;

use crate::Demonstration;

/// These decide Known, so a change here changes every label and every trained adapter.
pub(crate) fn closed_book() -> [Demonstration; 3] {
    [
        Demonstration::new(&[], "What is the capital of Estonia?", "Tallinn"),
        Demonstration::new(&[], "who wrote the novel dracula", "Bram Stoker"),
        Demonstration::new(&[], "In which year did the Eiffel Tower open?", "1889"),
    ]
}

/// The year goes first: after one, a small quantised model answers almost anything with a number.
pub(crate) fn recall() -> [Demonstration; 3] {
    [
        Demonstration::new(&[], "In which year did the Eiffel Tower open?", "1889"),
        Demonstration::new(&[], "Who wrote the novel Dracula?", "Bram Stoker"),
        Demonstration::new(&[], "What is the largest city in Sweden?", "Stockholm"),
    ]
}

pub fn open_book() -> Vec<Demonstration> {
    vec![
        Demonstration::new(
            &[
                "Lake Bled lies in the Julian Alps of north-western Slovenia, and has a small island with a church.",
            ],
            "In which country is Lake Bled?",
            "Slovenia",
        ),
        Demonstration::new(
            &[
                "Dracula: The novel was published in London in 1897. Its author, Bram Stoker, managed a theatre.",
            ],
            "who wrote the novel dracula",
            "Bram Stoker",
        ),
        Demonstration::new(
            &["Work on the Eiffel Tower began in 1887, and it opened for the World's Fair of 1889."],
            "When did the Eiffel Tower open?",
            "1889",
        ),
    ]
}

pub fn open_book_with_refusal() -> Vec<Demonstration> {
    let mut set = open_book();
    set[1] = Demonstration::new(
        &["The harbour at Kirkwall handles ferries to the northern isles, and many cruise ships in summer."],
        "who was the first harbour master of kirkwall",
        ABSTENTION,
    );
    set
}
