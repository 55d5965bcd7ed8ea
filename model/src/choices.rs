//! The tokens that guided decoding allows next.

use shared::{answers::ABSTENTION, decision::quotable_edges};

use crate::{Error, Prompter};

const YES_OR_NO: [&str; 4] = ["yes", "no", "Yes", "No"];
/// Quotations tokenised from each start for each token decoded. It keeps them ahead, since a word is at least a token.
const QUOTATIONS_PER_TOKEN: usize = 2;

/// The quotations that start at one place. A passage has too many to tokenise, so each is only when decoding nears its end.
struct Start<'a> {
    /// From the shortest.
    waiting: Box<dyn Iterator<Item = &'a str> + Send + 'a>,
    tokenised: Vec<Vec<u32>>,
}

pub(crate) struct Choices<'a> {
    prompter: &'a Prompter,
    starts: Vec<Start<'a>>,
    barred_first_token: Option<u32>,
}

impl<'a> Start<'a> {
    fn of(texts: impl Iterator<Item = &'a str> + Send + 'a) -> Self {
        Self { waiting: Box::new(texts), tokenised: Vec::new() }
    }

    fn all_in(line: &'a str) -> impl Iterator<Item = Self> {
        let [starts, ends] = quotable_edges(line);
        let ends: std::sync::Arc<[usize]> = ends.into();
        starts.into_iter().map(move |start| {
            let (first, ends) = (ends.partition_point(|&end| end <= start), ends.clone());
            Self::of((first..ends.len()).map(move |at| &line[start..ends[at]]))
        })
    }
}

impl<'a> Choices<'a> {
    pub fn abstention(prompter: &'a Prompter) -> Self {
        Self { prompter, starts: vec![Start::of([ABSTENTION].into_iter())], barred_first_token: None }
    }

    /// Whole words from one line of the passages.
    pub fn words_of(prompter: &'a Prompter, passages: &'a [String]) -> Self {
        let starts = passages.iter().flat_map(|passage| passage.lines()).flat_map(Start::all_in);
        Self { prompter, starts: starts.collect(), barred_first_token: None }
    }

    /// Those, or yes or no.
    pub fn quotations(prompter: &'a Prompter, passages: &'a [String]) -> Result<Self, Error> {
        let mut starts = Self::words_of(prompter, passages).starts;
        starts.extend(YES_OR_NO.map(|word| Start::of([word].into_iter())));
        // A model that leans to "I don't know" would otherwise quote any sentence that starts with "I".
        let [abstaining, agreeing] = [prompter.answer(ABSTENTION)?[0], prompter.answer(YES_OR_NO[0])?[0]];
        Ok(Self { prompter, starts, barred_first_token: Some(abstaining).filter(|&token| token != agreeing) })
    }

    /// Each call's `tokens` are the last one's and one of the tokens that it gave.
    pub fn after(&mut self, tokens: &[u32]) -> Result<Vec<u32>, Error> {
        let mut next = Vec::new();
        for Start { waiting, tokenised } in &mut self.starts {
            for text in waiting.take(QUOTATIONS_PER_TOKEN) {
                tokenised.push(self.prompter.answer(text)?);
            }
            tokenised.retain(|answer| answer.starts_with(tokens));
            next.extend(tokenised.iter().filter_map(|answer| answer.get(tokens.len())));
        }
        self.starts.retain(|start| !start.tokenised.is_empty());
        next.retain(|&token| !tokens.is_empty() || Some(token) != self.barred_first_token);
        Ok(next)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::{Config, Ending, PromptLimits, Template};

    /// Every answer that some model could give.
    fn reachable(passage: &str) -> BTreeSet<String> {
        let config = Config::parse(include_bytes!("../../tests/fixtures/qwen3/config.json")).unwrap();
        let template = Template::plain(PromptLimits { max_tokens: 128, max_answer_tokens: 64 });
        let prompter =
            Prompter::new(include_bytes!("../../tests/fixtures/qwen3/tokenizer.json"), &config, template)
                .unwrap();
        let (passages, mut open, mut found) = ([passage.to_owned()], vec![Vec::new()], BTreeSet::new());
        while let Some(tokens) = open.pop() {
            if let Some(answer) = prompter.finished_answer(&tokens) {
                found.insert(answer);
                continue;
            }
            let mut choices = Choices::quotations(&prompter, &passages).unwrap();
            let next = (0..=tokens.len())
                .map(|length| choices.after(&tokens[..length]).unwrap())
                .fold(Vec::new(), |_, last| last);
            assert!(!next.is_empty(), "{tokens:?} leads nowhere");
            open.extend(BTreeSet::from_iter(next).into_iter().map(|token| [&tokens[..], &[token]].concat()));
        }
        found.retain(|answer| !YES_OR_NO.contains(&&**answer));
        found
    }

    #[test]
    fn an_answer_is_whole_words_of_one_line() {
        let expected = [
            "aplastic",
            "aplastic anaemia",
            "anaemia",
            "12,300",
            "$12,300",
            "12,300.",
            "$12,300.",
            "é",
            "é 東",
            "é 東京",
            "東",
            "東京",
            "京",
        ];
        assert_eq!(reachable("aplastic anaemia\n$12,300.\né 東京"), expected.map(String::from).into());
    }
}
