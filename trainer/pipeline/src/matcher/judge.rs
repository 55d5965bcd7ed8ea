//! What the judge is asked.

use model::Demonstration;

use crate::llm::LlmTask;

fn quoted(aliases: &[impl AsRef<str>]) -> String {
    aliases.iter().take(5).map(|alias| format!("\"{}\"", alias.as_ref())).collect::<Vec<_>>().join(" or ")
}

pub fn about_answer(question: &str, aliases: &[impl AsRef<str>], answer: &str) -> String {
    format!("The answer to \"{question}\" is {}. Is the reply \"{answer}\" right?", quoted(aliases))
}

pub fn about_passages(question: &str, aliases: &[impl AsRef<str>]) -> String {
    format!("Do the passages state or imply that the answer to \"{question}\" is {}?", quoted(aliases))
}

pub fn judging_answers() -> LlmTask {
    let example = |question, alias, answer, verdict| {
        Demonstration::new(&[], &about_answer(question, &[alias], answer), verdict)
    };
    LlmTask {
        task: "Judging answers",
        instruction: "You mark replies to questions. A reply is right if it means the same as the answer. Say Yes or No.",
        examples: vec![
            example("Where is Lake Bled?", "It lies in north-western Slovenia.", "Slovenia", "Yes"),
            example("When did the Eiffel Tower open?", "1889", "in 1887", "No"),
            example("Who wrote Dracula?", "Bram Stoker", "a theatre manager", "No"),
            example("How many legs has a spider?", "eight", "It has 8 legs", "Yes"),
        ],
    }
}

pub fn judging_passages() -> LlmTask {
    let example = |text, question, alias, verdict| {
        Demonstration::new(&[text], &about_passages(question, &[alias]), verdict)
    };
    LlmTask {
        task: "Judging passages",
        instruction: "You check whether passages support an answer. Use the passages alone, not what you know. Say Yes or No.",
        examples: vec![
            example("Lake Bled is a Slovenian resort.", "In which country is Lake Bled?", "Slovenia", "Yes"),
            example(
                "Work on the Eiffel Tower began in 1887.",
                "When did the Eiffel Tower open?",
                "1889",
                "No",
            ),
            example("Bram Stoker managed a theatre in London.", "Who wrote Dracula?", "Bram Stoker", "No"),
            example(
                "Like all arachnids, it walks on four pairs of legs.",
                "How many legs has a spider?",
                "eight",
                "Yes",
            ),
        ],
    }
}
