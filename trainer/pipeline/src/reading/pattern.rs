//! Text from a pattern: `{a|b}` is one of its choices, `{2-9}` a number, and `{money}` one of a named list.

use std::collections::HashMap;

use rand::{RngExt, seq::IndexedRandom};

use crate::invention::{self, Random};

pub type Lists = HashMap<String, Vec<String>>;

pub fn expand(pattern: &str, lists: &Lists, random: &mut Random) -> String {
    let mut text = pattern.to_owned();
    // The last brace to open has no other inside it.
    while let Some(open) = text.rfind('{') {
        let close = open + text[open..].find('}').expect("the built-in patterns close their braces");
        let chosen = choose(&text[open + 1..close], lists, random);
        text.replace_range(open..=close, &chosen);
    }
    text
}

fn choose(inside: &str, lists: &Lists, random: &mut Random) -> String {
    let range =
        inside.split_once('-').and_then(|(low, high)| Some(low.parse::<u32>().ok()?..=high.parse().ok()?));
    match (range, lists.get(inside)) {
        (Some(range), _) => random.random_range(range).to_string(),
        (_, Some(list)) => list.choose(random).cloned().unwrap_or_default(),
        _ if ["name", "person"].contains(&inside) => invention::fill(&format!("{{{inside}}}"), random),
        _ => inside.split('|').collect::<Vec<_>>().choose(random).copied().unwrap_or_default().to_owned(),
    }
}
