//! A text's words, as answers are compared: without case, accents and most punctuation, but with
//! whatever changes their meaning.

use std::ops::Range;

use unicode_normalization::char::{canonical_combining_class, decompose_compatible, is_combining_mark};

/// After these, "a" is a letter whatever follows it.
const LABELS: &str = "annex appendix block class exhibit gate grade group hepatitis influenza model option part phase \
                      plan schedule section serie series side size tier type vitamin zone";
const STEM_CHARACTERS: usize = 5;
const NUMERALS: &str = "〇零一二两三四五六七八九十百千万萬亿億";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    Article,
    /// A capital A inside a sentence: an article in a title, and a letter elsewhere.
    ArticleOrLetter,
}

#[derive(Clone, Debug)]
pub struct Word {
    pub text: String,
    pub kind: Kind,
    /// Its bytes in the text.
    pub span: Range<usize>,
}

/// NFKD without accents, lower case, punctuation as space, no English articles, single spaces. What changes
/// the meaning stays: a number's sign and decimal point, the signs of `C++`, and the A of "vitamin A".
pub fn normalise(text: &str) -> String {
    telling_words(text).join(" ")
}

pub fn telling_words(text: &str) -> Vec<String> {
    words(text).into_iter().filter(|word| word.kind == Kind::Word).map(|word| word.text).collect()
}

/// The telling words by their first letters, which stands in for a stemmer.
pub fn stems(text: &str) -> Vec<String> {
    let stem = |mut word: String| {
        if word.len() > 3 && word.ends_with('s') && !word.ends_with("ss") {
            word.pop();
        }
        let end = word.char_indices().nth(STEM_CHARACTERS).filter(|_| !word.contains(char::is_numeric));
        word.truncate(end.map_or(word.len(), |(at, _)| at));
        word
    };
    telling_words(text).into_iter().map(stem).collect()
}

struct Folded<'a> {
    text: &'a str,
    /// Each with the first byte of the character that it came from.
    characters: Vec<(char, usize)>,
}

pub fn words(text: &str) -> Vec<Word> {
    let (folded, mut words, mut at) = (Folded::new(text), Vec::<Word>::new(), 0);
    while at < folded.characters.len() {
        let Some((word, end)) = folded.word_at(at, words.last()) else {
            at += 1;
            continue;
        };
        let kind = match word.as_str() {
            "an" | "the" => Kind::Article,
            "a" => folded.kind_of_a(at, words.last()),
            _ => Kind::Word,
        };
        words.push(Word { text: word, kind, span: folded.span(at..end) });
        at = end;
    }
    words
}

/// Kana's voicing, a virama and the marks of Thai and Lao make another word. Other marks are accents.
fn is_accent(c: char) -> bool {
    !matches!(canonical_combining_class(c), 0 | 8 | 9) && !('\u{e00}'..='\u{eff}').contains(&c)
}

/// Thai, Lao, Myanmar, Hangul, Khmer, kana and Han. No space shows where their words end, so each character is one.
pub fn is_unspaced(c: char) -> bool {
    matches!(u32::from(c), 0xe00..=0xeff | 0x1000..=0x109f | 0x1100..=0x11ff | 0x1780..=0x17ff | 0x3005..=0x30ff
        | 0x3400..=0x9fff | 0x2_0000..=0x3_ffff)
}

/// A Hangul syllable's vowel and final consonant count as marks of its first one.
fn is_mark(c: char) -> bool {
    is_combining_mark(c) || ('\u{1160}'..='\u{11ff}').contains(&c)
}

fn is_in_word(c: char) -> bool {
    (c.is_alphanumeric() || is_combining_mark(c)) && !is_unspaced(c)
}

impl<'a> Folded<'a> {
    fn new(text: &'a str) -> Self {
        let mut characters: Vec<(char, usize)> = Vec::with_capacity(text.len());
        for (at, original) in text.char_indices() {
            // 10² is not 102, nor 1½ eleven halves.
            let after_digit = text[..at].ends_with(|c: char| c.is_ascii_digit());
            match original {
                '⁰' | '¹' | '²' | '³' | '⁴'..='⁹' if after_digit => characters.push((' ', at)),
                '¼'..='¾' | '⅐'..='⅞' => characters.push((' ', at)),
                _ => {}
            }
            decompose_compatible(original, |c| match c {
                '♯' => characters.push(('#', at)),
                '⁄' => characters.push(('/', at)),
                _ if is_accent(c) => {}
                _ => characters.extend(c.to_lowercase().map(|c| (c, at))),
            });
        }
        Self { text, characters }
    }

    /// Outside the text there are spaces.
    fn get(&self, at: usize) -> char {
        self.characters.get(at).map_or(' ', |&(c, _)| c)
    }

    fn end_of(&self, from: usize, holds: impl Fn(char) -> bool) -> usize {
        from + self.characters[from..].iter().take_while(|&&(c, _)| holds(c)).count()
    }

    fn string(&self, range: Range<usize>) -> String {
        self.characters[range].iter().map(|&(c, _)| c).collect()
    }

    fn span(&self, range: Range<usize>) -> Range<usize> {
        let last = self.characters[range.end - 1].1;
        let later = self.characters[range.end..].iter().map(|&(_, at)| at).find(|&at| at > last);
        self.characters[range.start].1..later.unwrap_or(self.text.len())
    }

    /// The word that starts here, and its end.
    fn word_at(&self, start: usize, previous: Option<&Word>) -> Option<(String, usize)> {
        let first = self.get(start);
        if is_unspaced(first) && first.is_alphanumeric() {
            let end =
                self.end_of(start + 1, |c| is_mark(c) || NUMERALS.contains(first) && NUMERALS.contains(c));
            return Some((self.string(start..end), end));
        }
        let (mut word, mut at) = self.number_prefix(start, previous).unwrap_or((String::new(), start));
        while is_in_word(self.get(at)) {
            let (part, end) = match self.get(at).is_ascii_digit() {
                true => self.number(at, word.ends_with('.')),
                false => (self.get(at).into(), at + 1),
            };
            word += &part;
            at = end;
        }
        if word.is_empty() {
            return None;
        }
        // C++, C#, and the grades and blood types A+ and O−.
        let end = self.end_of(at, |c| matches!(c, '+' | '#' | '♭'));
        if word.ends_with(char::is_alphabetic) && end > at && (end > at + 1 || !is_in_word(self.get(end))) {
            return Some((word + &self.string(at..end), end));
        }
        let is_graded = ["a", "b", "c", "d", "o", "ab"].contains(&word.as_str());
        if is_graded
            && matches!(self.get(at), '-' | '−')
            && !is_in_word(self.get(at + 1))
            && self.get(at + 1) != '-'
        {
            return Some((word + "-", at + 1));
        }
        Some((word, at))
    }

    /// A minus sign or a bare decimal point before a number, and where its digits start.
    fn number_prefix(&self, start: usize, previous: Option<&Word>) -> Option<(String, usize)> {
        let before = self.get(start.wrapping_sub(1));
        if is_in_word(before) || "-–.%)°".contains(before) {
            return None;
        }
        let follows_number = previous.is_some_and(|word| word.text.ends_with(|c: char| c.is_ascii_digit()));
        let is_negative = matches!(self.get(start), '-' | '−') || self.get(start) == '–' && !follows_number;
        let mut at = start + usize::from(is_negative);
        at += usize::from(is_negative && "$€£¥₹".contains(self.get(at)));
        let has_point = self.get(at) == '.' && (is_negative || " ($€£".contains(before));
        at += usize::from(has_point);
        let prefix =
            [("-", is_negative), ("0.", has_point)].into_iter().filter_map(|(text, has)| has.then_some(text));
        self.get(at).is_ascii_digit().then(|| (prefix.collect(), at))
    }

    /// Digits with the marks between them, and their end.
    fn number(&self, start: usize, is_fraction: bool) -> (String, usize) {
        let digits_end = |from: usize| self.end_of(from, |c| c.is_ascii_digit());
        // The ends of the runs of digits that `mark` joins to the one that ends at `end`. Six are enough to tell.
        let runs = |end: usize, marks: &str| -> Vec<usize> {
            let next = |&end: &usize| {
                (marks.contains(self.get(end)) && self.get(end + 1).is_ascii_digit())
                    .then(|| digits_end(end + 1))
            };
            std::iter::successors(Some(end), next).take(7).collect()
        };
        let lengths = |ends: &[usize]| ends.windows(2).map(|pair| pair[1] - pair[0] - 1).collect::<Vec<_>>();
        let mut end = digits_end(start);
        let (mut number, is_short) = (self.string(start..end), end - start <= 3);
        if is_fraction {
            return (number, end);
        }

        let grouped = runs(end, ",'’");
        let is_listed =
            self.get(start.wrapping_sub(1)) == ',' && self.get(start.wrapping_sub(2)).is_ascii_digit();
        match lengths(&grouped)[..] {
            // India groups by two before the last three.
            [ref early @ .., 3]
                if is_short && number != "0" && early.iter().all(|length| matches!(length, 2 | 3)) =>
            {
                end = grouped[grouped.len() - 1];
                number = self.string(start..end).replace(|c: char| !c.is_ascii_digit(), "");
            }
            [length] if self.get(end) == ',' && !is_listed && (length < 3 || number == "0") => {
                return (format!("{number}.{}", self.string(end + 1..grouped[1])), grouped[1]);
            }
            _ => {}
        }

        let (dotted, timed, divided) = (runs(end, "."), runs(end, ":"), runs(end, "/"));
        // A fraction is one number, and a date three.
        let is_ratio =
            divided.len() == 2 && is_short && divided[1] - end <= 4 && self.get(start.wrapping_sub(1)) != '/';
        let last =
            dotted[dotted.len() - 1].max(timed[timed.len() - 1]).max(if is_ratio { divided[1] } else { end });
        let rest = self.string(end..last);
        // pandas writes the year 1931 as 1931.0.
        let is_whole = dotted.len() == 2 && rest[1..].bytes().all(|digit| digit == b'0');
        (if is_whole { number } else { number + &rest }, last)
    }

    fn kind_of_a(&self, at: usize, previous: Option<&Word>) -> Kind {
        let next = self.end_of(at + 1, |c| !c.is_alphanumeric());
        let is_last = next == self.characters.len() || ".,;:!?)&/".contains(self.get(at + 1));
        let is_lone_letter = |c: char, beside: char| c.is_ascii_alphabetic() && beside == ' ';
        let span = self.span(at..at + 1);
        let gap = previous.and_then(|word| self.text.get(word.span.end..span.start)).unwrap_or(".");
        let follows_label = gap.trim().is_empty()
            && previous
                .is_some_and(|word| word.text == "a" || LABELS.split(' ').any(|label| label == word.text));
        if is_last || follows_label || is_lone_letter(self.get(next), self.get(next + 1)) {
            Kind::Word
        } else if self.text[span].starts_with('A') && !gap.contains(['.', '!', '?', ':', '"', '“']) {
            Kind::ArticleOrLetter
        } else {
            Kind::Article
        }
    }
}

pub fn is_sign(c: char) -> bool {
    !c.is_whitespace() && !c.is_alphanumeric()
}
