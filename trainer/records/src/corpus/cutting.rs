//! A document as passages that end where its sentences do.

use unicode_segmentation::UnicodeSegmentation;

/// Each has at most `limit` words. A blank line parts paragraphs, and a single line break is a space.
pub fn cut(text: &str, limit: usize) -> Vec<String> {
    let lines: Vec<&str> = text.lines().map(str::trim).collect();
    let mut passages: Vec<Vec<String>> = Vec::new();
    for paragraph in lines.split(|line| line.is_empty()).map(|lines| lines.join(" ")) {
        let words: Vec<&str> = paragraph.split_whitespace().collect();
        let pieces: Vec<Vec<&str>> = match words.len() <= limit {
            true => vec![words],
            false => paragraph
                .split_sentence_bounds()
                .map(|sentence| sentence.split_whitespace().collect())
                .collect(),
        };
        for piece in pieces.iter().flat_map(|piece| piece.chunks(limit)) {
            let words = piece.iter().map(|&word| word.to_owned());
            match passages.last_mut() {
                Some(last) if last.len() + piece.len() <= limit => last.extend(words),
                _ => passages.push(words.collect()),
            }
        }
    }
    passages.iter().map(|words| words.join(" ")).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_paragraph_stays_whole_if_it_can_and_else_its_sentences_do() {
        let text = "Title\r\n\r\nOne two\nthree. Four five six seven.\n\nA b. C d.";
        assert_eq!(cut(text, 5), ["Title One two three.", "Four five six seven.", "A b. C d."]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn nothing_is_lost_and_no_passage_is_too_long(text in "[aB.?é。 \n\r]{0,80}", limit in 1..9usize) {
            let passages = cut(&text, limit);
            prop_assert!(passages.iter().all(|passage| (1..=limit).contains(&passage.split(' ').count())));
            prop_assert_eq!(passages.concat().replace(' ', ""), text.split_whitespace().collect::<String>());
        }
    }
}
