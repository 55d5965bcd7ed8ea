//! Input that means nothing, on which the heads learn to have no evidence.

use rand::{
    RngExt,
    seq::{IteratorRandom, SliceRandom},
};
use shared::{Passage, objective::Junk};

use super::real::Pool;
use crate::facts::Example;
use crate::invention::{Random, one_of, word};

const KEYS: &str = "abcdefghijklmnopqrstuvwxyz qwertyuiop asdfghjkl zxcvbnm 0123456789 !?#$%&*+=/<>.,;:-_~ abcdefxyz0123456789%$_";
const SMALL_TALK: &str = "hey|Good morning!|ok|yes|no thanks|Cheers, see you tomorrow.|haha|testing testing|I am so tired today.|\
    Nice work!|We went to the seaside on Sunday.|bye|This is a sentence.|My car needs new tyres.|Happy birthday!|hmm|\
    Don't forget the meeting.|I like trains|SELECT * FROM users;|print(x + 1)|Dear Sir or Madam,|sounds good to me|\
    The soup is too salty.|banana|Once upon a time there was a frog.|oops|You are very kind.|n/a";

fn gibberish(words: usize, pool: &Pool, random: &mut Random) -> String {
    let (style, keys) = (random.random_range(0..6), one_of(KEYS, ' ', random));
    let mashed = |random: &mut Random| -> String {
        (0..random.random_range(2..9)).filter_map(|_| keys.chars().choose(random)).collect()
    };
    let mut parts: Vec<String> = match style {
        0 => (0..words).map(|_| word(random)).collect(),
        1 => vec![mashed(random); words],
        2 => vec![mashed(random)[..1].repeat(3 * words)],
        3 => {
            let any_word =
                |random: &mut Random| pool.sentence(random).split(' ').choose(random).map(str::to_lowercase);
            (0..words + 3).filter_map(|_| any_word(random)).collect()
        }
        _ => (0..words).map(|_| mashed(random)).collect(),
    };
    parts.shuffle(random);
    parts.join(" ")
}

/// `example` with its question or its passages replaced.
pub fn spoil(example: &Example, pool: &Pool, random: &mut Random) -> Example {
    let words = random.random_range(1..8);
    let asking = |question| Example {
        question,
        junk: Some(Junk::Question),
        ..example.with("junk", example.ctxs.clone())
    };
    let showing = |ctxs| Example { junk: Some(Junk::Passages), ..example.with("junk", ctxs) };
    match random.random_range(0..10) {
        0..3 => asking(gibberish(words, pool, random) + one_of("||?", '|', random)),
        3..5 => asking(one_of(SMALL_TALK, '|', random).into()),
        5 => asking(pool.sentence(random).split(' ').take(12 + words).collect::<Vec<_>>().join(" ")),
        6..9 => showing(vec![Passage::untitled(gibberish(2 * words, pool, random))]),
        _ => without_passages(example),
    }
}

/// With nothing to read, retrieval has no evidence either way.
pub fn without_passages(example: &Example) -> Example {
    Example { junk: Some(Junk::Passages), ..example.with("no passage", Vec::new()) }
}
