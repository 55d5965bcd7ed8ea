use std::{collections::HashMap, ops::Range};

/// Token sequences that share their common prefixes.
///
/// Each token has a slot, attends to itself and its ancestors, and has its depth as its position. So
/// one pass over a forest equals a pass over each sequence alone. That gives packing, a pair's
/// shared prompt, a shared few-shot prefix and batched sampling, with no padding.
#[derive(Clone, Debug, Default)]
pub struct Forest {
    nodes: Vec<Node>,
    children: HashMap<(Option<usize>, u32), usize>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub token: u32,
    pub position: usize,
    /// A hash of the tokens up to this one, whatever else is in the forest.
    pub path: u32,
    parent: Option<usize>,
    /// The first of the consecutive slots, ending here, that are all on this token's path.
    run_start: usize,
}

impl Forest {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// The slots of `tokens` when they follow `parent`, reusing those that are already there.
    pub fn extend(&mut self, mut parent: Option<usize>, tokens: &[u32]) -> Vec<usize> {
        let mut slots = Vec::with_capacity(tokens.len());
        for &token in tokens {
            let slot =
                self.children.get(&(parent, token)).copied().unwrap_or_else(|| self.push(parent, token));
            slots.push(slot);
            parent = Some(slot);
        }
        slots
    }

    /// Adds a whole prompt, which must not be empty, and returns its last token's slot.
    pub fn add_prompt(&mut self, tokens: &[u32]) -> usize {
        *self.extend(None, tokens).last().expect("every template has text")
    }

    /// Always takes a new slot.
    pub(crate) fn push(&mut self, parent: Option<usize>, token: u32) -> usize {
        let slot = self.nodes.len();
        let above = parent.map(|parent| self.nodes[parent]);
        self.nodes.push(Node {
            token,
            position: above.map_or(0, |node| node.position + 1),
            path: kernels::mix(above.map_or(0, |node| node.path), token),
            parent,
            run_start: above.filter(|_| parent == slot.checked_sub(1)).map_or(slot, |node| node.run_start),
        });
        self.children.insert((parent, token), slot);
        slot
    }

    pub(crate) fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The slots on the path to `slot`, in order.
    pub(crate) fn visible(&self, slot: usize) -> Vec<Range<usize>> {
        let (mut runs, mut end) = (Vec::new(), Some(slot));
        while let Some(last) = end {
            let first = self.nodes[last].run_start;
            runs.push(first..last + 1);
            end = self.nodes[first].parent;
        }
        runs.reverse();
        runs
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn branches_share_their_prompt_and_cannot_see_each_other() {
        let mut forest = Forest::default();
        let prompt = forest.add_prompt(&[7, 8, 9]);
        assert_eq!(forest.extend(Some(prompt), &[1, 2]), [3, 4]);
        assert_eq!(forest.extend(Some(prompt), &[5, 6]), [5, 6]);
        assert_eq!(forest.extend(None, &[7, 4]), [0, 7]);
        assert_eq!(forest.visible(6), [0..3, 5..7]);
        assert_eq!(forest.visible(7), [0..1, 7..8]);
        let positions: Vec<usize> = forest.nodes().iter().map(|node| node.position).collect();
        assert_eq!(positions, [0, 1, 2, 3, 4, 3, 4, 1]);
    }
}
