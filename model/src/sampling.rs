//! Picking the next token from a row of logits, on the host.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

/// The filters apply in transformers' order: repetition penalty, temperature, top-k, top-p.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sampling {
    /// 0 always picks the likeliest token.
    pub temperature: f64,
    pub top_p: f64,
    /// 0 keeps every token.
    pub top_k: usize,
    /// Applies to the tokens of the prompt and of the output so far. 1 is none.
    pub repetition_penalty: f64,
}

impl Sampling {
    pub const GREEDY: Self = Self { temperature: 0.0, top_p: 1.0, top_k: 0, repetition_penalty: 1.0 };

    /// How many of the likeliest tokens hold all that can be drawn, where `seen` may be penalised. `None` if any can be.
    pub(crate) fn reach(&self, seen: impl Iterator<Item = u32>) -> Option<usize> {
        let kept = if self.temperature == 0.0 { 1 } else { self.top_k };
        let penalised = if self.repetition_penalty == 1.0 { 0 } else { seen.collect::<HashSet<_>>().len() };
        (kept > 0 && self.repetition_penalty >= 1.0).then_some(kept.saturating_add(penalised))
    }

    /// The tokens that can be drawn with their probabilities, likeliest first.
    pub(crate) fn candidates(&self, logits: &[f32], seen: impl Iterator<Item = u32>) -> Vec<(u32, f64)> {
        let mut scores = logits.to_vec();
        let penalty = self.repetition_penalty as f32;
        for token in seen {
            let logit = logits[token as usize];
            scores[token as usize] = if logit < 0.0 { logit * penalty } else { logit / penalty };
        }
        if self.temperature == 0.0 {
            return vec![(highest(&scores, 1)[0].0, 1.0)];
        }
        let top = highest(&scores, if self.top_k == 0 { scores.len() } else { self.top_k });
        let weight = |score: f32| (f64::from(score - top[0].1) / self.temperature).exp();
        let wanted = self.top_p * top.iter().map(|&(_, score)| weight(score)).sum::<f64>();
        let (mut kept, mut total) = (Vec::new(), 0.0);
        for &(token, score) in &top {
            kept.push((token, weight(score)));
            total += weight(score);
            if total >= wanted {
                break;
            }
        }
        kept.into_iter().map(|(token, weight)| (token, weight / total)).collect()
    }
}

/// The `count` best tokens, best first. The lower id wins a tie.
pub(crate) fn highest(scores: &[f32], count: usize) -> Vec<(u32, f32)> {
    let (mut best, mut floor) = (Vec::new(), f32::NEG_INFINITY);
    let prune = |best: &mut Vec<(u32, f32)>| {
        best.sort_by(|a, b| b.1.total_cmp(&a.1));
        best.truncate(count);
    };
    for (token, &score) in (0..).zip(scores) {
        if score > floor || best.len() < count {
            best.push((token, score));
            if best.len() / 2 >= count {
                prune(&mut best);
                floor = best[count - 1].1;
            }
        }
    }
    prune(&mut best);
    best
}

/// With none allowed, any token is.
pub(crate) fn likeliest_of(allowed: &[u32], logits: &[f32]) -> u32 {
    let best = allowed.iter().copied().max_by(|&a, &b| logits[a as usize].total_cmp(&logits[b as usize]));
    best.unwrap_or_else(|| highest(logits, 1)[0].0)
}

/// The candidate at `point`, in [0, 1), of their cumulative distribution.
pub(crate) fn draw(candidates: &[(u32, f64)], mut point: f64) -> u32 {
    for &(token, probability) in candidates {
        point -= probability;
        if point < 0.0 {
            return token;
        }
    }
    candidates[0].0
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: Sampling = Sampling { temperature: 1.0, ..Sampling::GREEDY };

    fn assert_candidates(sampling: Sampling, seen: &[u32], expected: &[(u32, f64)]) {
        let logits = [1.0f32, 8.0, 4.0, 2.0].map(f32::ln);
        let found = sampling.candidates(&logits, seen.iter().copied());
        assert_eq!(found.len(), expected.len(), "{found:?}");
        for (found, expected) in found.iter().zip(expected) {
            assert!(found.0 == expected.0 && (found.1 - expected.1).abs() < 1e-6, "{found:?} ≠ {expected:?}");
        }
    }

    #[test]
    fn each_filter_follows_its_definition() {
        assert_candidates(Sampling::GREEDY, &[], &[(1, 1.0)]);
        assert_candidates(PLAIN, &[], &[(1, 8.0 / 15.0), (2, 4.0 / 15.0), (3, 2.0 / 15.0), (0, 1.0 / 15.0)]);
        assert_candidates(Sampling { top_p: 0.6, ..PLAIN }, &[], &[(1, 2.0 / 3.0), (2, 1.0 / 3.0)]);
        assert_candidates(Sampling { top_k: 2, temperature: 0.5, ..PLAIN }, &[], &[(1, 0.8), (2, 0.2)]);
    }

    #[test]
    fn a_repeated_token_is_penalised_once() {
        // ln 8 / 3 = ln 2
        let sampling = Sampling { repetition_penalty: 3.0, ..PLAIN };
        let found = sampling.candidates(&[8.0f32.ln(), 6.0f32.ln()], [0, 0].into_iter());
        assert!(found[1].0 == 0 && (found[1].1 - 0.25).abs() < 1e-6, "{found:?}");
    }

    #[test]
    fn the_reach_allows_for_every_token_that_a_penalty_could_push_down() {
        let reach = |top_k, repetition_penalty| {
            Sampling { top_k, repetition_penalty, ..PLAIN }.reach([7, 8, 7].into_iter())
        };
        assert_eq!(
            [reach(5, 1.0), reach(5, 1.1), reach(5, 0.9), reach(0, 1.0)],
            [Some(5), Some(7), None, None]
        );
    }

    #[test]
    fn draws_follow_the_cumulative_distribution() {
        let picks = [0.0, 0.69, 0.71, 0.999].map(|point| draw(&[(5, 0.7), (9, 0.3)], point));
        assert_eq!(picks, [5, 5, 9, 9]);
    }
}
