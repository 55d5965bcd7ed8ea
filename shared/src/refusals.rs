//! The other ways in which a system, or a person who fills in a sheet, says "I don't know".

use crate::words::normalise;

/// A text that is only this.
#[rustfmt::skip]
const WHOLE: [&str; 18] = [
    "i do not know", "do not know", "idk", "i am not sure", "not sure", "unknown", "unanswerable", "not answerable",
    "no answer", "no information", "not found", "not mentioned", "not specified", "not stated", "not available",
    "not applicable", "cannot answer", "there is no answer",
];

/// A text that opens with this. "passage" stands for any of [`SOURCES`].
#[rustfmt::skip]
const OPENINGS: [&str; 32] = [
    "i do not know answer", "i do not know passage", "i do not know who", "i do not know what", "i do not know when",
    "i do not know where", "i do not know which", "i do not know how", "i do not know because",
    "i do not have enough", "i do not have information", "i cannot answer", "i cannot determine", "i cannot find answer",
    "i could not find", "i am unable to", "not enough information", "there is not enough information",
    "there is no information", "insufficient information", "cannot be answered", "cannot be determined",
    "passage does not say", "passage does not mention", "passage does not contain", "passage does not provide",
    "passage does not specify", "passage does not state", "not in passage", "not found in passage", "not mentioned in passage",
    "not stated in passage",
];

#[rustfmt::skip]
const SOURCES: [&str; 12] = [
    "context", "doc", "docs", "document", "documents", "documentation", "manual", "passage", "passages", "source",
    "sources", "text",
];
#[rustfmt::skip]
const FILLERS: [&str; 14] =
    ["sorry", "unfortunately", "provided", "given", "retrieved", "this", "these", "that", "our", "based", "on", "from", "question", "it"];
/// After these comes a guess, which is an answer.
const HEDGES: [&str; 6] = ["but", "however", "maybe", "perhaps", "probably", "though"];

#[rustfmt::skip]
const SPELT_OUT: [(&str, &str); 13] = [
    (" don t ", " do not "), (" dont ", " do not "), (" doesn t ", " does not "), (" can t ", " cannot "),
    (" can not ", " cannot "), (" couldn t ", " could not "), (" isn t ", " is not "), (" i m ", " i am "),
    (" i am sorry but ", " "), (" sorry but ", " "), (" i am sorry ", " "), (" passage do not ", " passage does not "),
    (" answer is not ", " not "),
];

/// The wording that `text` declines to answer in, if it does.
pub fn refusal_wording(text: &str) -> Option<&'static str> {
    let sourced = normalise(text);
    let sourced: Vec<&str> =
        sourced.split(' ').map(|word| if SOURCES.contains(&word) { "passage" } else { word }).collect();
    let spelt = SPELT_OUT
        .iter()
        .fold(format!(" {} ", sourced.join(" ")), |text, (short, long)| text.replace(short, long));
    let words: Vec<&str> = spelt.split_whitespace().filter(|word| !FILLERS.contains(word)).collect();
    if words.iter().any(|word| HEDGES.contains(word)) {
        return None;
    }
    let wording = |words: &[&str]| {
        let text = words.join(" ") + " ";
        let opens = |wording: &&str| text.strip_prefix(wording).is_some_and(|rest| rest.starts_with(' '));
        WHOLE
            .into_iter()
            .find(|wording| text.trim_end() == *wording)
            .or_else(|| OPENINGS.into_iter().find(opens))
    };
    // "Based on the context, I don't know."
    wording(&words).or_else(|| wording(words.strip_prefix(&["passage"])?))
}
