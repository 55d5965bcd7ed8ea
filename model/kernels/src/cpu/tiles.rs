//! Groups attention's queries so that each is a lane of a matrix product over the slots that they see.

use std::ops::Range;

use super::gemm::LANES;
use crate::{Heads, Mask};

pub struct MemoryPlan {
    pub(super) tiles: Vec<Tile>,
    pub(super) heads: Heads,
}

/// Queries that share a key head, numbered `token * group + head within the group`.
pub struct Tile {
    pub queries: Range<usize>,
    /// Those that any of the queries sees, in order.
    pub slots: Vec<usize>,
    /// For each of `slots`, a bit for each query that sees it.
    pub seen_by: Vec<u32>,
}

/// A tile ends early where the next token has little in common with it, as in a batch of unrelated prompts.
pub fn plan(Mask(visible): &Mask, heads: Heads) -> MemoryPlan {
    let group = heads.group();
    let (mut tiles, mut first, mut seen) = (Vec::new(), 0, Vec::new());
    for query in 0..visible.len() * group {
        let own = &visible[query / group];
        let joined = union(&seen, own);
        let wasteful = count(&joined) > count(&seen).min(count(own)) * 3 / 2 + LANES;
        if query - first == LANES || (query > first && wasteful) {
            tiles.push(tile(first..query, &seen, visible, group));
            (first, seen) = (query, union(&[], own));
        } else {
            seen = joined;
        }
    }
    tiles.push(tile(first..visible.len() * group, &seen, visible, group));
    MemoryPlan { tiles, heads }
}

fn count(runs: &[Range<usize>]) -> usize {
    runs.iter().map(Range::len).sum()
}

fn union(some: &[Range<usize>], more: &[Range<usize>]) -> Vec<Range<usize>> {
    let mut runs = [some, more].concat();
    runs.sort_unstable_by_key(|run| run.start);
    runs.dedup_by(|next, run| {
        let touches = next.start <= run.end;
        if touches {
            run.end = run.end.max(next.end);
        }
        touches
    });
    runs
}

fn tile(queries: Range<usize>, seen: &[Range<usize>], visible: &[Vec<Range<usize>>], group: usize) -> Tile {
    let slots: Vec<usize> = seen.iter().cloned().flatten().collect();
    let mut flips = vec![0u32; slots.len() + 1];
    for (lane, query) in queries.clone().enumerate() {
        for edge in visible[query / group].iter().flat_map(|run| [run.start, run.end]) {
            flips[slots.partition_point(|&slot| slot < edge)] ^= 1 << lane;
        }
    }
    let flipped = |bits: &mut u32, flip: &u32| {
        *bits ^= flip;
        Some(*bits)
    };
    Tile { queries, seen_by: flips[..slots.len()].iter().scan(0, flipped).collect(), slots }
}
