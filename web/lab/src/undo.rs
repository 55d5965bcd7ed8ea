//! The texts that one-click edits have replaced.

use crate::link::Link;

const KEPT: usize = 100;

#[derive(Clone, Debug, Default)]
pub struct Undo {
    replaced: Vec<Link>,
    /// What the last click left. Typing since then is the browser's to undo.
    made: Option<Link>,
}

impl Undo {
    pub fn record(&mut self, before: Link, after: &Link) {
        self.replaced.drain(..self.replaced.len().saturating_sub(KEPT));
        self.replaced.push(before);
        self.made = Some(after.clone());
    }

    pub fn is_empty(&self) -> bool {
        self.replaced.is_empty()
    }

    pub fn step_back(&mut self) -> Option<Link> {
        let earlier = self.replaced.pop()?;
        Some(self.made.insert(earlier).clone())
    }

    pub fn was_made_by_a_click(&self, state: &Link) -> bool {
        self.made.as_ref() == Some(state)
    }
}
