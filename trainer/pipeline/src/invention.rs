//! Names and numbers that nobody can know, and other ways to type a question.

use rand::{RngExt, seq::IteratorRandom};

pub use rand::rngs::ChaCha8Rng as Random;

/// The share of questions that are typed another way.
const RETYPED: f64 = 0.25;

const OPENINGS: &str = "al bar bel cal cor dor dra el fen gal har ist jor kel lum mar nor or pel quin ros sar tal thorn ul vel wen yar zan ash brook cran glen mill oak stan wood";
const MIDDLES: &str = "a e i o en ar il um an or";
const ENDINGS: &str = "ton vik mere dale ra na mont holm by ria dor ven ssa th lo wick berg field gate port";
const GIVEN_NAMES: &str = "Anna Ben Carla David Elena Farid Grace Hugo Ingrid James Keiko Luis Maya Nadia Omar Priya Robert Sofia Tom Uma Victor Wei Yusuf Zoe";
const SURNAMES: &str = "Adams Baker Chen Diaz Evans Fischer Gupta Hall Ivanov Jones Kim Lopez Moreau Novak Patel Rossi Smith Tanaka Walsh";

pub fn one_of(words: &'static str, separator: char, random: &mut Random) -> &'static str {
    words.split(separator).choose(random).unwrap_or_default()
}

pub fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

pub fn word(random: &mut Random) -> String {
    let middle = if random.random_bool(0.5) { one_of(MIDDLES, ' ', random) } else { "" };
    [one_of(OPENINGS, ' ', random), middle, one_of(ENDINGS, ' ', random)].concat()
}

fn person(random: &mut Random) -> String {
    let surname = if random.random_bool(0.5) {
        capitalised(&word(random))
    } else {
        one_of(SURNAMES, ' ', random).into()
    };
    format!("{} {surname}", one_of(GIVEN_NAMES, ' ', random))
}

/// Fills `{name}`, `{person}`, `{year}` and `{number}`.
pub fn fill(pattern: &str, random: &mut Random) -> String {
    pattern
        .replace("{name}", &capitalised(&word(random)))
        .replace("{person}", &person(random))
        .replace("{year}", &random.random_range(1700..2020).to_string())
        .replace("{number}", &random.random_range(12..400).to_string())
}

/// In lower case or without its question mark, or tidied if it was typed so.
pub fn retyped(question: &str, random: &mut Random) -> String {
    let bare = question.trim_end_matches('?');
    match random.random_range(0..3) {
        _ if !random.random_bool(RETYPED) => question.to_owned(),
        _ if question == question.to_lowercase() => format!("{}?", capitalised(bare)),
        0 => question.to_lowercase(),
        1 => bare.to_owned(),
        _ => bare.to_lowercase(),
    }
}
