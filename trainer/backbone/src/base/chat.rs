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

/// `settings` are those of `tokenizer_config.json`.
pub fn special_token(settings: &Value, name: &str) -> String {
    settings[name].as_str().or(settings[name]["content"].as_str()).unwrap_or_default().to_owned()
}

/// As in transformers, the template's own file comes before the one in the settings.
pub fn template(source: &Source, settings: &Value, limits: PromptLimits) -> Result<Template> {
    // A cached model needs no network.
    let file = source
        .optional("chat_template.jinja")
        .or_else(|error| in_settings(settings).map(|_| None).ok_or(error));
    let jinja = match file? {
        Some(path) => String::from_utf8(files::read(&path)?).map_err(unusable)?,
        None => in_settings(settings).ok_or_else(|| unusable("none is among its files"))?.to_owned(),
    };
    from_jinja(&jinja, settings, limits)
}

fn in_settings(settings: &Value) -> Option<&str> {
    let given = &settings["chat_template"];
    given
        .as_str()
        .or_else(|| given.as_array()?.iter().find(|one| one["name"] == "default")?["template"].as_str())
}

/// A prompt must not change from day to day. This is the date that Llama's templates fall back on.
fn fixed_date(format: String) -> String {
    let parts = [("%d", "26"), ("%m", "07"), ("%b", "Jul"), ("%B", "July"), ("%Y", "2024")];
    parts.into_iter().fold(format, |text, (code, part)| text.replace(code, part))
}

fn from_jinja(jinja: &str, config: &Value, limits: PromptLimits) -> Result<Template> {
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_function("strftime_now", fixed_date);
    // transformers' own tag only marks what the assistant says.
    let jinja = ["{%", "{%-"].into_iter().fold(jinja.to_owned(), |jinja, open| {
        jinja
            .replace(&format!("{open} generation "), &format!("{open} if true "))
            .replace(&format!("{open} endgeneration "), &format!("{open} endif "))
    });
    let token = |name: &str| special_token(config, name);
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
        environment.render_str(&jinja, values).map_err(unusable)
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
    fn a_list_of_templates_gives_its_default_and_its_marks_change_nothing() {
        let jinja = "{{ strftime_now('%d %B %Y') }}{% for m in messages %}{% generation %}<{{ m.content }}>{%- endgeneration %}{% endfor %}";
        let settings = json!({"chat_template": [{"name": "tool_use", "template": "?"}, {"name": "default", "template": jinja}]});
        let limits = PromptLimits { max_tokens: 64, max_answer_tokens: 8 };
        let found = from_jinja(in_settings(&settings).unwrap(), &settings, limits).unwrap();
        assert_eq!(found, Template::chat("26 July 2024<", ">", "><", limits));
    }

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
