//! A visitor's passage in pieces: by what the model quoted, and by how far it had read.

use std::ops::Range;

use shared::{Assessment, answers};

/// Of a text that the model did not reach.
const UNREAD_BYTES: usize = 200;
const LONG_BYTES: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    None,
    Evidence,
    Answer,
}

/// What the model made of a stretch of text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Belief<'a> {
    pub answer: Option<&'a str>,
    pub supported: f64,
}

/// A passage as it was typed, with its place in the form.
#[derive(Clone, Copy)]
pub struct Marked<'a> {
    pub text: &'a str,
    pub place: usize,
    pub assessment: &'a Assessment,
}

impl<'a> Marked<'a> {
    /// An Assessment counts characters, of the passage without its leading space.
    fn byte(self, character: usize) -> usize {
        let indent = self.text.len() - self.text.trim_start().len();
        self.text[indent..].char_indices().nth(character).map_or(self.text.len(), |(at, _)| indent + at)
    }

    pub fn pieces(self, within: Range<usize>) -> Vec<(&'a str, Mark)> {
        let evidence = self.assessment.evidence.as_ref().filter(|it| it.passage == self.place + 1);
        let Range { start, end } = evidence.map_or(0..0, |it| self.byte(it.start)..self.byte(it.end));
        let found =
            self.assessment.context_answer.as_ref().map(|it| answers::find(&self.text[start..end], it));
        let answer = found.and_then(|all| all.into_iter().next()).unwrap_or(0..0);
        let edges = [0, start, start + answer.start, start + answer.end, end, self.text.len()];
        let edges = edges.map(|edge| edge.clamp(within.start, within.end));
        let marks = [Mark::None, Mark::Evidence, Mark::Answer, Mark::Evidence, Mark::None];
        let pieces = edges.windows(2).map(|pair| &self.text[pair[0]..pair[1]]).zip(marks);
        pieces.filter(|(text, _)| !text.is_empty()).collect()
    }

    /// Each run of sentences with what the model would have said at its end, and then what is left. Of a long text, each window that it read.
    pub fn rows(self) -> Vec<(Range<usize>, Option<Belief<'a>>)> {
        let windows = self
            .assessment
            .windows
            .iter()
            .flat_map(|all| &all.read)
            .filter(|it| it.passage == self.place + 1);
        let read: Vec<_> = windows
            .map(|it| {
                (
                    self.byte(it.start)..self.byte(it.end),
                    Some(Belief { answer: it.answer.as_deref(), supported: it.supported }),
                )
            })
            .collect();
        if !read.is_empty() {
            return read;
        }
        let (mut rows, mut start) = (Vec::new(), 0);
        for so_far in self.assessment.sentences.iter().flatten().filter(|it| it.passage == self.place + 1) {
            let end = self.byte(so_far.end);
            rows.push((
                start..end,
                Some(Belief { answer: so_far.answer.as_deref(), supported: so_far.supported }),
            ));
            start = self.text.len() - self.text[end..].trim_start().len();
        }
        let is_unread = self.assessment.sentences.is_some()
            || self.assessment.windows.is_some()
            || self.text.len() > LONG_BYTES;
        let end = self.text.ceil_char_boundary(if is_unread { start + UNREAD_BYTES } else { usize::MAX });
        rows.extend((start < end).then_some((start..end, None)));
        rows
    }
}
