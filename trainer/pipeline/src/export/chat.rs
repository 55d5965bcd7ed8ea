//! An adapter's prompt as a chat template. Each system message is a passage, and the user's is the question.

use model::{Prompter, Template};
use serde_json::json;

/// For transformers, vLLM and llama.cpp. It also takes the `documents` that transformers passes on.
pub fn jinja(prompter: &Prompter) -> String {
    let Template {
        opening,
        passage_prefix,
        passage_suffix,
        question_prefix,
        answer_cue,
        answer_prefix,
        turn_gap,
        ..
    } = prompter.template();
    let [start, before, after, asking, cue, answering, gap] = [
        &(prompter.start_text() + opening),
        passage_prefix,
        passage_suffix,
        question_prefix,
        answer_cue,
        answer_prefix,
        turn_gap,
    ]
    .map(|text| json!(text));
    format!(
        "{{{{- {start} -}}}}\n\
         {{%- for document in (documents or []) -%}}\n\
         {{{{- {before} + ((document.title + ': ') if document.title else '') + document.text | trim + {after} -}}}}\n\
         {{%- endfor -%}}\n\
         {{%- for message in messages -%}}\n\
         {{%- if message.role == 'system' -%}}\n\
         {{{{- {before} + message.content | trim + {after} -}}}}\n\
         {{%- elif message.role == 'user' -%}}\n\
         {{{{- {asking} + message.content | trim + {cue} -}}}}\n\
         {{%- else -%}}\n\
         {{{{- {answering} + message.content | trim + {gap} -}}}}\n\
         {{%- endif -%}}\n\
         {{%- endfor -%}}"
    )
}

/// For Ollama, which adds the BOS by itself.
pub fn modelfile(prompter: &Prompter, weights: &str) -> String {
    let Template { opening, passage_prefix, passage_suffix, question_prefix, answer_cue, .. } =
        prompter.template();
    let [opening, before, after, asking, cue] =
        [opening, passage_prefix, passage_suffix, question_prefix, answer_cue].map(|text| json!(text));
    let limits = prompter.template().limits();
    format!(
        "FROM ./{weights}\n\
         TEMPLATE \"\"\"{{{{ {opening} }}}}{{{{ if .System }}}}{{{{ {before} }}}}{{{{ .System }}}}{{{{ {after} }}}}{{{{ end }}}}\
         {{{{ {asking} }}}}{{{{ .Prompt }}}}{{{{ {cue} }}}}{{{{ .Response }}}}\"\"\"\n\
         PARAMETER temperature 0\nPARAMETER repeat_penalty 1\nPARAMETER num_ctx {}\nPARAMETER num_predict {}\n",
        limits.max_tokens, limits.max_answer_tokens
    )
}
