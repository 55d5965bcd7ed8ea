//! What each method in a report is, in a line.

/// By the start of its name, in lower case. The first that fits counts.
const UNTRAINED: [(&str, &str); 7] = [
    ("backbone, tuned", "Its examples and its threshold are chosen on held-out questions."),
    ("backbone", "The model before training, with examples in its prompt."),
    ("logprob", "Abstains when its own words were too unlikely."),
    ("icl, demonstrations", "One example in its prompt says “I don’t know”."),
    ("icl, verbal check", "Is asked whether its answer is right, and abstains unless it says yes."),
    ("self-consistency", "Answers when half of its samples agree."),
    ("p(true)", "Abstains unless it finds “True” likely enough for its answer."),
];
const TRAINED: [(&str, &str); 8] = [
    ("era", "Two heads that weigh evidence, and more training where they conflict."),
    ("dta", "The same training pairs, with one plain classifier."),
    ("w/o dual", "ERA without the head for memory."),
    ("learnable w", "ERA with a learned weight in place of conflict."),
    ("ce only", "ERA with plain classifiers for heads."),
    ("w/o kl", "ERA without the penalty on misleading evidence."),
    ("γ = 0", "ERA without the weight on conflict."),
    ("sft", "Trained only to copy the right replies."),
];

fn line(lines: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    lines.iter().find(|(start, _)| name.to_lowercase().starts_with(start)).map(|&(_, line)| line)
}

pub fn is_untrained(name: &str) -> bool {
    line(&UNTRAINED, name).is_some()
}

pub fn explanation(name: &str) -> Option<&'static str> {
    line(&UNTRAINED, name).or_else(|| line(&TRAINED, name))
}
