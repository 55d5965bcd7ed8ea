//! Text to tokens and back: the one prompt builder of labelling, training, evaluation and the page.

use shared::{LeftOut, Passage, Query};
use tokenizers::{Encoding, Tokenizer};

use crate::{
    Config, Demonstration, Ending, Error, PromptText, Template, TemplateKind,
    bundle::TOKENIZER_FILE as FILE,
    demonstrations,
    prompt_text::{one_line, passage_text},
};

const QUOTED_CHARACTERS: usize = 40;
/// Text is not tokenised beyond so many bytes for each token of the window, and what is left is taken to have a token in every few.
const MOST_BYTES_IN_A_TOKEN: usize = 32;
const USUAL_BYTES_IN_A_TOKEN: usize = 4;

pub struct Prompter {
    /// Reads special tokens' names as ordinary text, so that a user's text cannot end a turn.
    tokenizer: Tokenizer,
    template: Template,
    special_tokens: Vec<(String, u32)>,
    /// Those that take the space after them.
    stripping_tokens: Vec<u32>,
    /// SentencePiece puts a space before a text. Whether this one does so at its start, and after a special token.
    adds_space: [bool; 2],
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
    /// The pending text goes on from something, so it gets no space before it.
    goes_on: bool,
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
            self.goes_on = !self.prompter.adds_space[1];
            if self.prompter.stripping_tokens.contains(&id) {
                frame = frame.trim_start();
            }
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
        let (prompter, text) = (self.prompter, std::mem::take(&mut self.pending));
        // Such tokenizers never join a line break to a word, so one can take the space.
        let anchor = if self.goes_on && prompter.adds_space[0] { "\n" } else { "" };
        let skipped = prompter.encode(anchor)?.len();
        self.ids.extend(prompter.encode(&format!("{anchor}{text}"))?.get_ids().iter().skip(skipped));
        Ok(&self.ids)
    }
}

impl Prompter {
    pub fn new(tokenizer_json: &[u8], config: &Config, template: Template) -> Result<Self, Error> {
        let damaged = |error| Error::damaged(FILE, error);
        let mut tokenizer = Tokenizer::from_bytes(tokenizer_json).map_err(damaged)?;
        tokenizer.with_padding(None).with_truncation(None).map_err(damaged)?;

        if let Some(id) =
            tokenizer.get_vocab(true).into_values().max().filter(|&id| id as usize >= config.vocabulary)
        {
            return Err(Error::damaged(
                FILE,
                format!("it has token {id}, and the model only {}", config.vocabulary),
            ));
        }
        let added = tokenizer.get_added_tokens_decoder().into_iter();
        let mut special: Vec<_> =
            added.filter(|(_, token)| token.special && !token.content.is_empty()).collect();
        special.sort_by_key(|&(id, _)| id);
        let stripping_tokens = special.iter().filter(|(_, token)| token.rstrip).map(|&(id, _)| id).collect();
        let special_tokens: Vec<(String, u32)> =
            special.into_iter().map(|(id, token)| (token.content, id)).collect();
        let adds_space = ["", special_tokens.first().map_or("", |(name, _)| name)].map(|before| {
            let encoded = tokenizer.encode(format!("{before}a"), false);
            encoded.is_ok_and(|it| it.get_tokens().iter().any(|token| token.starts_with('▁')))
        });
        tokenizer.set_encode_special_tokens(true);
        let has_own_start = template.kind == TemplateKind::Chat
            || special_tokens.iter().any(|(name, _)| template.opening.starts_with(name));
        let probe = tokenizer.encode("a", !has_own_start).map_err(damaged)?;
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
            stripping_tokens,
            adds_space,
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
        if self.within_reach(&query.question).len() < query.question.len() {
            return Err(Error::TooLong {
                question: query.question.len() / USUAL_BYTES_IN_A_TOKEN,
                answer,
                window: self.window,
            });
        }
        let mut shown = PromptText::new(&one_line(&query.question), &[]);
        // Each passage's number, text and tokens, and whether the text is all of it.
        let (mut lines, mut tokens) = (Vec::new(), 0);
        for (number, Passage { title, text, .. }) in (1..).zip(&query.passages) {
            let is_counted = tokens < MOST_BYTES_IN_A_TOKEN * self.window;
            let [near_title, near_text] = [title, text].map(|text| self.within_reach(text.trim_end()));
            let Some(line) = passage_text(&Passage::new(near_title, near_text), self.template.line_breaks)
            else {
                continue;
            };
            let beyond = title.trim_end().len() + text.trim_end().len() - near_title.len() - near_text.len();
            let length = if is_counted {
                self.encode(&line)?.len()
            } else {
                line.len().div_ceil(USUAL_BYTES_IN_A_TOKEN)
            };
            // Passages that begin past the budget go first, so that a long list is encoded only once.
            shown.passages.extend((tokens < budget && lines.len() < most_passages).then(|| line.clone()));
            tokens += length;
            lines.push((number, line, length + beyond.div_ceil(USUAL_BYTES_IN_A_TOKEN), beyond == 0));
        }
        self.trim(&mut shown, answer)?;

        for (at, (number, line, length, is_all)) in lines.into_iter().enumerate() {
            let read = shown.passages.get(at).map_or("", String::as_str);
            if read.len() < line.len() || !is_all {
                shown.left_out.push(LeftOut {
                    passage: number,
                    whole: read.is_empty(),
                    tokens: length.saturating_sub(self.encode(read)?.len()),
                    from: line[read.len()..]
                        .trim_start()
                        .chars()
                        .take(QUOTED_CHARACTERS)
                        .map(|c| if c.is_whitespace() { ' ' } else { c })
                        .collect(),
                });
            }
        }
        Ok(shown)
    }

    /// As much of `text` as could be in a prompt. It bounds the cost of a huge one.
    pub(crate) fn within_reach<'t>(&self, text: &'t str) -> &'t str {
        let indent = text.len() - text.trim_start().len();
        &text[..text.floor_char_boundary(indent + MOST_BYTES_IN_A_TOKEN * self.window)]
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
        let mut builder = Builder { ids: self.start.clone(), goes_on: false, ..self.continuation() };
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

    /// The names of the tokens that come before the template's opening.
    pub fn start_text(&self) -> String {
        self.start.iter().filter_map(|&id| self.tokenizer.id_to_token(id)).collect()
    }

    /// What the tokens of a prompt or an answer spell, without the BOS that a tokenizer adds by itself.
    pub fn spell(&self, tokens: &[u32]) -> String {
        self.tokenizer
            .decode(tokens.strip_prefix(&self.start[..]).unwrap_or(tokens), false)
            .unwrap_or_default()
    }

    /// An answer's tokens, ending with the stop token.
    pub fn answer(&self, text: &str) -> Result<Vec<u32>, Error> {
        let spaced = format!("{}{}", self.template.answer_prefix, one_line(text));
        let mut ids = self.continuation().text(spaced.trim_end()).flush()?.to_vec();
        let mut ending = self.continuation();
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

    fn continuation(&self) -> Builder<'_> {
        Builder { prompter: self, ids: Vec::new(), pending: String::new(), goes_on: true }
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

    fn unfinished_answer(&self, tokens: &[u32]) -> String {
        format!("{}…", self.decode(tokens).0.trim())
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
