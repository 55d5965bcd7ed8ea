//! A list or an object written inside a text, as JSON, Python or NumPy prints it.

use std::{borrow::Cow, iter::Peekable, str::Chars};

use serde_json::Value;

use crate::numbers::parse_as_text;

/// What `value` stands for. `None` if it begins as a list and is not one, as in a cell that was cut short.
pub fn unpacked(value: &Value) -> Option<Cow<'_, Value>> {
    let Some(text) = value.as_str().map(str::trim) else { return Some(Cow::Borrowed(value)) };
    let is_tuple = text.starts_with("('") && text.ends_with(')');
    let Some(inside) = text.strip_prefix(['[', '{']).or(is_tuple.then(|| &text[1..])) else {
        return Some(Cow::Borrowed(value));
    };
    let python = if is_tuple { format!("[{text}]") } else { text.to_owned() };
    let parsed = parse_as_text(text).ok().or_else(|| parse_as_text(&python_as_json(&python)?).ok());
    let looks_listed = ["'", "\"", "“", "‘", "{'", "{\"", "Document("]
        .iter()
        .any(|start| inside.trim_start().starts_with(start));
    parsed.map(Cow::Owned).or((!looks_listed || is_tuple).then_some(Cow::Borrowed(value)))
}

fn python_as_json(text: &str) -> Option<String> {
    let (mut json, mut rest) = (String::new(), text.chars().peekable());
    while let Some(first) = rest.next() {
        let token = match first {
            '\'' | '"' => Value::from(quoted(&mut rest, first)?).to_string(),
            '[' | ']' | '{' | '}' | ':' => first.to_string(),
            // NumPy leaves commas out, so all are put in anew.
            ',' | '(' | ')' => continue,
            _ if first.is_whitespace() => continue,
            _ => {
                let more =
                    std::iter::from_fn(|| rest.next_if(|&c| c.is_alphanumeric() || "._=+-".contains(c)));
                match [first].into_iter().chain(more).collect::<String>().as_str() {
                    "None" | "nan" => "null".into(),
                    word @ ("True" | "False") => word.to_lowercase(),
                    word if word == "array" || word.starts_with("dtype=") || word.starts_with("np.") => {
                        continue;
                    }
                    word => word.to_owned(),
                }
            }
        };
        if !json.is_empty() && !json.ends_with(['[', '{', ':']) && !token.starts_with([']', '}', ':']) {
            json.push(',');
        }
        json += &token;
    }
    Some(json)
}

fn quoted(rest: &mut Peekable<Chars<'_>>, quote: char) -> Option<String> {
    let mut text = String::new();
    loop {
        text.push(match rest.next()? {
            '\\' => match rest.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'x' => coded(rest, 2)?,
                'u' => coded(rest, 4)?,
                'U' => coded(rest, 8)?,
                other => other,
            },
            other if other == quote => return Some(text),
            other => other,
        });
    }
}

fn coded(rest: &mut Peekable<Chars<'_>>, digits: usize) -> Option<char> {
    char::from_u32(u32::from_str_radix(&rest.take(digits).collect::<String>(), 16).ok()?)
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Option<Value> {
        unpacked(&text.into()).map(Cow::into_owned)
    }

    #[test]
    fn lists_are_read_and_brackets_in_prose_are_not() {
        let pandas = r#"{'text': array(["Hell's Kitchen", 'a\xa0b'], dtype=object), 'answer_start': array([3, 9], dtype=int32)}"#;
        assert_eq!(
            read(pandas),
            Some(json!({"text": ["Hell's Kitchen", "a\u{a0}b"], "answer_start": [3, 9]}))
        );
        for printed in ["['a'\n 'b']", "('a', 'b')", "[np.str_('a'), np.str_('b')]"] {
            assert_eq!(read(printed), Some(json!(["a", "b"])));
        }
        assert_eq!(read("[{'title': None, 'top': True},]"), Some(json!([{"title": null, "top": true}])));
        for prose in ["[1] Smith 2001", "[CLS]", "{x}"] {
            assert_eq!(read(prose), Some(json!(prose)));
        }
        assert_eq!(read("['cut', 'sho"), None);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_printed_list_comes_back_and_no_part_of_it_panics(texts in vec(r#"[\[\]'",\\\n é😀:a]{0,6}"#, 0..4), gap in ", | ") {
            let quote = |text: &String| format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'").replace('\n', r"\n"));
            let printed = format!("[{}]", texts.iter().map(quote).collect::<Vec<_>>().join(&gap));
            prop_assert_eq!(read(&printed), Some(json!(texts)));
            for (at, _) in printed.char_indices() {
                prop_assert!(read(&printed[..at]).is_none_or(|value| value.is_string()));
            }
        }
    }
}
