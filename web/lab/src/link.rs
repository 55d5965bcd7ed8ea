//! The page's state as a URL fragment: `v=1&q=QUESTION&p=PASSAGE&off=PASSAGE&max-error=0.2`.

use crate::{Case, MAX_PASSAGES, Slot};

const VERSION: &str = "1";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Link {
    pub case: Case,
    pub max_error: Option<f64>,
}

impl Link {
    pub fn fragment(&self) -> String {
        let mut pairs = form_urlencoded::Serializer::new(String::new());
        pairs.append_pair("v", VERSION).append_pair("q", &self.case.question);
        let passages = &self.case.passages;
        let end = passages.iter().rposition(|slot| !slot.text.is_empty()).map_or(0, |last| last + 1);
        for slot in &passages[..end] {
            pairs.append_pair(if slot.off { "off" } else { "p" }, &slot.text);
        }
        pairs.extend_pairs(self.max_error.map(|limit| ("max-error", limit.to_string()))).finish()
    }

    /// `None` for a fragment that is no state, such as a chapter's anchor.
    pub fn parse(fragment: &str) -> Option<Result<Self, String>> {
        let pairs: Vec<_> = form_urlencoded::parse(fragment.trim_start_matches('#').as_bytes()).collect();
        let value = |wanted: &str| pairs.iter().find(|(key, _)| key == wanted).map(|(_, value)| &**value);
        let version = value("v")?;
        let slots: Vec<Slot> = (pairs.iter())
            .filter(|(key, _)| key == "p" || key == "off")
            .map(|(key, text)| Slot { text: text.to_string(), off: key == "off" })
            .collect();
        let limit =
            value("max-error").map(|text| text.parse().ok().filter(|share| (0.0..=1.0).contains(share)));
        Some(match value("q") {
            _ if version != VERSION => {
                Err("This link is from a newer version of the page. Reload, or ask for the text itself."
                    .into())
            }
            Some(question) if slots.len() <= MAX_PASSAGES && limit != Some(None) => {
                Ok(Self { case: Case::new(question, slots), max_error: limit.flatten() })
            }
            _ => Err("This link was cut or changed on its way. Ask for it again.".into()),
        })
    }
}
