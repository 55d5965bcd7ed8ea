//! Text to tokens and back: the one prompt builder of labelling, training, evaluation and the page.

use shared::{LeftOut, Passage, Query};
use tokenizers::{Encoding, NormalizedString, Tokenizer};

use crate::{
    Config, Demonstration, Ending, Error, PromptText, Template, TemplateKind, bundle::TOKENIZER_FILE as FILE,
    demonstrations,
};

const QUOTED_CHARACTERS: usize = 40;

pub struct Prompter {
    /// Reads special tokens' names as ordinary text, so that a user's text cannot end a turn.
    tokenizer: Tokenizer,
    template: Template,
    special_tokens: Vec<(String, u32)>,
    /// The tokenizer's BOS, unless the template writes its own.
    start: Vec<u32>,
    end_tokens: Vec<u32>,
    /// The most tokens in a prompt without demonstrations, and its answer.
    window: usize,
}

/// Collects text up to each special token, so the ids are those of the whole string.
struct Builder<'a> {
    prompter: &'a Prompter,
    ids: Vec<u32>,
    pending: String,
}

impl Builder<'_> {
    fn text(&mut self, text: &str) -> &mut Self {
        self.pending.push_str(text);
        self
    }

    /// A part of the template, in which special tokens count.
    fn frame(&mut self, mut frame: &str) -> Result<&mut Self, Error> {
        let specials = &self.prompter.special_tokens;
        let first_special = |text: &str| {
            let found = specials.iter().filter_map(|(name, id)| Some((text.find(name)?, name.len(), *id)));
            found.min_by_key(|&(at, length, _)| (at, std::cmp::Reverse(length)))
        };
        while let Some((at, length, id)) = first_special(frame) {
            self.text(&frame[..at]).flush()?;
            self.ids.push(id);
            frame = &frame[at + length..];
        }
        Ok(self.text(frame))
    }

    fn turn(&mut self, shown: &PromptText) -> Result<&mut Self, Error> {
        let template = &self.prompter.template;
        for passage in &shown.passages {
            self.frame(&template.passage_prefix)?.text(passage).frame(&template.passage_suffix)?;
        }
        self.frame(&template.question_prefix)?.text(&shown.question).frame(&template.answer_cue)
    }

    fn flush(&mut self) -> Result<&[u32], Error> {
        self.ids.extend(self.prompter.encode(&std::mem::take(&mut self.pending))?.get_ids());
        Ok(&self.ids)
    }
}

/// With accents composed, as the model met them in training, however the text was typed.
fn one_line(text: &str) -> String {
    NormalizedString::from(text).nfc().get().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The rows of a table and the cells of a row stay apart. Blank lines go, since one ends a turn.
fn in_lines(text: &str) -> String {
    let row = |line: &str| line.trim_end().split('\t').map(one_line).collect::<Vec<_>>().join("\t");
    let rows: Vec<String> = text.split(['\n', '\r']).map(row).filter(|row| !row.is_empty()).collect();
    rows.join("\n")
}

fn passage_text(passage: &Passage, line_breaks: bool) -> Option<String> {
    let parts = [
        one_line(&passage.title),
        if line_breaks { in_lines(&passage.text) } else { one_line(&passage.text) },
    ];
    let parts: Vec<String> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    // A title in the first line would shift a table's header.
    (!parts.is_empty())
        .then(|| parts.join(if parts.iter().any(|part| part.contains('\n')) { "\n" } else { ": " }))
}

impl Prompter {
    pub fn new(tokenizer_json: &[u8], config: &Config, template: Template) -> Result<Self, Error> {
        let damaged = |error| Error::damaged(FILE, error);
        let mut tokenizer = Tokenizer::from_bytes(tokenizer_json).map_err(damaged)?;
        tokenizer.with_padding(None).with_truncation(None).map_err(damaged)?;
        tokenizer.set_encode_special_tokens(true);
        if let Some(id) =
            tokenizer.get_vocab(true).into_values().max().filter(|&id| id as usize >= config.vocabulary)
        {
            return Err(Error::damaged(
                FILE,
                format!("it has token {id}, and the model only {}", config.vocabulary),
            ));
        }
        let added = tokenizer.get_added_tokens_decoder().into_iter();
        let special = added.filter(|(_, token)| token.special && !token.content.is_empty());
        let special_tokens: Vec<(String, u32)> = special.map(|(id, token)| (token.content, id)).collect();
        let probe = tokenizer.encode("a", template.kind != TemplateKind::Chat).map_err(damaged)?;
        let leading = probe.get_special_tokens_mask().iter().take_while(|&&added| added == 1).count();
        Ok(Self {
            start: probe.get_ids()[..leading].to_vec(),
            end_tokens: special_tokens
                .iter()
                .map(|&(_, id)| id)
                .chain(config.end_tokens.iter().copied())
                .collect(),
            window: template.limits.max_tokens.min(config.window),
            tokenizer,
            template,
            special_tokens,
        })
    }

    pub fn template(&self) -> &Template {
        &self.template
    }

    /// Raises the length limit until each of `answers` fits with a little to spare, as far as a quarter of the
    /// window. Returns the limit.
    pub fn make_room_for<'a>(&mut self, answers: impl IntoIterator<Item = &'a str>) -> Result<usize, Error> {
        let mut longest = 0;
        for answer in answers {
            longest = longest.max(self.answer(answer)?.len());
        }
        let limit = &mut self.template.limits.max_answer_tokens;
        if longest > *limit {
            *limit = (longest + longest / 8).next_multiple_of(8).min(self.window / 4).max(*limit);
        }
        Ok(*limit)
    }

    /// Trims the passages from the end until the prompt fits. The question is never trimmed.
    pub fn fit(&self, query: &Query) -> Result<PromptText, Error> {
        self.fit_within(query, 0, usize::MAX)
    }

    /// As [`Self::fit`], leaving out all but the first `most_passages`.
    pub fn fit_first(&self, query: &Query, most_passages: usize) -> Result<PromptText, Error> {
        self.fit_within(query, 0, most_passages)
    }

    /// As [`Self::fit`], leaving room for a given answer that may be longer than a generated one.
    pub fn fit_beside(&self, query: &Query, answer_tokens: usize) -> Result<PromptText, Error> {
        self.fit_within(query, answer_tokens, usize::MAX)
    }

    fn fit_within(
        &self,
        query: &Query,
        answer_tokens: usize,
        most_passages: usize,
    ) -> Result<PromptText, Error> {
        let answer = answer_tokens.max(self.template.limits.max_answer_tokens);
        let budget = self.window.saturating_sub(answer);
        let numbered = (1..).zip(&query.passages);
        let (numbers, lines): (Vec<usize>, Vec<String>) = numbered
            .filter_map(|(number, passage)| Some((number, passage_text(passage, self.template.line_breaks)?)))
            .unzip();
        // Passages that begin past the budget go first, so that a long list is encoded only once.
        let lengths = lines.iter().map(|line| Ok(self.encode(line)?.len()));
        let lengths = lengths.collect::<Result<Vec<usize>, Error>>()?;
        let starts = lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length)));
        let reached = starts.take_while(|&start| start < budget).count().min(most_passages);
        let mut shown = PromptText::new(&one_line(&query.question), &[]);
        shown.passages = lines[..reached].to_vec();
        self.trim(&mut shown, answer)?;

        for (at, line) in lines.iter().enumerate() {
            let read = shown.passages.get(at).map_or("", String::as_str);
            if read.len() < line.len() {
                shown.left_out.push(LeftOut {
                    passage: numbers[at],
                    whole: read.is_empty(),
                    tokens: lengths[at].saturating_sub(self.encode(read)?.len()),
                    from: one_line(&line[read.len()..]).chars().take(QUOTED_CHARACTERS).collect(),
                });
            }
        }
        Ok(shown)
    }

    fn trim(&self, shown: &mut PromptText, answer: usize) -> Result<(), Error> {
        let budget = self.window.saturating_sub(answer);
        loop {
            let tokens = self.prompt(&[], shown)?.len();
            if tokens <= budget {
                return Ok(());
            }
            let Some(mut last) = shown.passages.pop() else {
                return Err(Error::TooLong { question: tokens, answer, window: self.window });
            };
            let encoding = self.encode(&last)?;
            let kept = encoding.len().saturating_sub(tokens - budget);
            let cut = encoding.get_offsets().get(kept).map_or(0, |&(start, _)| start);
            last.truncate(last.floor_char_boundary(cut.min(last.len() - 1)));
            if kept > 0 && !last.trim_end().is_empty() {
                shown.passages.push(last.trim_end().to_owned());
            }
        }
    }

    /// It ends before the answer's leading space, so every answer follows the same ids.
    pub fn prompt(&self, demonstrations: &[Demonstration], shown: &PromptText) -> Result<Vec<u32>, Error> {
        let template = &self.template;
        let mut builder = self.builder(self.start.clone());
        builder.frame(&template.opening)?;
        for example in demonstrations {
            builder
                .turn(&example.shown)?
                .text(&template.answer_prefix)
                .text(&example.answer)
                .frame(&template.turn_gap)?;
        }
        match builder.turn(shown)?.flush()? {
            [] => Err(Error::damaged(FILE, "it gives no token for the prompt")),
            ids => Ok(ids.to_vec()),
        }
    }

    /// The question alone, after examples that show an untrained model to answer in a few words.
    pub fn memory_prompt(&self, shown: &PromptText) -> Result<Vec<u32>, Error> {
        let examples =
            self.template.memory_demonstrations().unwrap_or_else(|| demonstrations::closed_book().into());
        self.prompt(&examples, &shown.closed_book())
    }

    /// An answer's tokens, ending with the stop token.
    pub fn answer(&self, text: &str) -> Result<Vec<u32>, Error> {
        let spaced = format!("{}{}", self.template.answer_prefix, one_line(text));
        let mut ids = self.encode(spaced.trim_end())?.get_ids().to_vec();
        let mut ending = self.builder(Vec::new());
        let ending = ending.frame(&self.template.stop)?.flush()?;
        let stop = ending
            .iter()
            .find(|id| self.end_tokens.contains(id))
            .or(ending.first())
            .or(self.end_tokens.first());
        ids.push(*stop.ok_or_else(|| Error::damaged(FILE, "it has no token that ends an answer"))?);
        Ok(ids)
    }

    /// The text of `tokens`, and whether the model ended it, with an end token or a line break. Line breaks
    /// are sought in the text, since many tokens hold one.
    fn decode(&self, tokens: &[u32]) -> (String, bool) {
        let ended = tokens.last().is_some_and(|token| self.end_tokens.contains(token));
        let text =
            self.tokenizer.decode(&tokens[..tokens.len() - usize::from(ended)], true).unwrap_or_default();
        let ended = ended || text.contains('\n');
        (text, ended)
    }

    fn builder(&self, ids: Vec<u32>) -> Builder<'_> {
        Builder { prompter: self, ids, pending: String::new() }
    }

    fn encode(&self, text: &str) -> Result<Encoding, Error> {
        self.tokenizer.encode(text, false).map_err(|error| Error::damaged(FILE, error))
    }
}

impl Ending for Prompter {
    fn finished_answer(&self, tokens: &[u32]) -> Option<String> {
        let (text, ended) = self.decode(tokens);
        let finished = ended || tokens.len() >= self.template.limits.max_answer_tokens;
        finished.then(|| text.lines().next().unwrap_or_default().trim().to_owned())
    }

    fn is_cut(&self, tokens: &[u32]) -> bool {
        !self.decode(tokens).1
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::PromptLimits;

    #[test]
    fn a_passage_keeps_its_rows_and_cells() {
        let table = Passage { title: "Prices".into(), text: "\tPrice \t Qty\r\n\r\n  Lamp\t\t4 \n".into() };
        assert_eq!(passage_text(&table, true).unwrap(), "Prices\n\tPrice\tQty\nLamp\t\t4");
        assert_eq!(passage_text(&table, false).unwrap(), "Prices: Price Qty Lamp 4");
        let sentence = Passage { title: "Lamp".into(), text: " It is  red.\n".into() };
        assert_eq!(passage_text(&sentence, true), passage_text(&sentence, false));
        assert_eq!(passage_text(&Passage::untitled("\t\n \n"), true), None);
    }

    #[test]
    fn an_answer_ends_at_any_token_with_a_line_break() {
        let config = Config::parse(include_bytes!("../../tests/fixtures/qwen3/config.json")).unwrap();
        let template = Template::plain(PromptLimits { max_tokens: 64, max_answer_tokens: 16 });
        let prompter =
            Prompter::new(include_bytes!("../../tests/fixtures/qwen3/tokenizer.json"), &config, template)
                .unwrap();
        let ids = |text: &str| prompter.encode(text).unwrap().get_ids().to_vec();
        assert!(ids("\n\n").len() == 1 && ids("\n\n") != ids("\n"));
        for ending in [ids("\n"), ids("\n\n"), config.end_tokens.clone()] {
            assert_eq!(prompter.finished_answer(&[ids(" 1931"), ending].concat()).as_deref(), Some("1931"));
        }
        assert_eq!(prompter.finished_answer(&ids(" 1931")), None);
    }
}
