//! Turns a model's Jinja chat template into the fixed text around its messages, which is all that
//! the prompt builder and the page need.

use minijinja::{Environment, context};
use model::{PromptLimits, Template};
use serde_json::{Value, json};
use support::{Error, Result, files};

use super::source::Source;

const FIRST_QUESTION: &str = "ERA-FIRST-QUESTION";
const ANSWER: &str = "ERA-ANSWER";
const SECOND_QUESTION: &str = "ERA-SECOND-QUESTION";

fn unusable(cause: impl std::fmt::Display) -> Error {
    Error::Input(format!("the model has no usable chat template ({cause}). Use --set prompt.template=plain"))
}

pub fn template(source: &Source, limits: PromptLimits) -> Result<Template> {
    let config = files::read(&source.file("tokenizer_config.json")?)?;
    let config: Value = serde_json::from_slice(&config).map_err(unusable)?;
    let jinja = match config["chat_template"].as_str() {
        Some(jinja) => jinja.to_owned(),
        None => match source.file("chat_template.jinja") {
            Err(Error::Input(_)) => return Err(unusable("none is among its files")),
            found => String::from_utf8(files::read(&found?)?).map_err(unusable)?,
        },
    };
    from_jinja(&jinja, &config, limits)
}

fn from_jinja(jinja: &str, config: &Value, limits: PromptLimits) -> Result<Template> {
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    let token = |name: &str| config[name].as_str().or(config[name]["content"].as_str()).unwrap_or_default();
    let render = |contents: &[&str]| {
        let roles = ["user", "assistant"].into_iter().cycle();
        let messages: Vec<Value> =
            roles.zip(contents).map(|(role, text)| json!({"role": role, "content": text})).collect();
        let values = context! {
            messages,
            add_generation_prompt => true,
            // Qwen3 would otherwise think aloud before it answers.
            enable_thinking => false,
            bos_token => token("bos_token"),
            eos_token => token("eos_token"),
        };
        environment.render_str(jinja, values).map_err(unusable)
    };
    let (one_turn, two_turns) =
        (render(&[FIRST_QUESTION])?, render(&[FIRST_QUESTION, ANSWER, SECOND_QUESTION])?);
    let turn_gap = two_turns.split_once(ANSWER).and_then(|(_, rest)| rest.split_once(SECOND_QUESTION));
    match (one_turn.split_once(FIRST_QUESTION), turn_gap) {
        (Some((opening, answer_cue)), Some((turn_gap, _))) => {
            Ok(Template::chat(opening, answer_cue, turn_gap, limits))
        }
        _ => Err(unusable("it changes the messages")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thinking_model_is_told_not_to_think() {
        let jinja = "{{ bos_token }}{% for m in messages %}<{{ m.role }}>{{ m.content.strip() }}<end>{% endfor %}\
            <assistant>{% if enable_thinking is defined and enable_thinking is false %}<think></think>{% endif %}";
        let limits = PromptLimits { max_tokens: 64, max_answer_tokens: 8 };
        let found = from_jinja(jinja, &json!({"bos_token": {"content": "<s>"}}), limits).unwrap();
        assert_eq!(
            found,
            Template::chat("<s><user>", "<end><assistant><think></think>", "<end><user>", limits)
        );
    }
}
