//! The text around a question and its passages.

use serde::{Deserialize, Serialize};

use crate::Demonstration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TemplateKind {
    /// `Passage:` lines, `Question:` and `Answer:`. For base models, and the fewest tokens.
    Plain,
    /// The model's own chat template.
    Chat,
    /// The format that Llama3-ChatQA was tuned on.
    ChatQa,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PromptLimits {
    /// For a prompt and its answer together. Passages are trimmed to fit.
    pub max_tokens: usize,
    pub max_answer_tokens: usize,
}

/// A prompt is `opening`, each passage between its prefix and suffix, `question_prefix`, the
/// question and `answer_cue`. An answer is `answer_prefix`, its text and `stop`. After a
/// demonstration's answer comes `turn_gap`. Only these parts can hold special tokens.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Template {
    pub(crate) kind: TemplateKind,
    pub opening: String,
    pub passage_prefix: String,
    pub passage_suffix: String,
    pub question_prefix: String,
    pub answer_cue: String,
    pub answer_prefix: String,
    pub stop: String,
    pub turn_gap: String,
    #[serde(flatten)]
    pub(crate) limits: PromptLimits,
    /// Whether a passage keeps its line breaks and tabs. Otherwise it is one line.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) line_breaks: bool,
    /// The questions and answers that come before a closed-book question. With none, the built-in ones do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub memory_examples: Vec<[String; 2]>,
}

const CHAT_INSTRUCTION: &str = "Answer the question in a few words, or say \"I don't know\".\n\n";

/// ChatQA's own system prompt, which is part of its input format.
const CHATQA_SYSTEM: &str = "System: This is a chat between a user and an artificial intelligence assistant. \
    The assistant gives helpful, detailed, and polite answers to the user's questions based on the context. \
    The assistant should also indicate when the answer cannot be found in the context.\n\n";

impl Template {
    pub fn plain(limits: PromptLimits) -> Self {
        Self {
            kind: TemplateKind::Plain,
            opening: String::new(),
            passage_prefix: "Passage: ".into(),
            passage_suffix: "\n".into(),
            question_prefix: "Question: ".into(),
            answer_cue: "\nAnswer:".into(),
            answer_prefix: " ".into(),
            stop: "\n".into(),
            turn_gap: "\n\n".into(),
            limits,
            line_breaks: false,
            memory_examples: Vec::new(),
        }
    }

    pub fn with_line_breaks(self, line_breaks: bool) -> Self {
        Self { line_breaks, ..self }
    }

    pub(crate) fn memory_demonstrations(&self) -> Option<Vec<Demonstration>> {
        let examples =
            self.memory_examples.iter().map(|[question, answer]| Demonstration::new(&[], question, answer));
        (!self.memory_examples.is_empty()).then(|| examples.collect())
    }

    pub fn limits(&self) -> PromptLimits {
        self.limits
    }

    pub fn kind(&self) -> TemplateKind {
        self.kind
    }

    /// From what a chat template writes before the first user message, after the last one, and
    /// between an assistant's message and the next user message.
    pub fn chat(opening: &str, answer_cue: &str, turn_gap: &str, limits: PromptLimits) -> Self {
        Self {
            kind: TemplateKind::Chat,
            opening: format!("{opening}{CHAT_INSTRUCTION}"),
            answer_cue: answer_cue.into(),
            answer_prefix: String::new(),
            stop: turn_gap.into(),
            turn_gap: turn_gap.into(),
            ..Self::plain(limits)
        }
    }

    /// `start` is the BOS, which the model was tuned with and its tokenizer does not add.
    pub fn chatqa(start: &str, limits: PromptLimits) -> Self {
        Self {
            kind: TemplateKind::ChatQa,
            opening: format!("{start}{CHATQA_SYSTEM}"),
            passage_prefix: String::new(),
            passage_suffix: "\n\n".into(),
            question_prefix: "User: Answer the following question with a short span. ".into(),
            answer_cue: "\n\nAssistant:".into(),
            ..Self::plain(limits)
        }
    }
}
